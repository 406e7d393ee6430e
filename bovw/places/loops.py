"""The loops of a recorded route."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bovw._core.display import html_table
from bovw._core.errors import UnreadableImageError, require
from bovw._runtime import parallel
from bovw.io.folders import list_images
from bovw.io.identity import frame_name
from bovw.io.image_set import ImageSet
from bovw.io.inputs import in_natural_order, sources_in, videos_in
from bovw.io.pictures import Thumbnail
from bovw.io.video import Video
from bovw.places.detector import Closure, Glance, LoopDetector


@dataclass(frozen=True, repr=False)
class Loops:
    """The closures of a route. It can be iterated as the list of them.

    Attributes:
        frames: By its number, the name of each frame that was read.
        detector: As the route left it.
    """

    closures: list[Closure]
    frames: dict[int, Path]
    detector: LoopDetector

    def __len__(self) -> int:
        return len(self.closures)

    def __iter__(self) -> Iterator[Closure]:
        return iter(self.closures)

    def __repr__(self) -> str:
        return f"Loops({len(self):,} closures in {len(self.frames):,} frames)"

    def _repr_html_(self) -> str:
        rows = ((*each, *(Thumbnail(self.frames.get(n)) for n in each[:2])) for each in self)
        return html_table((*Closure._fields, "", ""), rows, repr(self))


def find_loops(
    frames: Any,
    detector: LoopDetector | None = None,
    *,
    frame_rate: float | None = None,
    n_jobs: int | None = None,
) -> Loops:
    """Find the frames that show a place seen before, as ``bovw loops`` does.

    Args:
        frames: A folder of frames, which are taken in natural order; a video; or a list of them.
        detector: One with other settings, or one that has seen the route so far. It goes on.
        frame_rate: Frames to take from each second of a video; all by default. The others still
            count in the numbering.
        n_jobs: Threads to use; all cores by default.
    """
    detector, sources = (detector or LoopDetector()).start(), sources_in(frames)
    found, files = Loops([], {}, detector), list[Path]()

    def take(glances: Iterator[tuple[int, Path, Glance]]) -> None:
        first = detector.n_frames_
        for number, name, glance in glances:
            detector.n_frames_, found.frames[first + number] = first + number, name
            found.closures.extend(filter(None, [detector.add_glance(glance)]))

    for source in map(Path, sources.items):
        videos = videos_in(source)
        files += [] if videos else in_natural_order(list_images(source))
        for video in videos:
            take(_of_images(sources.of_items(files, may_be_empty=True), detector, n_jobs))
            files.clear()
            try:
                take(_of_video(Video(video), frame_rate, detector, n_jobs))
            except UnreadableImageError as error:
                sources.pass_over(error)
    # A shell lists frame10 before frame2.
    is_one_folder = len({path.parent for path in files}) == 1
    files = in_natural_order(files) if is_one_folder else files
    take(_of_images(sources.of_items(files, may_be_empty=True), detector, n_jobs))
    require(found.frames, "none of the frames could be read")
    return found


def _of_images(
    images: ImageSet, detector: LoopDetector, n_jobs: int | None
) -> Iterator[tuple[int, Path, Glance]]:
    glances = images.map(lambda i: detector.glance(images.items[i]), "Following the route", n_jobs)
    return (
        (number, images.items[number], glance)
        for number, glance in (glances if len(images) else ())
    )


def _of_video(
    video: Video, frame_rate: float | None, detector: LoopDetector, n_jobs: int | None
) -> Iterator[tuple[int, Path, Glance]]:
    frames = (
        (n, frame_name(video.path, video.seconds), video.pixels()) for n in video.steps(frame_rate)
    )
    with parallel.serial_opencv(), parallel.serial_blas():
        yield from parallel.imap(lambda f: (f[0], f[1], detector.glance(f[2])), frames, n_jobs)
