"""Other tools' files, against a plain reading of DBoW2's method."""

import gzip
import tarfile
from collections import Counter, defaultdict

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bovw
from bovw import BovwError, Vocabulary


def plain_bag(text, descriptors):
    children, rows = defaultdict(list), [line.split() for line in text.splitlines()[1:]]
    for number, row in enumerate(rows, 1):
        children[int(row[0])].append(number)
    words, bag = [n for n, row in enumerate(rows, 1) if row[1] == "1"], Counter()
    for descriptor in descriptors:
        node = 0
        while children[node]:
            gaps = [
                np.bitwise_count(np.uint8(rows[n - 1][2:-1]) ^ descriptor).sum()
                for n in children[node]
            ]
            node = children[node][np.argmin(gaps)]
        bag[words.index(node)] += float(rows[node - 1][-1])
    return np.array([bag[word] for word in range(len(words))]) / (bag.total() or 1)


def random_text(seed):
    """A ragged tree, in some order that has parents first. Few bits make many ties."""
    rng, parents = np.random.default_rng(seed), [0, 0]
    parents += [int(rng.integers(max(0, n - 9), n + 1)) // 2 for n in range(2, 40)]
    lines = [
        " ".join(
            map(
                str,
                [parent, int(n not in parents), *rng.integers(0, 2, 32), "", rng.integers(4) / 3],
            )
        )
        for n, parent in enumerate(parents, 1)
    ]
    return "\n".join(["10 6  0 0", *lines, ""])


@given(st.integers(0, 999), st.sampled_from(["orb-slam", "dbow2", "dbow3"]), st.booleans())
def test_words_and_weights_are_dbows_through_every_format(tmp_path, seed, name, is_packed):
    (tmp_path / "a.txt").write_text(text := random_text(seed))
    rows = np.random.default_rng(seed).integers(0, 2, (60, 32), np.uint8)
    Vocabulary.read(tmp_path / "a.txt").export(
        other := tmp_path / ("b.gz" if is_packed else "b"), name
    )
    bovw.save(Vocabulary.read(other), tmp_path / "c")
    np.testing.assert_allclose(
        bovw.load(tmp_path / "c").transform([rows]).toarray()[0], plain_bag(text, rows)
    )


def test_the_preset_gives_a_file_as_orb_slam_reads_it(cli, data, tmp_path):
    job = "vocab", data / "photos", "-c", "orb-slam", "-k", 700, "-o"
    cli(*job, tmp_path / "a.bovw"), cli(*job, tmp_path / "direct.txt")
    cli("convert", tmp_path / "a.bovw", "-o", tmp_path / "a.txt")
    assert (text := (tmp_path / "a.txt").read_text()) == (tmp_path / "direct.txt").read_text()  # noqa: RUF018
    assert (text.split()[:4], text[-1].isspace()) == (["10", "3", "0", "0"], False)
    model = bovw.load(tmp_path / "a.bovw")
    features = model.extract(data / "photos/camera.jpg")
    np.testing.assert_allclose(
        model.transform([features])[0], plain_bag(text, features.descriptors), atol=1e-6
    )
    plain = bovw.ORB(1000).extract(data / "photos/camera.jpg")
    cells = [len(np.unique(each.keypoints[:, :2] // 40, axis=0)) for each in (features, plain)]
    assert cells[0] > 1.3 * cells[1]


@pytest.mark.parametrize("name", ["dbow2", "dbow3", "opencv"])
@pytest.mark.parametrize("kind", ["floats", "bytes", "long bits"])
@pytest.mark.parametrize("branching", [None, 4])
def test_any_descriptors_keep_their_words(rng, tmp_path, name, kind, branching):
    rows = (
        rng.normal(size=(300, 20))
        if kind == "floats"
        else rng.integers(0, 256, (300, 48), np.uint8)
    )
    words = Vocabulary(
        30, branching, "hamming" if "bits" in kind else "euclidean", idf=name != "opencv"
    ).fit([rows])
    if name == "opencv" and branching:
        with pytest.warns(bovw.BovwWarning, match="lacks their tree"):
            return words.export(tmp_path / "a.yml", name)
    words.export(tmp_path / "a.yml", name)
    np.testing.assert_array_equal(
        Vocabulary.read(tmp_path / "a.yml").assign(rows), words.assign(rows)
    )
    assert cv2.FileStorage(str(tmp_path / "a.yml"), cv2.FILE_STORAGE_READ).root().keys() == (
        "vocabulary",
    )
    with pytest.raises(BovwError, match="only descriptors of 256 bits"):
        words.export(tmp_path / "a.txt")
    return None


def test_an_archive_with_windows_line_ends_is_read(tmp_path):
    (tmp_path / "voc.txt").write_text(random_text(0), newline="\r\n")
    with tarfile.open(tmp_path / "voc.txt.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "voc.txt")
    words = Vocabulary.read(tmp_path / "voc.txt.tar.gz")
    assert words.n_words_ == sum(line.split()[1] == "1" for line in random_text(0).splitlines())
    with pytest.raises(BovwError, match="not a bovw"):
        words.export(tmp_path / "voc.txt")


NODE = " 7" * 32 + " 0.5\n"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"0 1{NODE}0 1{NODE[:30]}", "line 3: .*cut short"),
        (f"0 1{NODE}0 0{NODE}", "line 3: .*no children"),
        (f"0 1{NODE}9 1{NODE}", "line 3: there is no parent 9"),
        (f"0 1{NODE}3 0{NODE}2 0{NODE}", "line 3: .*cycle"),
        (f"0 1{NODE}1 1{NODE}", "line 2: .*cannot be"),
        (f"0 1{NODE}0 1{NODE.replace('7', '300')}", "line 3"),
        ("", "line 2"),
    ],
)
def test_a_faulty_text_is_refused_by_its_line(tmp_path, body, expected):
    (tmp_path / "a.txt").write_text("10 6 0 0\n" + body)
    with pytest.raises(BovwError, match=rf"a\.txt, {expected}"):
        Vocabulary.read(tmp_path / "a.txt")


@given(st.floats(0.02, 0.99), st.sampled_from(["b.yml", "b.yml.gz"]))
def test_a_cut_yaml_file_is_refused(tmp_path, share, name):
    (tmp_path / "a.txt").write_text(random_text(0))
    Vocabulary.read(tmp_path / "a.txt").export(tmp_path / "whole.yml")
    content = (tmp_path / "whole.yml").read_bytes()
    content = gzip.compress(content) if name.endswith("gz") else content
    (tmp_path / name).write_bytes(content[: int(share * len(content))])
    with pytest.raises(BovwError, match=r"b\.yml, line \d+|cannot unpack"):
        Vocabulary.read(tmp_path / name)
