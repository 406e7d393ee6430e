"""Files that are damaged, or crafted, or past a limit."""

import copy
import json
import os
import re
import shutil
import struct
import subprocess
import sys
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

import bovw
from bovw import BovwError
from bovw._runtime.stored import OpenFile
from bovw.app.launch import prepare
from bovw.config.settings import simplified
from bovw.io import sources
from bovw.persistence import store
from bovw.persistence.tensors import open_tensors, write_tensors

SCALARS = None, -1, 0, 1, 3, 10**12, 0.5, "hamming", "orb", "", [], [0], {}, {"type": "kmeans"}
ARRAY_CHANGES = (
    lambda array: array[:-1],
    lambda array: array[..., :-1],
    lambda array: array[:0],
    lambda array: array[::-1],
    lambda array: array[None],
    lambda array: array.ravel(),
    lambda array: np.concatenate([array, array]),
    lambda array: array.astype(np.int64) * 1_000_003,
    lambda array: array.astype(np.float16),
    lambda array: array.astype(bool),
    lambda array: (array * -1.0).astype(np.int64).astype(array.dtype),
    lambda array: (array + np.int64(99)).astype(array.dtype),
    np.zeros_like,
)


@pytest.fixture(scope="module")
def subjects(model, photo, train, tmp_path_factory):
    """Each kind of saved file, as its header and arrays, and a way to use it."""
    small, rows = photo[::2, ::2], photo[::8, ::8].reshape(-1, 3).astype(float)
    fisher = bovw.ImageVectorizer(bovw.DenseSIFT(), bovw.Fisher(4, pca=8, position=1.0))
    uses = [
        (model, lambda m: m.predict([small])),
        (fisher.fit(train[0][:3]), lambda m: m.transform([small])),
        (bovw.ColorSegmenter().fit(small), lambda m: m.predict(small)),
        (bovw.ImageIndex(bovw.ORB(200)).fit([photo, photo[::-1]]), lambda m: m.search(photo)),
        (bovw.cluster.HierarchicalKMeans(7).fit(rows), lambda m: m.predict(rows)),
        (bovw.cluster.KMedoids(3, metric="gower").fit(rows), lambda m: m.predict(rows)),
    ]
    found = []
    for estimator, use in uses:
        bovw.save(estimator, path := tmp_path_factory.mktemp("saved") / "a")
        metadata, arrays, _ = open_tensors(OpenFile(path))
        found.append((json.loads(metadata["bovw"]), arrays, use))
    return found


