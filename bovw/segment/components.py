"""Connected components by two-pass union-find, and dissolving unwanted ones into their neighbours.

Pixels are 4-connected. A negative label is no component, and never changes.
"""

import numpy as np

from bovw._core.schema import Array
from bovw._native.jit import helper, kernel


def connected_components(labels: Array) -> tuple[Array, Array, Array]:
    """An image of component numbers, and each component's size and label."""
    components = np.empty(labels.shape, np.int32)
    count = _number(labels, components.reshape(-1))
    sizes, owners = np.zeros(count, np.int64), np.zeros(count, labels.dtype)
    _measure(labels.reshape(-1), components.reshape(-1), sizes, owners)
    return components, sizes, owners


def without_small_components(labels: Array, min_area: int) -> Array:
    """The labels, with every component of fewer than ``min_area`` pixels dissolved."""
    components, sizes, _ = connected_components(labels)
    return _dissolved(labels, components, sizes, sizes >= min(min_area, sizes.max(initial=0)))


def largest_components(labels: Array) -> Array:
    """The labels, with all but the largest component of each dissolved."""
    components, sizes, owners = connected_components(labels)
    largest_first = np.argsort(-sizes, kind="stable")
    is_kept = np.zeros(len(sizes), bool)
    is_kept[largest_first[np.unique(owners[largest_first], return_index=True)[1]]] = True
    return _dissolved(labels, components, sizes, is_kept)


def _dissolved(labels: Array, components: Array, sizes: Array, is_kept: Array) -> Array:
    """The labels, after the kept components have grown over the others as far as they can reach."""
    result, is_open = labels.copy(), np.append(~is_kept, False)[components]
    queue = np.empty(sizes[~is_kept].sum(), np.int32)
    _grow(result.reshape(-1), is_open.reshape(-1), labels.shape[1], queue)
    return result


@helper
def _root(parents: Array, pixel: int) -> int:
    while parents[pixel] != pixel:
        parents[pixel] = parents[parents[pixel]]
        pixel = parents[pixel]
    return pixel


@kernel
def _number(labels: Array, parents: Array) -> int:
    """Union-find in which a parent always comes first, so that one more pass numbers the roots."""
    height, width = labels.shape
    for y in range(height):
        for x in range(width):
            pixel, label = y * width + x, labels[y, x]
            joins_left = x > 0 and labels[y, x - 1] == label
            parents[pixel] = -1 if label < 0 else parents[pixel - 1] if joins_left else pixel
            joins_above = label >= 0 and y > 0 and labels[y - 1, x] == label
            if joins_above and not (joins_left and labels[y - 1, x - 1] == label):
                one, other = _root(parents, pixel), _root(parents, pixel - width)
                parents[max(one, other)] = min(one, other)
    count = 0
    for pixel in range(len(parents)):
        if parents[pixel] == pixel:
            parents[pixel], count = count, count + 1
        elif parents[pixel] >= 0:
            parents[pixel] = parents[parents[pixel]]
    return count


@kernel
def _measure(labels: Array, components: Array, sizes: Array, owners: Array) -> None:
    for pixel in range(len(components)):
        if components[pixel] >= 0:
            sizes[components[pixel]] += 1
            owners[components[pixel]] = labels[pixel]


@helper
def _neighbours(pixel: int, width: int, size: int) -> tuple[int, int, int, int]:
    """The four pixels beside one; at the border, the pixel itself stands in."""
    x = pixel % width
    above, below = pixel - width * (pixel >= width), pixel + width * (pixel + width < size)
    return pixel - (x > 0), pixel + (x < width - 1), above, below


@kernel
def _grow(labels: Array, is_open: Array, width: int, queue: Array) -> None:
    """Breadth first, so that each open pixel takes the label of the nearest closed one."""
    tail = 0
    for pixel in range(len(labels)):
        if is_open[pixel]:
            for other in _neighbours(pixel, width, len(labels)):
                if not is_open[other] and labels[other] >= 0:
                    labels[pixel], queue[tail], tail = labels[other], pixel, tail + 1
                    break
    for head in range(tail):
        is_open[queue[head]] = False
    head = 0
    while head < tail:
        pixel, head = int(queue[head]), head + 1
        for other in _neighbours(pixel, width, len(labels)):
            if is_open[other]:
                labels[other], is_open[other] = labels[pixel], False
                queue[tail], tail = other, tail + 1
