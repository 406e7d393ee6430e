"""Choose the pairs of images for a 3-D reconstruction."""

from pathlib import Path

from bovw.app.base import LearningTask, LongTask, NetworkTask, Outcome, counted
from bovw.app.options import argument, option, required
lazy from bovw._core.schema import Count
lazy from bovw.places.pairs import choose_pairs
lazy from bovw.search.index import ImageIndex


class Pairs(NetworkTask, LearningTask, LongTask):
    """List the pairs of images to match, for COLMAP and hloc."""

    images: Path = argument("IMAGES", "The folder of images.")
    output: Path = required("-o --output FILE", "The list to write.")
    top: Count = option("--top N", "How many partners each image chooses.", 20)

    def run(self) -> Outcome:
        index = ImageIndex(network=self.network, random_state=self.seed, n_jobs=self.jobs)
        pairs = choose_pairs(self.image_set([self.images]), self.output, self.top, index)
        text = [f"Wrote {counted(len(pairs), 'pair')} to {self.output}"]
        return Outcome({"n_pairs": len(pairs), "pairs": self.output}, text)
