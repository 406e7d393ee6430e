"""The page that shows what each visual word looks like."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import special
lazy from scipy.spatial import KDTree

from bovw.encode.examples import word_examples
from bovw.encode.vectorizer import ImageVectorizer
from bovw.io.image_set import ImageSet
from bovw.io.pictures import embedded
from bovw.report.page import contact_sheet, write_page

MAX_WORDS_SHOWN = 4096
MAX_IMAGES_SEARCHED = 400

_ROWS, _COLUMNS, _SIDE = 3, 4, 30
_PHOTOS, _PHOTO_SIDE = 6, 320


def write_vocabulary_report(path: Path, vectorizer: ImageVectorizer, images: ImageSet) -> None:
    kept = images.kept
    searched = images.only(kept[:: -(-len(kept) // MAX_IMAGES_SEARCHED)])
    channels = [_channel(vectorizer, searched, i) for i in range(len(vectorizer.encoders_))]
    counts = {"n_images": len(kept), "n_searched": len(searched.kept)}
    write_page(path, "vocabulary.html", channels=channels, **counts)


def _channel(vectorizer: ImageVectorizer, images: ImageSet, channel: int) -> dict[str, Any]:
    counts, examples = word_examples(vectorizer, images, channel, _ROWS * _COLUMNS)
    stride = -(-len(counts) // MAX_WORDS_SHOWN)
    patches = examples.take(examples.groups % stride == 0).patches(vectorizer, images, _SIDE)
    words = [
        {
            "number": word,
            "share": counts[word] / max(counts.sum(), 1),
            "sheet": embedded(contact_sheet(patches.get(word, []), _ROWS, _COLUMNS, _SIDE)),
        }
        for word in sorted(range(0, len(counts), stride), key=lambda word: -counts[word])
    ]
    unused = np.count_nonzero(counts == 0)
    is_dense = getattr(vectorizer.extractors_[channel], "is_dense", False)
    shown = images.kept[:: len(images.kept) // _PHOTOS + 1] if is_dense else []
    photos = [_painted(vectorizer, images.items[position], channel) for position in shown]
    encoder = vectorizer.encoders_[channel]
    return {"encoder": encoder, "words": words, "n_unused": unused, "photos": photos}


def _painted(vectorizer: ImageVectorizer, image: Any, channel: int) -> tuple[str, str]:
    """A photo, and the same with each place in its word's colour. Like words look alike."""
    encoder, features = vectorizer.encoders_[channel], vectorizer.extract(image, channel)
    picture = vectorizer.reader_.read(image, _PHOTO_SIDE)
    if not len(features) or features.keypoints is None:
        return embedded(picture.rgb), embedded(picture.grey)
    words = encoder.words_[encoder.quantise(encoder.points(features))[0][:, 0]].astype(float)
    some = encoder.words_[:: len(encoder.words_) // 1000 + 1].astype(float)
    axes = np.resize(np.linalg.svd(some - some.mean(axis=0), False)[2][:3], (3, some.shape[1]))
    colors = special.expit(
        2 * (words - some.mean(axis=0)) @ axes.T / ((some @ axes.T).std(0) + 1e-9)
    )
    places = np.indices(picture.grey.shape)[::-1].transpose(1, 2, 0)
    scale = picture.full_size[0] / picture.grey.shape[1]
    tints = 255 * colors[KDTree(features.keypoints[:, :2]).query(places * scale)[1]]
    painted = 0.7 * tints + 0.3 * picture.grey[..., None]
    return embedded(picture.rgb), embedded(painted.astype(np.uint8))
