"""What all tasks share."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

lazy from pydantic import Field

from bovw._core.errors import BovwWarning, UnreadableImageError, require
from bovw.app.options import option, setting
lazy from bovw._core import registry
lazy from bovw._core.estimator import is_fitted
lazy from bovw._core.schema import Jobs, SeedNumber
lazy from bovw._runtime import remote, resume
lazy from bovw._runtime.executor import Executor
lazy from bovw.config.settings import Settings
lazy from bovw.features.learned import Learned
lazy from bovw.io.image_set import ImageSet
lazy from bovw.io.output import clear_leftovers
lazy from bovw.persistence import store

type Paths = Annotated[tuple[Path, ...], Field(min_length=1)]


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


class Outcome(NamedTuple):
    """A task's result: as data for ``--json``, and as lines and tables for people."""

    data: Any
    text: Sequence[str | Table]


class Task:
    """A command. Its docstring is its help, and its options are the keys of its YAML file.

    Attributes:
        default_preset: The preset that applies unless another is named.
        presets: Those of the classifier that its help offers.
        own_presets: The settings of further ones, by name.
        unused: Common options that mean nothing to it, and that its help leaves out.
    """

    default_preset: ClassVar[str | None] = None
    presets: ClassVar[tuple[str, ...]] = ()
    own_presets: ClassVar[dict[str, dict[str, Any]]] = {}
    unused: ClassVar[tuple[str, ...]] = ()

    jobs: Jobs = option("-j --jobs N", "Threads to use; all cores by default.")
    strict: bool = option("--strict", "Stop at an unreadable image; do not skip it.", False)
    json: bool = option("--json", "Print the result as JSON.", False)
    quiet: bool = option("-q --quiet", "Show no progress.", False)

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


class LearningTask(Task):
    """A job that draws random numbers."""

    seed: SeedNumber = option("--seed N", "The random seed.", 0)


class NetworkTask(Task):
    """A job that a pretrained network can help with."""

    own_presets: ClassVar[dict[str, dict[str, Any]]] = {"learned": {"network": "learned"}}

    network: Learned | None = setting("A `learned` extractor to use too, as `-c learned` does.")


class LongTask(Task):
    """A job that saves its progress beside its output, and that a cluster can share."""

    writes_folder: ClassVar[bool] = False

    scheduler: str | None = option("--scheduler ADDRESS", "Do the work on this Dask cluster.")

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


def load_model(path: Path, n_jobs: int | None, *kinds: str, remedy: str) -> Any:
    """The fitted model in a file, which must have one of these registered names."""
    model = store.load(path, n_jobs)
    found = ("a fitted " if is_fitted(model) else "an unfitted ") + type(model).__name__
    is_right = is_fitted(model) and registry.name_of(model) in kinds
    require(is_right, f"{path} holds {found}; {remedy}")
    return model


def counted(count: int, noun: str) -> str:
    plural = noun + ("es" if noun.endswith("s") else "s")
    return f"{count:,} {noun if count == 1 else plural}"
