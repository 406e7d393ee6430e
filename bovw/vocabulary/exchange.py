"""Vocabularies in the files of ORB-SLAM, DBoW2, DBoW3 and OpenCV."""

import gzip
import io
import re
import tarfile
import warnings
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from bovw._core.errors import BovwError, BovwWarning, require, suggest
from bovw._core.schema import Array
from bovw.io.output import FileKind, replacing
from bovw.io.text import read_bytes
from bovw.neighbors.tree import Tree
from bovw.vocabulary.dbow import Fault, Nodes, nodes_of, tree_of

FORMATS = "orb-slam", "dbow2", "dbow3", "opencv"
MAX_BYTES = 1 << 30

_MARK = "made by bovw"
# ORB-SLAM's text has no place for a comment. Ours has a space at the end of its first line.
EXCHANGED_FILE = FileKind("exported vocabulary", rb"(\d+ ){4}\n|.{0,70}" + _MARK.encode())
_BY_SUFFIX = {".txt": "orb-slam", ".yml": "dbow2", ".yaml": "dbow2", ".xml": "opencv"}
_ORB_BYTES, _MOST_BRANCHES, _MOST_LEVELS = 32, 20, 10
_CV_8U, _CV_32F = 0, 5
_NODE = re.compile(
    r"nodeId: ?(-?\d{1,9}),\s*parentId: ?(-?\d{1,9}),\s*weight: ?([^,\s]+),\s*"
    r'descriptor: ?"?(?:dbw3 )?([^"}]*)"?\s*\}'
)
_WORD = re.compile(r"wordId: ?(\d{1,9}),\s*nodeId: ?(\d{1,9})\s*\}")


class Words(NamedTuple):
    tree: Tree
    weights: Array | None
    kinds: tuple[int, int] | None  # DBoW's numbers for the scoring and the weighting


def format_for(path: Path) -> str | None:
    return _BY_SUFFIX.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def read(path: Path) -> Words:
    text = _unpacked(path).decode("latin-1").removeprefix("\xef\xbb\xbf")
    try:
        if head := re.match(r"\s*\d+ +\d+ +([0-5]) +([0-3])\b", text):
            return _read_text(text)._replace(kinds=(int(head[1]), int(head[2])))
        return _read_yaml(text) if re.search(r"\n +nodes:", text[:1000]) else _read_matrix(text)
    except Fault as fault:
        raise BovwError(f"{path}, line {fault.place}: {fault}") from None
    except BovwError as error:
        raise BovwError(f"cannot read {path}: {error}") from None


def write(path: Path, name: str | None, words: Words) -> None:
    name = re.sub("[^a-z0-9]+", "-", name.lower()) if name else format_for(path)
    require(
        name, f"cannot tell a format from the name {path.name}; choose from {', '.join(FORMATS)}"
    )
    require(name in FORMATS, f"there is no format '{name}'; {suggest(name, FORMATS)}")
    is_xml = format_for(path) == "opencv"
    require(
        name == "opencv" or not is_xml, f"{name} is written as text or YAML; rename {path.name}"
    )
    lines = _matrix(words, is_xml) if name == "opencv" else _dbow(words, str(name))
    with replacing(path, EXCHANGED_FILE) as temporary, temporary.open("wb") as file:
        is_packed = path.suffix.lower() == ".gz"
        with gzip.GzipFile(_MARK, "wb", 1, file, 0) if is_packed else file as target:
            for batch in batched(lines, 4096, strict=False):
                target.write("".join(batch).encode())


def _unpacked(path: Path) -> bytes:
    """ORB-SLAM ships its vocabulary as a gzipped archive of one file."""
    content = read_bytes(path, MAX_BYTES)
    try:
        if content.startswith(b"\x1f\x8b"):
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_BYTES + 1)
        require(len(content) <= MAX_BYTES, "it unpacks to over 1 GB")
        if content[257:262] == b"ustar":
            with tarfile.open(fileobj=io.BytesIO(content)) as archive:
                largest = max(archive, key=lambda member: member.size)
            content = content[largest.offset_data : largest.offset_data + largest.size]
    except (OSError, EOFError, ValueError, zlib.error, tarfile.TarError) as error:
        raise BovwError(f"cannot unpack {path}: {error}") from error
    return content


