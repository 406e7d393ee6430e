"""An index that grows and shrinks a little at a time."""

import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bovw
from bovw.persistence import appendix


@pytest.fixture(scope="module")
def images():
    rng = np.random.default_rng(0)
    keypoints = rng.uniform((0, 0, 8, 0), (640, 480, 60, 360), (140, 100, 4))
    rows = rng.integers(0, 256, (140, 100, 32), np.uint8)
    return [
        bovw.Features(*each, image_size=(640, 480)) for each in zip(rows, keypoints, strict=True)
    ]


@pytest.fixture(scope="module")
def words(images):
    return bovw.Vocabulary(50, 8, random_state=0).fit(images)


@pytest.fixture
def saved(images, words, tmp_path):
    bovw.save(
        bovw.ImageIndex(vocabulary=words, random_state=0).fit(images[:120], keys=range(120)),
        tmp_path / "a",
    )
    return tmp_path / "a"


@settings(max_examples=15)
@given(st.lists(st.tuples(st.booleans(), st.sets(st.integers(0, 29), max_size=9)), max_size=9))
def test_any_history_answers_as_a_fresh_index_does(images, words, tmp_path, steps):
    index, held = bovw.ImageIndex(vocabulary=words, random_state=0), list(range(10, 40))
    bovw.save(index.add([images[key] for key in held], held), path := tmp_path / "a")
    for is_added, keys in steps:
        if is_added:
            index.add([images[key] for key in keys], keys)
        else:
            index.remove(keys & set(held))
        held = [key for key in held if key not in keys] + list(keys) * is_added
        bovw.save(index, path)
        index = bovw.load(path) if len(keys) % 2 else index
    index, fresh = bovw.load(path), bovw.ImageIndex(vocabulary=words, random_state=0)
    fresh.fit([images[key] for key in held], keys=held)
    assert index.keys_ == held
    for query in images[5:35:10]:
        found, expected = (
            [(h.key, h.position, round(h.score, 9)) for h in i.search(query)]
            for i in (index, fresh)
        )
        assert found == expected


def test_an_update_adds_to_the_file_while_it_is_searched(images, saved):
    reader, before = bovw.load(saved), saved.read_bytes()
    bovw.save(bovw.load(saved).add(images[120:121], ["new"]).remove([7]), saved)
    after = saved.read_bytes()
    assert after[128 : len(before)] == before[128:]
    assert len(after) < 1.04 * len(before)
    assert reader.search(images[7])[0].key == 7
    assert not bovw.load(saved).search(images[7]).matched
    assert bovw.load(saved).search(images[120])[0].key == "new"


@given(st.floats(0, 1))
def test_a_kill_at_any_byte_leaves_the_earlier_index(images, saved, tmp_path, share):
    before, path = saved.read_bytes(), tmp_path / "b"
    path.write_bytes(before)
    bovw.save(bovw.load(path).add(images[120:123]), path)
    after = path.read_bytes()
    cut = len(before) + int(share * (len(after) - len(before)))
    if cut < len(after):  # a finished file that is cut short does not pass for the earlier one
        path.write_bytes(after[:cut])
        with pytest.raises(bovw.BovwError, match="cut short"):
            bovw.load(path)
    path.write_bytes(before + after[len(before) : cut])
    index = bovw.load(path)
    assert index.n_images_ == 120
    bovw.save(index.add(images[120:123]), path)
    assert path.read_bytes() == after


def test_a_full_disk_leaves_the_earlier_index(images, saved, monkeypatch):
    def no_space(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(appendix.os, "fsync", no_space)
    with pytest.raises(bovw.BovwError, match="No space left"):
        bovw.save(bovw.load(saved).add(images[120:122]), saved)
    assert bovw.load(saved).n_images_ == 120


def test_a_backup_by_hard_link_stays_as_it_was(images, saved):
    os.link(saved, backup := saved.with_name("backup"))
    bovw.save(bovw.load(saved).add(images[120:122]), saved)
    assert [bovw.load(path).n_images_ for path in (backup, saved)] == [120, 122]


def test_files_go_by_path_or_by_key(photos):
    index = bovw.ImageIndex().fit(photos[:4], keys=["a", "b", None, 3])
    assert index.add(photos[3:5]).changes_[:5] == (1, 0, 0, 0, 4)
    assert index.add([photos[6]], ["a"]).changes_[:5] == (0, 1, 0, 0, 4)
    assert index.remove([photos[2], "b"]).keys_ == [3, None, "a"]
    assert index.search(photos[6])[0].key == "a"
    with pytest.raises(bovw.BovwError, match="no image with the key or path '3'"):
        index.remove(["3"])
    with pytest.raises(bovw.BovwError, match="given 2 times"):
        index.add(photos[:2], [1, 1])
