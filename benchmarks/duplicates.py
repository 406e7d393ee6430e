"""Finding copies among look-alikes, beside ImageHash and imagededup, each at its best threshold."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import imagehash
import joblib
import numpy as np
from PIL import Image
from scipy.spatial.distance import pdist

import bovw
from benchmarks import edits
from benchmarks.harness import Row, Tables, best_time, command
from bovw._core.schema import Array

_SEED, _N_LARGE = 13, 120


def run(data: Path) -> Tables:
    with tempfile.TemporaryDirectory() as scratch:
        (small := Path(scratch, "small")).mkdir()
        truth = edits.make_collection(data, small, 12, _SEED)
        yield f"{len(truth)} copies among {len(bovw.list_images(small))} files", _race(small, truth)

        (large := Path(scratch, "large")).mkdir()
        grain = np.random.default_rng(0).integers(0, 6, (3000, 4000, 3), np.uint8)
        for path in bovw.list_images(data / "oxford")[::7][:_N_LARGE]:
            pixels = np.asarray(Image.open(path).convert("RGB").resize((4000, 3000)))
            Image.fromarray(np.minimum(pixels, 250) + grain).save(large / path.name, quality=90)
        times = {"bovw, s": best_time(lambda: bovw.find_duplicates(large))[0]}
        times["phash, s"] = best_time(lambda: _hashes(large))[0]
        times["phash of a draft, s"] = best_time(lambda: _hashes(large, is_draft=True))[0]
        yield f"{_N_LARGE} JPEGs of 12 megapixels", [{k: f"{v:.1f}" for k, v in times.items()}]


def _hashes(folder: Path, is_draft: bool = False) -> Array:
    def hash_of(path: Path) -> Array:
        with Image.open(path) as image:
            if is_draft:
                image.draft("L", (64, 64))
            return imagehash.phash(image).hash.ravel()

    with ThreadPoolExecutor() as pool:
        return np.array(list(pool.map(hash_of, bovw.list_images(folder))))


def _imagededup_hashes(folder: Path) -> Array:
    from imagededup.methods import PHash

    found = PHash(verbose=False).encode_images(folder, num_enc_workers=joblib.cpu_count())
    codes = [list(bytes.fromhex(found[path.name])) for path in bovw.list_images(folder)]
    return np.unpackbits(np.uint8(codes), axis=1)


def _imagededup_features(folder: Path) -> Array:
    from imagededup.methods import CNN
    from imagededup.methods.cnn import CustomModel, MobilenetV3
    from transformers import AutoModel

    network = AutoModel.from_pretrained("microsoft/resnet-50")
    network.register_forward_hook(lambda _, __, output: output.pooler_output.flatten(1))
    model = CustomModel("ResNet-50", network, MobilenetV3.transform)
    found = CNN(verbose=False, model_config=model).encode_images(folder)
    return np.array([found[path.name] for path in bovw.list_images(folder)])


def _race(folder: Path, truth: dict[str, tuple[str, str]]) -> list[Row]:
    def original(name: str) -> str:
        return truth.get(name, ("", name))[1]

    command(
        "bovw",
        "duplicates",
        Path(__file__).parents[1] / "data",
        "-o",
        f"{folder}-0",
        "--json",
        "-q",
    )
    ours = command("bovw", "duplicates", folder, "-o", f"{folder}-1", "--json", "-q")
    pairs = [(Path(s["keep"]).name, Path(c["path"]).name) for s in ours.output for c in s["copies"]]
    right = [kept for kept, copy in pairs if original(kept) == original(copy)]
    worse = sum(kept in truth and truth[kept][0] not in edits.EQUAL for kept in right)
    rows = [("bovw", len(right), len(pairs) - len(right), worse, f"{ours.seconds:.1f}")]

    owners = np.array([original(path.name) for path in bovw.list_images(folder)])
    first, second = np.triu_indices(len(owners), 1)
    for name, encode, metric in (
        ("ImageHash's `phash`", _hashes, "hamming"),
        ("imagededup's `PHash`", _imagededup_hashes, "hamming"),
        ("imagededup's `CNN`, with ResNet-50", _imagededup_features, "cosine"),
    ):
        seconds, codes = best_time(partial(encode, folder))
        gaps, is_copy = pdist(codes, metric), owners[first] == owners[second]
        counts = [((gaps <= t)[is_copy].sum(), (gaps <= t)[~is_copy].sum()) for t in gaps[is_copy]]
        rows.append((name, *max(counts, key=lambda n: n[0] - n[1]), "", f"{seconds:.1f}"))
    header = "", "Copies found", "Different photos called copies", "Worse file kept", "Seconds"
    return [dict(zip(header, map(str, row), strict=True)) for row in rows]
