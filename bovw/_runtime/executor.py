"""Where work runs: on threads or on a Dask cluster, a batch at a time, and once only."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import batched, chain
from typing import Any, NamedTuple, Self

from bovw._core import progress
from bovw._runtime import parallel, remote
from bovw._runtime.resume import Journal, digest


class Recipe(NamedTuple):
    """All that decides the results of a pass. A setting left out lets old work answer for new.

    Attributes:
        settings: What decides every result.
        identity: What decides the result of one item besides.
        holds: Whether an earlier result is still good.
    """

    settings: object
    identity: Callable[[Any], object]
    holds: Callable[[Any], bool] | None = None


@dataclass(frozen=True)
class Executor:
    """Runs the passes of a job. Only one with a recipe is saved, or leaves this machine.

    Attributes:
        journal: Where results are saved for a rerun, if anywhere.
        cluster: A Dask client, or None; by default that of an enclosing ``bovw.on_cluster``.
    """

    journal: Journal | None = None
    cluster: Any = field(default_factory=remote.client)

    def map[Item, Result](
        self,
        function: Callable[[Sequence[Item]], list[Result]],
        items: Sequence[Item],
        description: str,
        n_jobs: int | None,
        recipe: Recipe | None = None,
        batch_size: int = 1,
    ) -> Generator[Result]:
        """Yield a result for each item, in order. ``function`` gives those of a batch.

        A result that is an exception is not saved.
        """
        journal: Any = self.journal if recipe else None
        keys, done = {}, set()
        if recipe and journal:
            prefix = digest((description, recipe.settings))
            keys = {item: digest((prefix, recipe.identity(item))) for item in items}
            done = {item for item in items if keys[item] in journal}
            done = {item for item in done if not recipe.holds or recipe.holds(journal[keys[item]])}
            description += f" ({len(done):,} done earlier)" if done else ""

        batches = list(batched((i for i in items if i not in done), batch_size, strict=False))
        function = partial(_serially, function)
        if recipe and self.cluster and batches:
            work = remote.imap(self.cluster, function, batches)
        else:  # a lone batch stays on this thread, and may then use the workers itself
            work = parallel.imap(function, batches, n_jobs if len(batches) > 1 else 1)
        results = chain.from_iterable(work)
        with progress.stage(description, len(items)) as advance, closing(work):
            for item in items:
                result = journal[keys[item]] if item in done else next(results)
                if journal and item not in done and not isinstance(result, Exception):
                    journal[keys[item]] = result
                advance()
                yield result

    def once[Result](self, recipe: Callable[[], object], work: Callable[[], Result]) -> Result:
        """The result of ``work``, or of an earlier run's work from the same recipe."""
        if self.journal is None:
            return work()
        if (key := digest(recipe())) in self.journal:
            return self.journal[key]
        self.journal[key] = result = work()
        return result

    def unsaved(self) -> Self:
        return replace(self, journal=None)


def _serially[Batch, Results](function: Callable[[Batch], Results], batch: Batch) -> Results:
    """Held for a batch, not for the pass, which its reader may leave unfinished."""
    with parallel.serial_opencv(), parallel.serial_blas():
        return function(batch)
