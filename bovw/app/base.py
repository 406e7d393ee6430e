"""What all tasks share."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import Field

from bovw._core.errors import BovwWarning, UnreadableImageError, require
from bovw._core.estimator import Estimator, is_fitted
from bovw._core.schema import Jobs, SeedNumber
from bovw._runtime import remote, resume
from bovw._runtime.executor import Executor
from bovw.config.settings import Settings
from bovw.io.image_set import ImageSet
from bovw.io.output import clear_leftovers
from bovw.persistence import store

type Paths = Annotated[tuple[Path, ...], Field(min_length=1)]


def required(remedy: str) -> Any:
    """Declare a setting with no default, and how a command line gives it."""
    return field(metadata={"remedy": remedy})


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


class Outcome(NamedTuple):
    """A task's result: as data for ``--json``, and as lines and tables for people."""

    data: Any
    text: Sequence[str | Table]


@dataclass(kw_only=True)
class Task:
    """A job. Its fields are the keys of its YAML file.

    Args:
        jobs: Threads to use; all cores by default.
        strict: Stop at an unreadable image, rather than skip it.
        quiet: Show no progress.
        json: Print the result as JSON.
    """

    default_preset: ClassVar[str | None] = None

    jobs: Jobs = None
    strict: bool = False
    quiet: bool = False
    json: bool = False

    def __post_init__(self) -> None:
        self.executor = Executor()
        self.skipped: list[str] = []
        self.variants: list[tuple[dict[str, Any], Any]] = []  # a sweep's choices, and their tasks

    @classmethod
    def implied_settings(cls, given: Settings) -> Settings:
        """Settings that follow from those given, and lie between them and the preset."""
        return {}

    @classmethod
    def spelled_out(cls, given: Settings) -> Settings:
        """The given settings, with any short forms replaced by what they stand for."""
        return given

    def run(self) -> Outcome:
        raise NotImplementedError

    def perform(self) -> Outcome:
        """Run, in whatever surroundings the settings ask for."""
        return self.run()

    def image_set(self, paths: Sequence[Path]) -> ImageSet:
        """Images of which each unreadable one is named and skipped, unless ``strict``."""

        def skip(error: UnreadableImageError) -> None:
            self.skipped.append(str(error))
            warnings.warn(f"{error}; skipped", BovwWarning, stacklevel=1)

        return ImageSet(paths, None if self.strict else skip, executor=self.executor)


@dataclass(kw_only=True)
class LearningTask(Task):
    """A job that draws random numbers.

    Args:
        seed: The random seed.
    """

    seed: SeedNumber = 0


@dataclass(kw_only=True)
class LongTask(Task):
    """A job that saves its progress beside its output, and that a cluster can share.

    Args:
        scheduler: The address of a Dask scheduler, whose workers then do the work.
    """

    writes_folder: ClassVar[bool] = False

    scheduler: str | None = None

    def claim(self) -> None:
        """Wait until no other run has this run's output."""
        if self.executor.journal:
            self.executor.journal.claim()

    def perform(self) -> Outcome:
        outputs = [path for name in ("output", "report") if (path := getattr(self, name, None))]
        with remote.on_cluster(self.scheduler):
            self.executor = Executor()
            if not outputs:
                return self.run()
            with resume.saving_progress(outputs[0], is_folder=self.writes_folder) as journal:
                self.executor = Executor(journal)
                outcome = self.run()
                if journal.was_interrupted:
                    # Of a folder, only what this run wrote: another may be at work there too.
                    files = outputs[0].rglob("*") if self.writes_folder else iter(())
                    files = (path for path in files if _is_newer(path, journal.began))
                    clear_leftovers([*outputs, *files])
                return outcome


def _is_newer(path: Path, moment: float) -> bool:
    with suppress(OSError):
        return path.stat().st_mtime >= moment
    return False


def load_model(path: Path, n_jobs: int | None, *kinds: type[Estimator], remedy: str) -> Any:
    """The fitted model in a file, which must be of one of these kinds."""
    model = store.load(path, n_jobs)
    found = ("a fitted " if is_fitted(model) else "an unfitted ") + type(model).__name__
    require(is_fitted(model) and isinstance(model, kinds), f"{path} holds {found}; {remedy}")
    return model


def counted(count: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{count:,} {noun if count == 1 else plural}"
