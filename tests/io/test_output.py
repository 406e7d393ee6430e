import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import bovw
from bovw._runtime.lock import locked
from bovw.io.output import FileKind, check_outputs, remove, replacing, together
from bovw.io.provenance import Provenance

TEXT = FileKind("text", rb"run")
OLD, NEW = dict.fromkeys("abc", "run 1"), dict.fromkeys("abd", "run 2")


def write(path, text):
    with replacing(path, TEXT) as temporary:
        temporary.write_text(text)


def contents(folder, pattern="*"):
    return {path.name: path.read_text() for path in folder.glob(pattern)}


def second_run(folder):
    with together():
        for name, text in NEW.items():
            write(folder / name, text)
        remove(folder / "c")
        assert contents(folder, "?") == OLD


@pytest.fixture
def folder(tmp_path):
    for name, text in OLD.items():
        write(tmp_path / name, text)
    return tmp_path


def test_outputs_change_together(folder):
    second_run(folder)
    assert contents(folder) == NEW


@pytest.mark.parametrize("fault", [OSError(28, "No space left"), KeyboardInterrupt()])
@pytest.mark.parametrize(
    ("call", "turn"), [*(("fsync", n) for n in range(3)), *(("replace", n) for n in range(6))]
)
def test_a_fault_at_any_step_changes_nothing(folder, monkeypatch, fault, call, turn):
    def failing(*arguments):
        if next(turns) == turn:
            raise fault
        real(*arguments)

    real, turns = getattr(os, call), iter(range(99))
    monkeypatch.setattr(os, call, failing)
    with pytest.raises((bovw.BovwError, KeyboardInterrupt)):
        second_run(folder)
    assert contents(folder) == OLD


def test_a_kill_would_never_leave_files_of_two_runs(folder, monkeypatch):
    def watched(*arguments):
        real(*arguments)
        moments.append(set(contents(folder, "?").values()))

    real, moments = os.replace, []
    monkeypatch.setattr(os, "replace", watched)
    second_run(folder)
    assert max(map(len, moments)) == 1


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")
@pytest.mark.parametrize("mode", [0o600, 0o400, 0o664])
def test_a_replaced_file_keeps_its_permissions(folder, mode):
    (folder / "a").chmod(mode)
    with replacing(folder / "a", TEXT) as temporary:
        assert temporary.stat().st_mode & 0o077 == mode & 0o077
        temporary.write_text("run 2")
    assert (folder / "a").stat().st_mode & 0o777 == mode


@pytest.mark.parametrize("names", [("out.csv", "OUT.csv"), ("caf\xe9", "cafe\u0301")])
def test_outputs_that_are_one_file_on_a_mac_are_refused(tmp_path, names):
    with pytest.raises(bovw.BovwError, match="two results"):
        check_outputs(*((tmp_path / name, TEXT) for name in names))


def test_the_lock_admits_its_own_thread_and_no_other(tmp_path):
    def enter():
        with locked(output):
            order.append("other")

    output, order, other = tmp_path / "new/a", [], threading.Thread(target=enter)
    probe = "import filelock, sys; filelock.FileLock(sys.argv[1]).acquire(0)"
    with locked(output):
        with locked(tmp_path / "new/../new/a"):
            other.start()
        other.join(0.3)
        (lock,) = output.parent.iterdir()
        refused = subprocess.run([sys.executable, "-c", probe, lock], capture_output=True)
        order.append("first")
    other.join()
    assert b"Timeout" in refused.stderr
    assert order == ["first", "other"]
    assert not list(tmp_path.rglob("*.lock"))


def survey(name, *numbers):
    Path(name).mkdir(parents=True, exist_ok=True)
    for number in numbers:
        Path(f"{name}/{number}.jpg").write_text(f"{name} {number}")


def run(source, result="project/out/table"):
    provenance = Provenance(Path(result), sorted(Path(source).iterdir()))
    with together():
        provenance.save()
        write(Path(result), "run")


def test_only_the_same_inputs_replace_a_result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    survey("project/monday", 1, 2, 3), survey("project/tuesday", 1, 2, 3)
    shutil.copy("project/monday/1.jpg", "project/tuesday/target.jpg")
    run("project/monday")
    with pytest.raises(bovw.BovwError, match=r"other input, project.monday.2\.jpg"):
        run("project/tuesday")

    survey("project/monday", *range(4, 20))  # grown
    run("project/monday")
    Path("project/monday").rename("project/mon")  # renamed
    run("project/mon")
    Path("project").rename("moved")  # moved with its results, and edited
    survey("moved/mon", *range(1, 20))
    run("moved/mon", "moved/out/table")
    Path("moved/out/table").unlink()  # as the refusal says
    run("moved/tuesday", "moved/out/table")