def _read_text(text: str) -> Words:
    lines = text.strip().splitlines()[1:]
    if not lines or (length := len(lines[0].split()) - 3) < 1:
        raise Fault(2, "a node should have a parent, 0 or 1, a descriptor and a weight")
    element = np.uint8 if all(map(str.isdecimal, lines[0].split()[2:-1])) else np.float32
    layout = [
        ("parent", np.int32),
        ("is_word", bool),
        ("values", element, (length,)),
        ("weight", float),
    ]
    try:
        table = _numbers(lines, np.dtype(layout))
        numbers = np.arange(1, len(table) + 1)
        nodes = Nodes(
            numbers, table["parent"], table["values"], table["weight"], numbers[table["is_word"]]
        )
        return Words(*tree_of(nodes, "hamming" if element is np.uint8 else "euclidean"), None)
    except Fault as fault:
        raise Fault(fault.place + 2, str(fault)) from None


def _read_yaml(text: str) -> Words:
    """OpenCV's own reader would take minutes: it walks a list from its start for each item."""

    def line_of(word: str, place: int) -> int:
        starts = [found.start() for found in re.finditer(word, text)] or [len(text)]
        return text.count("\n", 0, starts[min(place, len(starts) - 1)]) + 1

    found, words = _NODE.findall(text), np.array(_WORD.findall(text), int).reshape(-1, 2)
    for word, pattern, count in (("nodeId", _NODE, len(found)), ("wordId", _WORD, len(words))):
        starts = [each.start() for each in re.finditer(rf"\{{ ?{word}", text)]
        if not count or count != len(starts):
            place = next(
                (
                    at
                    for at in starts
                    if not pattern.search(text[at : at + 50_000].partition("}")[0] + "}")
                ),
                len(text) - 1,
            )
            raise Fault(text.count("\n", 0, place) + 1, "it is cut short or malformed")
    words = words[order := words[:, 0].argsort(kind="stable")]
    if (is_odd := words[:, 0] != np.arange(len(words))).any():
        raise Fault(
            line_of("wordId", order[is_odd.argmax()]),
            f"word {is_odd.argmax()} is missing, or there twice",
        )
    try:
        numbers, parents, weights, lines = zip(*found, strict=True)
        rows = _numbers([line.replace("\n", " ") for line in lines], np.dtype(np.float32))
        is_bytes = not re.search(r"[-.eE]", "".join(lines[:1000]))
        if (
            np.isin(rows[0, 0], (_CV_8U, _CV_32F))
            and rows.shape[1] > 2
            and (rows[:, :2] == (rows[0, 0], rows.shape[1] - 2)).all()
        ):
            rows, is_bytes = rows[:, 2:], rows[0, 0] == _CV_8U  # DBoW3's type and length
        if is_bytes and (is_odd := (rows != rows.clip(0, 255).round()).any(axis=1)).any():
            raise Fault(is_odd.argmax(), "a descriptor of bytes holds another number")
        columns = (
            np.array(numbers, int),
            np.array(parents, int),
            rows.astype(np.uint8) if is_bytes else rows,
        )
        nodes = Nodes(*columns, _numbers(weights, np.dtype(float))[:, 0], words[:, 1])
        tree, word_weights = tree_of(nodes, "hamming" if is_bytes else "euclidean")
    except Fault as fault:
        raise Fault(line_of("parentId", fault.place), str(fault)) from None
    scoring, weighting = (
        re.search(rf"{kind}Type: ?(\d)", text[:1000]) for kind in ("scoring", "weighting")
    )
    return Words(
        tree, word_weights, (int(scoring[1]), int(weighting[1])) if scoring and weighting else None
    )


def _numbers(lines: Sequence[str], dtype: np.dtype) -> Array:
    """A row for each line. If some line will not do, halving finds the first."""

    def parsed(part: Sequence[str]) -> Array | None:
        try:
            with warnings.catch_warnings(action="ignore"):
                rows = np.loadtxt(
                    [lines[0], *part], dtype, comments=None, ndmin=1 if dtype.names else 2
                )[1:]
        except ValueError:
            return None
        return rows if len(rows) == len(part) else None

    if (rows := parsed(lines)) is not None:
        return rows
    low, high = 0, len(lines)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if parsed(lines[low:middle]) is None else (middle, high)
    raise Fault(low, "this node's numbers are not like the others'; it may be cut short")


