"""The words that speak most for each class."""

from typing import NamedTuple

import numpy as np

from bovw._core.schema import Array
from bovw.classify.classifier import ImageClassifier
from bovw.encode.examples import Examples
from bovw.io.image_set import ImageSet

_IMAGES_IN_ALL = 240
_IMAGES_A_CLASS = 3, 12


class TellingWord(NamedTuple):
    """A word, what it adds to its class's score in an average image, and patches that add most."""

    number: int
    contribution: float
    patches: list[Array]


def telling_words(
    model: ImageClassifier, images: ImageSet, labels: Array, n_words: int, n_patches: int, side: int
) -> dict[str, list[TellingWord]]:
    """Each class's most telling words, judged on some of its own images."""
    kept = np.array(images.kept, int)
    vocabulary = sum(len(e.words_) for e in model.vectorizer_.encoders_)
    share = int(np.clip(_IMAGES_IN_ALL // len(model.classes_), *_IMAGES_A_CLASS))
    members = [kept[labels[kept] == str(name)] for name in model.classes_]
    target_of = {
        int(position): target
        for target, own in enumerate(members)
        for position in own[:: max(1, len(own) // share)][:share]
    }

    def weigh(position: int) -> tuple[Array, Examples]:
        found = model.explain(images.items[position], model.classes_[target_of[position]])
        positions = np.full(len(found.words), position)
        examples = Examples(found.words, -found.contributions, found.keypoints, positions)
        totals = np.bincount(found.words, found.contributions, vocabulary)
        return totals, examples.best(-(-n_patches // min(share, len(members[target_of[position]]))))

    totals = np.zeros((len(members), vocabulary))
    candidates: list[list[Examples]] = [[] for _ in members]
    for position, (sums, examples) in images.only(target_of).map(weigh, "Explaining", model.n_jobs):
        totals[target_of[position]] += sums
        candidates[target_of[position]].append(examples)

    tops = np.argsort(-totals, axis=1, kind="stable")[:, :n_words]
    chosen = []
    for target, examples in enumerate(map(Examples.joined, candidates)):
        best = examples.take(np.isin(examples.groups, tops[target])).best(n_patches)
        chosen.append(best._replace(groups=best.groups + target * vocabulary))
    patches = Examples.joined(chosen).patches(model.vectorizer_, images, side)
    return {
        str(name): [
            TellingWord(word, totals[target, word] / len(candidates[target]), patches[key])
            for word in tops[target].tolist()
            if (key := word + target * vocabulary) in patches and totals[target, word] > 0
        ]
        for target, name in enumerate(model.classes_)
        if candidates[target]
    }
