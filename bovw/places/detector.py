"""Loop closure: knowing, a frame at a time, when a route comes back to a place."""

import math
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from pydantic import Field
from sklearn.utils import Tags

from bovw._core.errors import require
from bovw._core.estimator import Estimator, estimator, is_fitted, keyword, learned
from bovw._core.registry import register
from bovw._core.schema import Array, Count
from bovw._runtime import parallel
from bovw.encode.sketch import CODE_LENGTH, code_of, similarities
from bovw.encode.vectorizer import ImageVectorizer, vectorizer_in
from bovw.encode.vlad import VLAD
from bovw.features.learned import Learned
from bovw.features.sift import SIFT
from bovw.io.images import load_picture
from bovw.places import appearance
from bovw.places.epipolar import Agreement, Landmarks, agreement, matched
from bovw.vocabulary.vocabulary import Vocabulary

_SIDE, _SIFT, _SHORT_DESCRIPTOR = 480, SIFT(500, 0.004), 32
_FIXED = 0.004  # of the longer side: a point that moves less is part of the camera
_LEAST_MOVE, _SAME_LOOK, _SURE_INLIERS = 0.025, 0.85, 25
_LEAST_SIMILARITY, _SIGMAS, _UNIT, _MOST_FOR_A_FRAME, _LEAST_FOR_A_FRAME = 0.13, 2.3, 0.1, 1.0, -1.5
_FASTEST, _LONGEST_TRAIL, _MEMORY = 3, 4.0, 0.85
_NEAR_ZOOM, _MOST_ZOOM, _CHANGE_OF_PACE = 0.15, 0.4, 0.4
_CHANCE_INLIERS, _TELLING_INLIERS, _EVEN_EVIDENCE = 12, 18, 1.4


class Closure(NamedTuple):
    """A frame that shows a place seen before. Frames count from 0.

    Attributes:
        match: The earlier frame.
        probability: How sure the detector is, from 0.5 up. It is a guide, and not calibrated.
        inliers: The points that agree on one rigid scene. Bare frames may have none.
    """

    frame: int
    match: int
    probability: float
    inliers: int


class Glance(NamedTuple):
    """All that a detector needs of a frame."""

    code: Array
    landmarks: Landmarks


