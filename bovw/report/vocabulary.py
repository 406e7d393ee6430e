"""The page that shows what each visual word looks like."""

from pathlib import Path
from typing import Any

import numpy as np

from bovw.encode.examples import word_examples
from bovw.encode.vectorizer import ImageVectorizer
from bovw.io.image_set import ImageSet
from bovw.io.pictures import embedded
from bovw.report.page import contact_sheet, write_page

MAX_WORDS_SHOWN = 4096
MAX_IMAGES_SEARCHED = 400

_ROWS, _COLUMNS, _SIDE = 3, 4, 30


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
    return {"encoder": vectorizer.encoders_[channel], "words": words, "n_unused": unused}
