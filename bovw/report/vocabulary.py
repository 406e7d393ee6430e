"""The page that shows what each visual word looks like."""

from pathlib import Path

import numpy as np

from bovw.encode.examples import find_examples
from bovw.encode.vectorizer import ImageVectorizer
from bovw.io.image_set import ImageSet
from bovw.report.page import contact_sheet, embedded, write_page

MAX_WORDS_SHOWN = 4096

_ROWS, _COLUMNS, _SIDE = 3, 4, 30


def write_vocabulary_report(path: Path, vectorizer: ImageVectorizer, images: ImageSet) -> None:
    n_words = len(vectorizer.encoder_.words_)
    shown = range(0, n_words, -(-n_words // MAX_WORDS_SHOWN))
    n_images, counts, patches = find_examples(vectorizer, images, shown, _ROWS * _COLUMNS, _SIDE)
    words = [
        {
            "number": word,
            "share": counts[word] / max(counts.sum(), 1),
            "sheet": embedded(contact_sheet(patches.get(word, []), _ROWS, _COLUMNS, _SIDE)),
        }
        for word in sorted(shown, key=lambda word: -counts[word])
    ]
    write_page(
        path,
        "vocabulary.html",
        words=words,
        n_words=n_words,
        n_unused=np.count_nonzero(counts == 0),
        n_images=len(images.kept),
        n_searched=n_images,
        encoder=vectorizer.encoder_,
    )
