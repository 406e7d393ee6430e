"""Take a vocabulary to or from another tool."""

from pathlib import Path

from bovw._core.errors import require
from bovw.app.base import Outcome, Task, counted
from bovw.app.options import argument, option, required
lazy from bovw.io.output import together
lazy from bovw.io.provenance import Provenance
lazy from bovw.persistence import store
lazy from bovw.vocabulary.exchange import format_for
lazy from bovw.vocabulary.vocabulary import Vocabulary, vocabulary_in


class Convert(Task):
    """Convert a vocabulary to or from the files of ORB-SLAM, DBoW2, DBoW3 and OpenCV."""

    unused = "jobs", "strict"

    source: Path = argument("SOURCE", "A model of ours, or another tool's vocabulary.")
    output: Path = required("-o --output TARGET", "The file to write; `.gz` packs it.")
    format: str | None = option(
        "--format NAME",
        "orb-slam, dbow2, dbow3, opencv or bovw. By default `.txt` is orb-slam, "
        "`.yml` dbow2, `.xml` opencv, and any other bovw.",
    )

    def run(self) -> Outcome:
        is_source = (
            self.output.exists() and self.source.exists() and self.output.samefile(self.source)
        )
        require(not is_source, f"{self.output} is the source; choose another -o")
        is_ours = self.source.is_file() and store.MODEL_FILE.describes(self.source)
        words = vocabulary_in(store.load(self.source)) if is_ours else Vocabulary.read(self.source)
        name = (self.format or format_for(self.output) or "bovw").lower()
        with together():
            Provenance(self.output, [self.source]).save()
            if name == "bovw":
                store.save(words, self.output)
            else:
                words.export(self.output, name)
        text = [f"Wrote {counted(words.n_words_, 'word')} to {self.output}, for {name}."]
        return Outcome({"output": self.output, "format": name, "words": words.n_words_}, text)