def _read_matrix(text: str) -> Words:
    known = "ORB-SLAM's text, DBoW2's or DBoW3's YAML, or a matrix that OpenCV saved"
    require("opencv-matrix" in text[:10_000], f"it is not {known}")
    try:
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        nodes = map(storage.getNode, storage.root().keys())
        centres = next(node.mat() for node in nodes if node.isMap() and "data" in node.keys())  # noqa: SIM118
    except (cv2.error, SystemError, StopIteration) as error:
        raise BovwError("its matrix is cut short, or holds less than it declares") from error
    require(
        centres is not None and centres.ndim == 2 and np.isfinite(centres).all(),
        "its matrix holds no centres",
    )
    if centres.dtype == np.uint8:
        return Words(Tree.flat(centres, "hamming"), None, None)
    return Words(Tree.flat(centres.astype(np.float64), "euclidean"), None, None)


def _matrix(words: Words, is_xml: bool) -> Iterable[str]:
    tree = words.tree
    lost = ["tree"] * (len(tree.starts) > 2) + ["weights"] * (words.weights is not None)
    if lost:
        message = f"OpenCV's matrix holds only the words, so it lacks their {' and '.join(lost)}"
        warnings.warn(message, BovwWarning, stacklevel=4)
    storage = cv2.FileStorage(
        ".xml" if is_xml else ".yml", cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY
    )
    storage.writeComment(_MARK)
    storage.write(
        "vocabulary",
        tree.centres[: tree.n_leaves].astype(np.uint8 if tree.metric == "hamming" else np.float32),
    )
    return [storage.releaseAndGetString()]


def _dbow(words: Words, name: str) -> Iterator[str]:
    tree, weights, kinds = words
    scoring, weighting = kinds or (0, int(weights is None))  # L1; TF-IDF, or else TF
    nodes, depth = nodes_of(tree, np.ones(tree.n_leaves) if weights is None else weights)
    width = max(2, int(np.diff(tree.starts).max()))
    length = tree.centres.shape[1]
    is_bits = tree.metric == "hamming"
    spell: Any = str if is_bits else "{:.9e}".format
    values = (" ".join(map(spell, row.tolist())) for row in nodes.descriptors)
    rows = zip(
        nodes.numbers.tolist(), nodes.parents.tolist(), nodes.weights.tolist(), values, strict=True
    )
    if name == "orb-slam":
        remedy = "use dbow2 or dbow3, or learn the words with -c orb-slam"
        require(
            is_bits and length == _ORB_BYTES,
            f"ORB-SLAM's text holds only descriptors of 256 bits; {remedy}",
        )
        limits = f"ORB-SLAM takes up to {_MOST_BRANCHES} branches and {_MOST_LEVELS} levels"
        problem = f"{limits}, not {width} and {depth}"
        require(width <= _MOST_BRANCHES and depth <= _MOST_LEVELS, f"{problem}; {remedy}")
        require(
            (np.diff(nodes.words) > 0).all(),
            "ORB-SLAM's text cannot number the words so; use dbow2",
        )
        is_word = set(nodes.words.tolist())
        # No newline at the end: ORB-SLAM would make a node of it.
        lines = (
            f"\n{parent} {int(n in is_word)} {text} {weight!r}" for n, parent, weight, text in rows
        )
        return chain([f"{width} {depth} {scoring} {weighting} "], lines)
    lead = f"{_CV_8U if is_bits else _CV_32F} {length} " * (name == "dbow3")
    head = f"%YAML:1.0\n---\n# {_MARK}\nvocabulary:\n   k: {width}\n   L: {depth}\n"
    head += f"   scoringType: {scoring}\n   weightingType: {weighting}\n"
    node_lines = (
        f"      - {{ nodeId:{n}, parentId:{parent}, weight:{weight:.17e},\n"
        f'          descriptor:"{lead}{text} " }}\n'
        for n, parent, weight, text in rows
    )
    word_lines = (
        f"      - {{ wordId:{word}, nodeId:{n} }}\n" for word, n in enumerate(nodes.words.tolist())
    )
    return chain([head, "   nodes:\n"], node_lines, ["   words:\n"], word_lines)
