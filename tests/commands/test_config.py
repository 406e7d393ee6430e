import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bovw
from bovw.app.launch import prepare

ROOT = Path(__file__).parents[2]
TRAIN = "task: train\nimages: photos\noutput: out/a.bovw\n"


@pytest.fixture
def config(tmp_path):
    def write(text):
        (tmp_path / "job.yaml").write_text(text)
        return str(tmp_path / "job.yaml")

    return write


def test_later_sources_win(config):
    path = config(TRAIN + "encoder: {n_words: 10, norm: l1, tfidf: true}\nseed: 3")
    assignments = ["encoder.n_words=20", "encoder.norm=l2"]
    task = prepare("train", path, assignments, {"encoder": {"n_words": 30}})
    encoder = task.encoder
    assert (encoder.assignment, encoder.tfidf, encoder.norm, encoder.n_words) == (
        "soft",
        True,
        "l2",
        30,
    )
    assert (task.seed, task.images) == (3, Path(path).parent / "photos")


def test_a_new_type_drops_the_presets_arguments(config):
    assert type(prepare(None, config(TRAIN + "extractor: orb")).extractor) is bovw.ORB
    changed = prepare(None, config(TRAIN + "extractor: sift"), ["extractor.max_features=9"])
    assert changed.extractor.max_features == 9


def test_values_as_people_type_them(config):
    text = "Extractor: {type: DenseSIFT, bin-sizes: 6, root: no}\nclassifier: {c: 1e-4}\n"
    task = prepare(
        None, config(TRAIN + text + "encoder: {norm: L2, sample_size: 1e5, n_words: '9'}")
    )
    assert (task.extractor.bin_sizes, task.extractor.root, task.classifier.C) == ((6,), False, 1e-4)
    assert (task.encoder.norm, task.encoder.sample_size, task.encoder.n_words) == ("l2", 100_000, 9)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "encoder:\n  n_wrods: 5",
            "line 5: there is no setting 'n_wrods'; did you mean 'n_words'?",
        ),
        ("seed: 1\nseed: 2", "line 5: found duplicate key"),
        ("seed: 1\nSeed: 2", "line 5: found duplicate key"),
        ("extractor: {type: os.system}", "line 4: there is no extractor 'os.system'"),
        (
            "extractor: {step: 0}",
            "line 4: step should be greater than or equal to 1 or 'auto', not 0",
        ),
        ("encoder: {n_words: true}", "n_words should be a whole number, not True"),
        ("preset: histgram", "line 4: there is no preset 'histgram'; did you mean 'histogram'?"),
        ("encoder:\n\tn_words: 5", "line 5: YAML allows no tab"),
        ("seed: " + "[" * 500 + "]" * 500, "nest only 16 deep"),
        ("seed: &a [*a]", "seed should be"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(9)),
            "over 10,000",
        ),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_named_with_its_line(cli, config, text, message):
    line = cli("run", config(TRAIN + text)).error()
    assert "job.yaml" in line
    assert message in line


def test_a_file_for_another_command_is_refused(cli, config):
    assert "this is for 'bovw train'" in cli("vocab", "-c", config(TRAIN)).error()
    assert "names no task" in cli("run", config("images: a")).error()


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkout")
    for name in ("configs", "data"):
        shutil.copytree(ROOT / name, folder / name)
    return folder


@pytest.mark.parametrize(
    ("script", "name", "result"),
    [
        ("build_vocabulary", "vocabulary", "words.bovw"),
        ("classify", "classify", "textures.bovw"),
        ("segment", "segment", "segments.html"),
    ],
)
def test_each_script_runs_its_config(checkout, script, name, result):
    command = [sys.executable, ROOT / f"scripts/{script}.py", checkout / f"configs/{name}.yaml"]
    subprocess.run(command, check=True, capture_output=True)
    assert (checkout / "output" / result).exists()


def test_the_other_configs_run_as_they_stand(cli, checkout):
    first = ["vocabulary.yaml", "classify.yaml"]
    rest = sorted({path.name for path in (ROOT / "configs").iterdir()} - set(first))
    for name in first + rest:
        assert cli("run", checkout / "configs" / name, "--json").json()
