import pickle
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.sparse import coo_array, csgraph
from walks import walk, write_video

import bovw
from bovw.io.video import list_frames


@pytest.fixture(scope="module")
def ready():
    return pickle.dumps(bovw.LoopDetector().start())


@pytest.fixture
def detector(ready):
    return pickle.loads(ready)


def closures(detector, frames):
    return {each.frame: each.match for each in map(detector.add, frames) if each}


def saved(folder, frames):
    folder.mkdir()
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / f"frame{number}.jpg", quality=90)
    return folder


@pytest.mark.parametrize("size", [(256, 192), (96, 72)])
@pytest.mark.parametrize("speed", [1, 2])
def test_a_second_lap_is_known_at_any_speed(detector, size, speed):
    places = [*range(42), *range(42, 80, speed)]
    found = closures(detector, walk(places, size=size))
    assert all(abs(places[frame] - 42 - match) <= 2 for frame, match in found.items())
    assert len(found) >= 0.8 * (len(places) - 42)


def test_standing_crawling_blank_frames_and_a_stamp_close_no_loop(detector, rng):
    frames = [
        *walk(range(12)),
        *[walk([12])[0].copy() for _ in range(40)],
        *walk(np.arange(13, 17, 0.1)),
    ]
    frames += [*[np.zeros((192, 256, 3), np.uint8)] * 25, *walk(range(17, 36))]
    for frame in frames:
        frame[rng.integers(150) :][:30, :30] = 0  # someone walks by
        cv2.putText(frame, "DASHCAM 2026/03/08", (5, 182), 0, 0.7, (255, 255, 255), 2)
    assert closures(detector, frames) == {}


def test_one_look_alike_frame_is_no_closure(detector):
    assert closures(detector, walk([*range(30), 3, *range(30, 36)])) == {}


def test_a_saved_detector_goes_on_as_if_it_had_not_stopped(detector, tmp_path):
    frames = walk(range(56))
    closures(detector, frames[:45])
    bovw.save(detector, tmp_path / "a.bovw")
    assert (
        closures(bovw.load(tmp_path / "a.bovw"), frames[45:])
        == closures(detector, frames[45:])
        != {}
    )


def test_frames_go_in_natural_order_and_a_torn_one_keeps_its_number(cli, tmp_path):
    folder = saved(tmp_path / "walk", walk(range(52)))
    (folder / "frame20.jpg").write_bytes(b"torn")
    cli("vocab", folder, "-c", "orb-slam", "-k", 500, "-o", words := tmp_path / "words.bovw")
    for arguments in ([folder], sorted(folder.iterdir()), [folder, "--vocabulary", words]):
        found = cli("loops", *arguments, "--json").json()
        assert len(found) >= 7
        assert all(abs(each["frame"] - 42 - each["match"]) <= 2 for each in found)
        assert Path(found[-1]["path"]).stem == f"frame{found[-1]['frame']}"


def test_a_walk_is_placed_along_a_video_by_its_times(cli, tmp_path):
    video, index = write_video(tmp_path / "a.mp4", walk(range(40)), rate=4), tmp_path / "a.index"
    assert cli("index", video, "-o", index, "--frame-rate", 4, "--json").json()["images"] == 40
    assert cli("index", video, "-o", index, "--frame-rate", 4, "--json").json()["unchanged"] == 40
    frames = walk(range(4, 34, 2), seed=1)
    frames[6][:] = 0
    folder = saved(tmp_path / "b", frames)
    found = cli(
        "search", index, folder, "--sequence", "--json", "--report", tmp_path / "a.html"
    ).json()
    np.testing.assert_allclose(
        [each["hits"][0]["time"] for each in found], np.arange(4, 34, 2) / 4, atol=0.3
    )
    assert found[0]["hits"][0]["path"] == str(video)


def test_frames_are_read_by_their_times_in_any_order(tmp_path, rng):
    levels = np.arange(240, dtype=np.uint8)
    frames = [np.full((48, 64, 3), level * 37 % 240) for level in levels.tolist()]
    names = list_frames(write_video(tmp_path / "a.mp4", np.uint8(frames), rate=29.97), None)
    for number in rng.permutation(240)[:40]:
        assert abs(bovw.read_image(names[number]).mean() - frames[number].mean()) < 6
    assert len(list_frames(tmp_path / "a.mp4", 2)) == 16


@pytest.mark.parametrize("name", ["a.mp4", "a.avi"])
def test_a_damaged_video_is_named(cli, data, tmp_path, name):
    content = write_video(video := tmp_path / name, walk(range(30))).read_bytes()
    video.write_bytes(content[: len(content) // 2])
    result = cli("vocab", video, data / "walk.mp4", "-k", 8, "-o", tmp_path / "words")
    assert (result.status, f"cannot read {video}" in result.err) == (0, True)
    assert name in cli("loops", video, "--strict").error()


def test_pairs_keep_a_scene_connected_through_bursts(cli, tmp_path):
    frames = [frame for frame in walk(range(2, 14, 2)) for _ in range(7)]
    folder, output = saved(tmp_path / "scene", frames), tmp_path / "pairs.txt"
    count = cli("pairs", folder, "-o", output, "--top", 4, "--json").json()["n_pairs"]
    pairs = [[int(name[5:-4]) for name in line.split()] for line in output.read_text().splitlines()]
    assert count == len({frozenset(pair) for pair in pairs}) == len(pairs) <= 5 * 42
    near = np.array([pair for pair in pairs if abs(pair[0] // 7 - pair[1] // 7) <= 1]).T
    assert csgraph.connected_components(coo_array((np.ones(near.shape[1]), near), (42, 42)))[0] == 1

    shutil.copy(folder / "frame0.jpg", folder / "IMG 7.jpg")
    assert "'IMG 7.jpg'" in cli("pairs", folder, "-o", output).error()
    (folder / "IMG 7.jpg").unlink()
    (notes := tmp_path / "notes.txt").write_text("my notes\n")
    assert "not a bovw list" in cli("pairs", folder, "-o", notes).error()
