"""Kernels that read the lists of an inverted file."""

import numpy as np

from bovw._core.schema import Array
from bovw._native.jit import allocating_kernel
from bovw._native.simd import count_bits


@allocating_kernel
def checksums(postings: Array, starts: Array, stops: Array) -> Array:
    """A number for each list that any change to one of its entries changes."""
    sums = np.zeros(len(starts), np.uint64)
    for i in range(len(starts)):
        total = np.uint64(1)
        for entry in range(np.uint64(starts[i]), np.uint64(stops[i])):
            first, second, third = postings[entry, 0], postings[entry, 1], postings[entry, 2]
            total = total * np.uint64(31) + first + second * np.uint64(3) + third * np.uint64(5)
            total ^= total >> np.uint64(29)
        sums[i] = total
    return sums


@allocating_kernel
def gather(
    postings: Array,
    image_shift: np.uint64,
    starts: Array,
    stops: Array,
    is_live: Array,
    ends: Array,
    n_having: Array,
    lists: Array,
) -> None:
    """Copy each list's postings of live images to its end in ``lists``, and count those images."""
    for i in range(len(starts)):
        last, end = np.uint64(len(is_live)), np.uint64(ends[i])
        for entry in range(np.uint64(starts[i]), np.uint64(stops[i])):
            image = postings[entry, 2] >> image_shift
            if image < len(is_live) and is_live[image]:
                for column in range(3):
                    lists[end, column] = postings[entry, column]
                n_having[i] += image != last
                last, end = image, end + np.uint64(1)
        ends[i] = end


@allocating_kernel
def vote(
    postings: Array,
    image_shift: np.uint64,
    starts: Array,
    stops: Array,
    signatures: Array,
    idf: Array,
    closeness: Array,
    scores: Array,
    pairs: Array,
    weights: Array,
    shares: Array,
) -> int:
    """Match each query feature with the postings of its words, and add the votes to ``scores``.

    ``pairs`` gets each match's feature, entry and image, and ``shares`` its part in that feature's
    votes for that image. Returns how many there are. Against burstiness (Jégou, Douze and Schmid
    2009), a feature that matches often, in one image or overall, counts for less each time.
    """
    count, per_image = 0, np.zeros(len(scores))
    for feature in range(starts.shape[0]):
        first = count
        for word in range(starts.shape[1]):
            low, high = signatures[feature, word, 0], signatures[feature, word, 1]
            for entry in range(np.uint64(starts[feature, word]), np.uint64(stops[feature, word])):
                gap = count_bits(postings[entry, 0] ^ low) + count_bits(postings[entry, 1] ^ high)
                if gap < len(closeness):
                    image = postings[entry, 2] >> image_shift
                    pairs[count, 0], pairs[count, 1], pairs[count, 2] = feature, entry, image
                    weights[count] = closeness[gap] * idf[feature, word]
                    per_image[image] += weights[count]
                    count += 1
        overall = 0.0
        for match in range(first, count):
            shares[match] = weights[match] / per_image[pairs[match, 2]]
            weights[match] *= np.sqrt(shares[match])
            overall += weights[match]
        for match in range(first, count):
            weights[match] *= np.sqrt(weights[match] / overall)
            scores[pairs[match, 2]] += weights[match]
            per_image[pairs[match, 2]] = 0
    return count