@register("loop_detector")
@estimator
class LoopDetector(Estimator):
    """Takes the frames of a route one at a time, and says when a place is seen again.

    Args:
        vocabulary: A fitted ``Vocabulary``, or a model that has one, whose words also count in
            finding likely places. None is needed.
        network: A ``Learned`` extractor whose patches count too, so that light matters less.
        recent: How many of the latest keyframes are left out. A frame becomes a keyframe once the
            camera has moved, so standing still does not use these up.
        threshold: The least probability of a closure. A false one ruins a map, so it is high.

    Attributes:
        n_frames_: How many frames were added.
        keyframes_: The numbers of those that are remembered.
    """

    vocabulary: Vocabulary | ImageVectorizer | None = None
    network: Learned | None = keyword(None)
    recent: Count = keyword(20)
    threshold: Annotated[float, Field(ge=0.5, lt=1)] = keyword(0.9)

    encoder_: VLAD = learned()
    network_: Learned | None = learned()
    shortener_: Vocabulary = learned()
    n_frames_: int = learned()
    keyframes_: Array = learned()
    codes_: Array = learned()
    code_sum_: Array = learned()
    trail_: Array = learned()  # for each keyframe, the evidence that the camera was just there
    ends_: Array = learned()  # of each keyframe's landmarks
    descriptors_: Array = learned()
    keypoints_: Array = learned()
    latest_: tuple[Array, Array] = learned()  # the last keyframe's landmarks, fixed ones too

    shared = ("vocabulary",)

    def add(self, frame: Any) -> Closure | None:
        """Take the next frame: an image in any form. Returns its closure, if it has one."""
        return self.add_glance(self.start().glance(frame))

    def start(self) -> Self:
        """Get ready for the first frame, unless there has been one."""
        if is_fitted(self):
            return self
        self.check_settings()
        self.network_ = self.network and self.network.pinned()
        pictures = appearance.dead_leaves(6)
        self.encoder_ = appearance.generic_encoder(pictures)
        shortener = Vocabulary(1, pca=_SHORT_DESCRIPTOR, idf=False, random_state=0, n_jobs=1)
        self.shortener_ = shortener.fit(list(map(_SIFT.extract, pictures)))
        self.n_frames_ = 0
        self.keyframes_ = np.empty(0, np.int64)
        self.ends_ = np.zeros(1, np.int64)
        self.codes_, self.code_sum_ = np.empty((0, CODE_LENGTH), np.int8), np.zeros(CODE_LENGTH)
        self.descriptors_ = np.empty((0, _SHORT_DESCRIPTOR), np.uint8)
        self.keypoints_, self.trail_ = np.empty((0, 4), np.float16), np.empty(0, np.float32)
        self.latest_ = self.descriptors_, self.keypoints_
        return self

    def glance(self, frame: Any) -> Glance:
        """Describe a frame. This changes nothing, so several threads can work ahead."""
        picture = load_picture(frame, None if self.vocabulary else 2 * _SIDE)
        features = _SIFT.extract(
            grey := appearance.resized(picture.grey, min(_SIDE, max(picture.grey.shape)))
        )
        vector = self.encoder_.encode(appearance.dense_features(grey))
        if self.vocabulary is not None:
            words = self._derived("words", self.vocabulary, lambda: vectorizer_in(self.vocabulary))
            vector = np.append(vector, words.vector_of(picture.rgb))
        if self.network_:
            patches = self.network_.extract(load_picture(picture.pixels, _SIDE).pixels)
            vector = np.append(vector, appearance.learned_layout(patches))
        keypoints = np.asarray(features.keypoints) / ([max(grey.shape)] * 3 + [1])
        landmarks = Landmarks(self.shortener_.points(features), keypoints.astype(np.float16))
        return Glance(code_of(vector), landmarks)

    def add_glance(self, glance: Glance) -> Closure | None:
        """`add`, for a frame that `glance` has described."""
        with parallel.serial_opencv():
            moving, has_moved = self._compared_with_latest(glance)
            trail, closure = self._closure(glance.code, moving)
        if has_moved:
            self._remember(glance, moving, trail)
        self.n_frames_ += 1
        return closure

    def similarities(self, count: int) -> Array:
        """The likeness, from −1 to 1, of up to ``count`` evenly spread keyframes to each other."""
        codes = np.ascontiguousarray(self.codes_[:: len(self.codes_) // count + 1])
        mean = self.code_sum_ / max(len(self.codes_), 1)
        return np.array([similarities(codes, code, mean) for code in codes])

    def check_learned(self) -> None:
        count, total = len(self.keyframes_), len(self.descriptors_)
        arrays = self.codes_, self.code_sum_, self.trail_, self.ends_, self.keypoints_
        shapes = (count, CODE_LENGTH), (CODE_LENGTH,), (count,), (count + 1,), (total, 4)
        is_sound = tuple(each.shape for each in arrays) == shapes and self.codes_.dtype == np.int8
        require(is_sound and len({len(each) for each in self.latest_}) == 1, "its frames disagree")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    def _compared_with_latest(self, glance: Glance) -> tuple[Landmarks, bool]:
        """The landmarks that are not fixed in the picture, and whether the camera has moved."""
        here, latest = glance.landmarks, Landmarks(*self.latest_)
        if not len(self.codes_):
            return here, True
        ours, theirs = matched(here, latest)
        moves = np.linalg.norm(
            here.keypoints[ours, :2] - latest.keypoints[theirs, :2].astype(float), axis=1
        )
        look = similarities(self.codes_[-1:], glance.code, np.zeros(CODE_LENGTH))[0]
        is_near = np.count_nonzero(moves < _LEAST_MOVE) > max(
            _SURE_INLIERS, 0.4 * len(here.keypoints)
        )
        if is_near or look > _SAME_LOOK or not glance.code.any():
            return here, False
        return Landmarks(*(np.delete(each, ours[moves < _FIXED], axis=0) for each in here)), True

    def _closure(self, code: Array, here: Landmarks) -> tuple[Array, Closure | None]:
        """Evidence gathers along any line of keyframes that the latest frames have resembled."""
        trail, count = np.zeros(len(self.codes_), np.float32), len(self.codes_) - self.recent
        if count <= 0:
            return trail, None
        alike = similarities(self.codes_[:count], code, self.code_sum_ / len(self.codes_))
        usual = 1.48 * np.median(np.abs(alike[:: count // 2000 + 1]))
        gains = (alike - max(_LEAST_SIMILARITY, _SIGMAS * usual)) / _UNIT
        earlier = (self.trail_[:count] - np.float32(_CHANGE_OF_PACE)).clip(0)
        for step in range(1, _FASTEST + 1):
            np.maximum(
                earlier[step:],
                self.trail_[: max(count - step, 0)] - _CHANGE_OF_PACE * (step - 1),
                out=earlier[step:],
            )
        evidence = _MEMORY * earlier + gains.clip(_LEAST_FOR_A_FRAME, _MOST_FOR_A_FRAME)
        trail[:count] = evidence.clip(0, _LONGEST_TRAIL)
        best = int((evidence + 0.1 * gains * (earlier > 0)).argmax())
        if not (earlier[best] > 0 and evidence[best] > 0):
            return trail, None

        best, seen = self._nearest_view(best, here, count)
        odds = 2 * (evidence[best] - _EVEN_EVIDENCE) + 3 * math.log(
            max(seen.inliers / _CHANCE_INLIERS, 1)
        )
        is_far = abs(seen.zoom) > _MOST_ZOOM and seen.inliers >= _CHANCE_INLIERS
        if is_far or (gains[best] < 0 and seen.inliers < _TELLING_INLIERS):
            return trail, None
        probability = 1 / (1 + math.exp(-odds))
        found = Closure(self.n_frames_, int(self.keyframes_[best]), probability, seen.inliers)
        return trail, found if probability >= self.threshold else None

    def _nearest_view(self, keyframe: int, here: Landmarks, count: int) -> tuple[int, Agreement]:
        """A place is seen from before it too. The nearest view shows things at the same size."""

        def seen_from(number: int) -> Agreement:
            part = slice(*self.ends_[number : number + 2])
            return agreement(here, Landmarks(self.descriptors_[part], self.keypoints_[part]))

        seen = seen_from(keyframe)
        for step in (-1, 1):
            while abs(seen.zoom) > _NEAR_ZOOM and 0 <= keyframe + step < count:
                other = seen_from(keyframe + step)
                if other.inliers < 0.8 * seen.inliers or abs(other.zoom) >= abs(seen.zoom):
                    break
                keyframe, seen = keyframe + step, other
        return keyframe, seen

    def _remember(self, glance: Glance, moving: Landmarks, trail: Array) -> None:
        self.latest_, self.code_sum_ = glance.landmarks, self.code_sum_ + glance.code
        self.trail_ = np.append(trail, np.float32(0))
        self.keyframes_ = _extended(self.keyframes_, np.array([self.n_frames_]))
        self.codes_ = _extended(self.codes_, glance.code[None])
        self.descriptors_ = _extended(self.descriptors_, moving.descriptors)
        self.keypoints_ = _extended(self.keypoints_, moving.keypoints)
        self.ends_ = _extended(self.ends_, np.array([len(self.descriptors_)]))


def _extended(rows: Array, more: Array) -> Array:
    """Rows with more after them. They are the start of a larger array, so few calls copy them."""
    room, count = rows.base, len(rows) + len(more)
    if not (isinstance(room, _Room) and room.n_used == len(rows) and len(room) >= count):
        room = _Room((count + count // 2, *rows.shape[1:]), rows.dtype)
        room[: len(rows)] = rows
    room[len(rows) : count], room.n_used = more, count
    return np.ndarray((count, *rows.shape[1:]), rows.dtype, room)


class _Room(np.ndarray):
    n_used = 0
