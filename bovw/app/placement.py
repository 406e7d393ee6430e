"""What ``bovw predict`` does with a model that ``bovw cluster`` saved."""

from collections.abc import Sequence
from pathlib import Path

from bovw._core.errors import require
from bovw.app.base import Outcome, Table, counted
lazy from bovw.io.output import check_outputs, together
lazy from bovw.io.provenance import Provenance, read_sources
lazy from bovw.table.clusterer import TableClusterer
lazy from bovw.table.output import LABELS, write_labels


def place_rows(
    model: TableClusterer, model_file: Path, inputs: Sequence[Path], output: Path | None
) -> Outcome:
    """Put each row of a table in one of the model's clusters."""
    is_one = len(inputs) == 1 and not inputs[0].is_dir()
    require(is_one, f"{model_file} clusters the rows of a table; give one table")
    provenance = output and _guard(output, model_file, inputs[0])
    labels = model.predict(table := model.read(inputs[0]))
    answers = [{"row": row, "cluster": label} for row, label in enumerate(labels.tolist(), 1)]
    if not (output and provenance):
        rows = [list(map(str, answer.values())) for answer in answers]
        return Outcome(answers, [Table(("row", "cluster"), rows)])
    with together():
        provenance.save()
        write_labels(output, table, labels)
    return Outcome(answers, [f"Wrote {counted(len(answers), 'row')} to {output}"])


def _guard(output: Path, model_file: Path, table: Path) -> Provenance:
    check_outputs((output, LABELS))
    if output.exists() and output.stat().st_size:
        is_input = table.exists() and output.samefile(table)
        require(not is_input, f"{output} is the input; choose another -o")
        # Any table can end in a column named "cluster", so a record has to vouch for it.
        is_ours = len(read_sources(output)) == 2
        require(is_ours, f"{output} exists and is no earlier prediction; choose another -o")
    return Provenance(output, [model_file, table])