def slots(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from slots(child)


def mutations(header, arrays):
    """Each value in turn as each of some others, and each array changed in each of some ways."""
    for number in range(len(list(slots(header["model"])))):
        for value in SCALARS:
            changed = copy.deepcopy(header)
            node, key = list(slots(changed["model"]))[number]
            node[key] = value
            yield f"{key}={value}", changed, arrays
    for name in arrays:
        for number, change in enumerate(ARRAY_CHANGES):
            yield f"{name} {number}", dict(header), arrays | {name: change(np.array(arrays[name]))}


@pytest.mark.parametrize("kind", range(6))
@pytest.mark.filterwarnings("ignore::bovw.BovwWarning", "ignore::RuntimeWarning")
def test_a_file_with_a_true_checksum_but_any_values_is_refused_or_works(subjects, tmp_path, kind):
    (*original, use), failures, n_working = subjects[kind], {}, 0
    for change, header, arrays in mutations(*original):
        header["checksum"] = store._checksum(header["model"], arrays)
        (path := tmp_path / "a").unlink(missing_ok=True)
        with path.open("wb") as file:
            write_tensors(file, arrays, {"bovw": json.dumps(header)})
        try:
            with suppress(BovwError):
                use(bovw.load(path))
                n_working += 1
        except Exception as error:
            failures[change] = repr(error)[:99]
    assert not failures, "\n".join(map(str, failures.items()))
    assert n_working > 20


def test_our_files_are_safetensors(model_file):
    from safetensors.numpy import load_file

    ours, theirs = open_tensors(OpenFile(model_file))[1], load_file(model_file)
    assert ours.keys() == theirs.keys()
    assert all(np.array_equal(ours[name], theirs[name]) for name in ours)


@settings(max_examples=150)
@given(st.randoms())
def test_a_damaged_config_is_refused_by_name_or_read_as_written(root, tmp_path, chance):
    text = chance.choice(sorted((root / "configs").iterdir())).read_text()
    for _ in range(chance.randint(1, 3)):
        place = chance.randrange(len(text))
        insert = chance.choice([*":-[]{}&*!|>'\"\n\t #%0\0", "", "~", "<<: ", "? ", "1e999"])
        text = text[:place] + insert + text[place + chance.randint(0, 8) :]
    (path := tmp_path / "a.yaml").write_text(text)
    try:
        task = prepare(None, str(path))
    except BovwError as error:
        assert re.fullmatch(r".*a\.yaml.*|'\w+' is missing; .*", str(error))  # noqa: PT017
        return
    written = {simplified(key): value for key, value in YAML(typ="safe").load(text).items()}
    assert type(task).__name__.lower() == simplified(written.pop("task"))
    held = {simplified(name): value for name, value in vars(task).items()}
    assert written.keys() - {"preset"} <= held.keys()
    for name, value in written.items():
        if isinstance(value, int | float):  # not clipped, rounded or passed over
            assert held[name] in (value, (value,), tmp_path / str(value))
        elif isinstance(held.get(name), Path):
            assert held[name] == tmp_path / os.path.expanduser(value)  # noqa: PTH111


def past_each_limit(folder):
    """Commands, and what each is to be told."""
    size = struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0)
    chunks = [b"IHDR" + size, b"IDAT" + zlib.compress(bytes(999))]
    body = b"".join(
        struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks
    )
    (folder / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + body)
    laughs = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]" for n in range(1, 12)]
    (folder / "laughs.yaml").write_text("\n".join(["k0: &k0 [0]", *laughs]))
    (folder / "deep.yaml").write_text("a: " + "[" * 100_000)
    for name in ("long.yaml", "long.csv"):
        with (folder / name).open("wb") as file:
            file.truncate(1 << 33)  # sparse, so it takes no room
    claim = {"dtype": "F64", "shape": [1 << 40], "data_offsets": [0, 1 << 43]}
    text = json.dumps({"__metadata__": {"bovw": "{}"}, "a": claim}, separators=(",", ":")).encode()
    (folder / "claims.bovw").write_bytes(len(text).to_bytes(8, "little") + text)
    (folder / "header.bovw").write_bytes((1 << 50).to_bytes(8, "little") + text)
    with zipfile.ZipFile(folder / "claims.npz", "w") as archive, archive.open("a.npy", "w") as file:
        layout = {"descr": "<f8", "fortran_order": False, "shape": (1 << 30, 1 << 10)}
        np.lib.format.write_array_header_1_0(file, layout)
    return {
        "segment huge.png -o out --strict": "over 300 megapixels",
        "run laughs.yaml": "over 10,000 values",
        "run deep.yaml": "nest only 16 deep",
        "run long.yaml": "limit of 1 MB",
        "cluster long.csv -o out": "limit of 256 MB",
        "cluster claims.npz -o out": "it is damaged",
        "info claims.bovw": "cut short",
        "info header.bovw": "header is over",
    }


CAPPED = """
import resource, sys
import bovw.app.cli, bovw.app.cluster, bovw.app.segment
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**30,) * 2)
for line in sys.argv[1:]:
    try:
        bovw.app.cli.main([*line.split(), "-q"])
    except SystemExit as stop:
        print(stop.code)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps the memory as Linux does")
def test_limits_are_kept_within_a_gigabyte_and_a_minute(tmp_path):
    cases = past_each_limit(tmp_path)
    run = subprocess.run(
        [sys.executable, "-c", CAPPED, *cases], cwd=tmp_path, capture_output=True, text=True
    )
    assert run.stdout.split() == ["1"] * len(cases), run.stderr
    for line, expected in zip(run.stderr.splitlines(), cases.values(), strict=True):
        assert expected in line


@pytest.mark.skipif(os.name == "nt", reason="needs links, and names of any bytes")
def test_loops_odd_names_and_a_file_that_vanishes(cli, data, tmp_path, monkeypatch):
    names = ["猫.jpg", "قطة.jpg", os.fsdecode(b"caf\xe9.jpg"), "=[red]$x$.jpg", "gone.jpg"]
    for name, photo in zip(names, bovw.list_images(data / "photos"), strict=False):
        shutil.copy(photo, tmp_path / name)
    (tmp_path / "up").symlink_to(tmp_path)
    (tmp_path / "self").symlink_to("self")
    decode = sources.decode

    def vanishing(*arguments):
        (tmp_path / "gone.jpg").unlink(missing_ok=True)
        return decode(*arguments)

    monkeypatch.setattr(sources, "decode", vanishing)
    assert "gone.jpg: No such file" in cli("index", tmp_path, "-o", tmp_path / "index").err
    answers = cli(
        "search", tmp_path / "index", tmp_path, "--json", "--report", tmp_path / "a.html"
    ).json()
    assert sorted(Path(answer["hits"][0]["path"]).name for answer in answers) == sorted(names[:4])
    assert "loop of links" in cli("index", tmp_path, "-o", tmp_path / "self").error()


def test_an_unreadable_folder_is_named(cli, data, tmp_path, monkeypatch):
    def refused(folder):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(os, "scandir", refused)
    assert (
        "photos: Permission denied" in cli("index", data / "photos", "-o", tmp_path / "a").error()
    )
