"""Undo a move."""

from pathlib import Path

from bovw.app.base import Outcome, Task
from bovw.app.move import outcome_of
from bovw.app.options import argument
lazy from bovw.duplicates.moving import restore_copies


class Restore(Task):
    """Put back the files that `move` set aside. Nothing is overwritten."""

    unused = "jobs", "strict"

    folder: Path = argument("FOLDER", "The folder that they were moved to.")

    def run(self) -> Outcome:
        return outcome_of(restore_copies(self.folder), "back.")
