"""Set spare copies aside."""

import shlex
import warnings
from pathlib import Path

from bovw._core.errors import BovwWarning
from bovw.app.base import Outcome, Task, counted
from bovw.app.options import argument, required
lazy from bovw.duplicates.moving import Moves, move_copies


class Move(Task):
    """Move the copies that `duplicates` found into a folder. Nothing is deleted."""

    unused = "jobs", "strict"

    choice: Path = argument(
        "CHOICE", "The folder of `bovw duplicates`, or a file that its page saved."
    )
    to: Path = required("--to FOLDER", "Where the copies go.")

    def run(self) -> Outcome:
        undo = f"to {self.to}. To undo this: bovw restore {shlex.quote(str(self.to))}"
        return outcome_of(move_copies(self.choice, self.to), undo)


def outcome_of(moves: Moves, where: str) -> Outcome:
    for path, reason in moves.left.items():
        warnings.warn(f"left {path} where it is: {reason}", BovwWarning, stacklevel=1)
    data = {
        "moved": [{"path": path, "to": place} for path, place in moves.moved.items()],
        "left": [{"path": path, "reason": reason} for path, reason in moves.left.items()],
    }
    return Outcome(data, [f"Moved {counted(len(moves.moved), 'file')} {where}"])
