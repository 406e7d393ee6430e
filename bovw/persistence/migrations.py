"""From each older format of a model file to the next. Nothing else knows of the old ones.

A migration works on the file's tree of parts, and spells out every value. It never asks a class for
a default, so a later change of default or name cannot change what an old file means.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

type Node = dict[str, Any]
type Arrays = dict[str, Any]

# What a part of format 1 may lack, with the value under which it does as it did.
_IMPLIED_IN_1: dict[str, Node] = {
    "dense_sift": {"noise": 0.0},
    "histogram": {"probe": None, "branching": None},
    "vlad": {"probe": None, "branching": None},
    "orb": {"spread": False},
    "hierarchical_kmeans": {"max_branching": None},
    "fisher": {"min_share": 1e-4},
    "kmeans": {"algorithm": "lloyd", "trim": 0.0, "sample_size": None, "condense": None},
    "gaussian_mixture": {"covariance_type": "diag"},
    "colors": {"channels": None, "accents": False},
    "regions": {"channels": None},
    "image_vectorizer": {"color": None, "channels": None},
    "image_index": dict.fromkeys(("vocabulary", "channels", "network"))
    | {"mirrors": False, "diffusion": 0.0},
}
_READER_OF_1: Node = {
    "type": "image_reader",
    "channels": None,
    "n_bands_": 0,
    "band_names_": [],
    "has_color_": False,
    "scale_": None,
    "is_float_": True,
    "first_page_": True,
}
_BARE_VOCABULARY = {
    "type": "vocabulary",
    "branching": None,
    "pca": None,
    "position": 0.0,
} | dict.fromkeys(
    (
        "sample_size",
        "clusterer",
        "projection_",
        "child_starts_",
        "children_",
        "mixture_",
        "idf_",
        "dbow_",
    )
)


def migrated(tree: Any, arrays: Arrays, version: int) -> Any:
    """A file's tree in the present format. Arrays that it gains are added to ``arrays``."""
    for migration in _MIGRATIONS[version - 1 :]:
        tree = _each_part(tree, arrays, migration)
    return tree


def _each_part(node: Any, arrays: Arrays, migration: Callable[[Node, Arrays], None]) -> Any:
    if isinstance(node, list):
        return [_each_part(item, arrays, migration) for item in node]
    if isinstance(node, dict):
        node = {key: _each_part(value, arrays, migration) for key, value in node.items()}
        if "type" in node:
            migration(node, arrays)
    return node


def _from_1_to_2(part: Node, arrays: Arrays) -> None:
    """Words move into a vocabulary, and whatever reads images gains a reader."""
    is_fitted = any(key.endswith("_") for key in part)
    part |= _IMPLIED_IN_1.get(part["type"], {}) | part
    if part["type"] == "sift":  # which was OpenCV's
        part |= {"type": "opencv", "detector": "sift", "threshold": part.pop("contrast_threshold")}
    match is_fitted and part["type"]:
        case "histogram" | "vlad" | "fisher":
            copied = "n_words", "pca", "position", "sample_size", "random_state"
            moved = "descriptor_length_", "metric_", "source_", "n_sampled_", "projection_"
            part["vocabulary_"] = (
                _BARE_VOCABULARY
                | {key: part[key] for key in copied}
                | {key: part.pop(key) for key in moved}
                | {"centers_": part.pop("words_"), "mixture_": part.pop("mixture_", None)}
                | {"metric": "euclidean", "idf": part.get("tfidf", False), "idf_": part.get("idf_")}
            )
        case "image_vectorizer":
            bands: list[Any] = [[] for _ in part["extractors_"]]
            part |= {"bands_": bands, "has_color_": False, "reader_": _READER_OF_1, "seen_": None}
        case "image_classifier":
            arrays["no hashes"] = np.empty((0, 34), np.uint8)
            seen = {"fingerprints_": part.pop("fingerprints_"), "hashes_": {"array": "no hashes"}}
            part["seen_"] = {"type": "seen_images"} | seen
            part["familiarity_"] = None
        case "image_index":
            part["signature_axes_"], part["reader_"] = part.pop("projection_"), _READER_OF_1
            part["vocabulary_"] = _BARE_VOCABULARY | {
                "n_words": len(arrays[part["list_checksums_"]["array"]]),
                "branching": "auto",
                "metric": "euclidean",
                "idf": False,
                "random_state": None,
                "descriptor_length_": arrays[part["tree_centers_"]["array"]].shape[1],
                "metric_": part.pop("metric_"),
                "source_": part["source_"],
                "n_sampled_": 0,  # which was not recorded
                "centers_": part.pop("tree_centers_"),
                "child_starts_": part.pop("tree_starts_"),
                "children_": part.pop("tree_children_"),
            }
            part["likeness_"] = None
            part["extractor"], part["database_"] = part["extractor_"], _database_of_1(part, arrays)
        case "colors":
            part["reader_"], part["names_"] = _READER_OF_1, []
        case "kmeans":
            part.setdefault("reach_", None)


def _database_of_1(index: Node, arrays: Arrays) -> Node:
    """One segment, with a list for every word."""
    n_words, n_images = (len(arrays[index[key]["array"]]) for key in ("list_images_", "shapes_"))
    del index["list_images_"]
    added = {
        "words_": np.arange(n_words, dtype=np.int32),
        "keys_": np.zeros(n_images, np.uint8),
        "removed_": np.empty(0, np.int64),
        "links_": np.empty((0, 3), np.int32),
        "codes_": np.empty((n_images, 0), np.int8),
    }
    arrays |= added
    nodes = {key: {"array": key} for key in added}
    segment = {
        "type": "segment",
        "words_": nodes.pop("words_"),
        "postings_": index.pop("postings_"),
    }
    segment |= {key: index.pop(f"list_{key}") for key in ("starts_", "checksums_")}
    moved = {key: index.pop(key) for key in ("names_", "identities_", "shapes_")}
    return {"type": "database", "segments_": [segment]} | nodes | moved


_MIGRATIONS = [_from_1_to_2]
FORMAT_VERSION = len(_MIGRATIONS) + 1
