"""The frames of videos, upright and by their own times, through OpenCV's FFmpeg."""

import os
import threading
from collections.abc import Iterator
from pathlib import Path

import cv2

from bovw._core import progress
from bovw._core.errors import UnreadableImageError
from bovw._core.schema import Array
from bovw.io.identity import frame_name, stamp

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".wmv"}
)
FRAME_RATE = 2.0

_ROUNDING, _NEAR_SECONDS = 0.0006, 3  # this far ahead, reading on is quicker than seeking
_SHORTEST_SHARE = 0.9  # of the stated length; sound may go on for longer than the picture
_this_thread = threading.local()


class Video:
    """A video that is open at some frame."""

    def __init__(self, path: str | Path) -> None:
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # we say what is wrong ourselves
        self.path, self.stamp, self.seconds = Path(path), stamp(path), -1.0
        # With its full name, a file cannot pass for an address.
        self._capture = cv2.VideoCapture(str(self.path.absolute()), cv2.CAP_FFMPEG)
        self._require(self._capture.isOpened(), "it is not a video, or it is damaged")

    def steps(self, frame_rate: float | None) -> Iterator[int]:
        """Go through it, and stop at up to ``frame_rate`` frames a second. Yields their numbers."""
        rate, total = (self._capture.get(p) for p in (cv2.CAP_PROP_FPS, cv2.CAP_PROP_FRAME_COUNT))
        count, due, latest = 0, 0, -1.0
        with progress.stage(
            f"Reading {self.path.name}", int(total) if total > 0 else None
        ) as advance:
            while self._advance():
                slot = int((self.seconds + _ROUNDING) * frame_rate) if frame_rate else count
                if slot >= due:
                    due = slot + 1
                    yield count
                count, latest = count + 1, max(latest, self.seconds)
                advance()
        self._require(count, "it has no frames")
        is_whole = max(count, latest * rate + 1) >= _SHORTEST_SHARE * total - 1
        self._require(is_whole, f"it is cut short, after {latest:.1f} s")

    def go_to(self, seconds: float) -> None:
        """Seeking goes by the mean frame rate, so it may land late, and then starts earlier."""
        lead = 0.3
        while not -_ROUNDING < seconds - self.seconds < _NEAR_SECONDS + lead or self.seconds < 0:
            start = max(seconds - lead, 0)
            self._capture.set(cv2.CAP_PROP_POS_MSEC, 1000 * start)
            if (self._advance() and self.seconds < seconds + _ROUNDING) or not start:
                break
            lead *= 4
        while self.seconds < seconds - _ROUNDING:
            self._require(self._advance(), f"it has no frame at {seconds} s")

    def pixels(self) -> Array:
        is_read, frame = self._capture.retrieve()
        self._require(is_read, f"its frame at {self.seconds:.1f} s is damaged")
        return cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)

    def _advance(self) -> bool:
        is_read = self._capture.grab()
        self.seconds = max(self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, 0) if is_read else -1.0
        return is_read

    def _require(self, condition: object, problem: str) -> None:
        if not condition:
            raise UnreadableImageError(f"cannot read {self.path}: {problem}")


def list_frames(path: Path, frame_rate: float | None) -> list[Path]:
    """The names of up to ``frame_rate`` frames a second."""
    video = Video(path)
    return list(dict.fromkeys(frame_name(path, video.seconds) for _ in video.steps(frame_rate)))


def frame_at(path: str, seconds: float) -> Array:
    """Each thread keeps its last video open, since frames are mostly read in order."""
    video = getattr(_this_thread, "video", None)
    if video is None or (video.path, video.stamp) != (Path(path), stamp(path)):
        video = _this_thread.video = Video(path)
    video.go_to(seconds)
    return video.pixels()
