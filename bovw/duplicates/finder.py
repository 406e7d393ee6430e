"""Finding the copies among some files."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from typing import Any

from bovw._core.errors import require
from bovw._runtime.lock import locked
from bovw.duplicates.cache import opened_cache
from bovw.duplicates.candidates import Candidate
from bovw.duplicates.choice import CHOICE_FILE, write_choice
from bovw.duplicates.comparison import Verdict
from bovw.duplicates.results import Duplicates, DuplicateSet, File, Match
from bovw.duplicates.sets import as_seen_by, form_sets
from bovw.duplicates.survey import Survey, each_once, identity_of
from bovw.io.folders import list_images
from bovw.io.image_set import ImageSet
from bovw.io.images import PathLike
from bovw.io.inputs import files_in, sources_in
from bovw.io.output import check_outputs, together
from bovw.io.provenance import Provenance

RESULT_NAME = "duplicates.json"

_EQUAL = "it is as good, and older"


def find_duplicates(
    images: Any, output: PathLike | None = None, *, against: Any = None, n_jobs: int | None = None
) -> Duplicates:
    """Find the files that are copies of one exposure, as ``bovw duplicates`` does.

    Args:
        images: A folder, a file, or a list of them.
        output: A folder for ``duplicates.json``, which `move_copies` takes, and for a cache, so
            that a later run reads only new and changed files.
        against: Find only the copies of these files, which are all kept.
        n_jobs: Threads to use; all cores by default.
    """
    given = files_in(sources_in(images))
    kept = each_once(list_images(sources_in(against).items)) if against is not None else []
    taken = set(map(identity_of, kept))
    asked = [path for path in each_once(given.items) if identity_of(path) not in taken]
    require(asked, "all the images are among those to check against; give two separate folders")
    files, folder = given.of_items(kept + asked), None if output is None else Path(output)
    with ExitStack() as stack:
        if folder:
            check_outputs((folder / RESULT_NAME, CHOICE_FILE))
            stack.enter_context(locked(folder, is_folder=True))
        cache = stack.enter_context(opened_cache(folder))
        survey = Survey(files, cache, n_jobs)
        marks = {
            files.items[p]: mark
            for ps, mark in zip(survey.files, survey.fingerprints, strict=True)
            for p in ps
        }
        provenance = folder and Provenance(folder / RESULT_NAME, marks, known=marks)
        found = _against(survey, len(kept)) if kept else duplicates_in(survey, survey.candidates())
        cache.forget_unused()
        if folder and provenance:
            with together():
                provenance.save()
                write_choice(folder / RESULT_NAME, found)
    return found


def pairs_of_copies(images: ImageSet, n_jobs: int | None) -> list[tuple[int, int]]:
    """The positions of pairs of files that are one exposure, whichever is the better."""
    with opened_cache(None) as cache:
        survey = Survey(images, cache, n_jobs)
        verdicts = survey.verdicts(survey.candidates())
    pairs = [(files[0], other) for files in survey.files for other in files[1:]]
    for (first, second), verdict in verdicts.items():
        if verdict and verdict.is_copy:
            pairs += product(survey.files[first], survey.files[second])
    return pairs


def duplicates_in(survey: Survey, candidates: list[Candidate]) -> Duplicates:
    verdicts = survey.verdicts(candidates)
    copies_of, sets = form_sets(survey, candidates, verdicts), []
    spare = {copy for copies in copies_of.values() for copy in copies}
    for picture in (each for each in range(len(survey.files)) if each not in spare):
        if not (copies := copies_of.get(picture, {})) and len(survey.files[picture]) == 1:
            continue
        kept, *same = _files(survey, picture)
        matches = [Match(file, "identical", _EQUAL, True) for file in same]
        matches += [
            _match(file, each) for copy, each in copies.items() for file in _files(survey, copy)
        ]
        sets.append(DuplicateSet(kept, matches))
    similar = [
        (
            next(_files(survey, first)),
            _match(next(_files(survey, second)), each._replace(keeper=None)),
        )
        for (first, second), each in verdicts.items()
        if each and spare.isdisjoint((first, second))
    ]
    return _sorted(sets, similar, survey)


def _against(survey: Survey, n_kept: int) -> Duplicates:
    """The first ``n_kept`` files stay. Each other one goes with the best of them that it copies."""
    own = {
        n: [*_files(survey, n, range(n_kept, len(survey.images)))] for n in range(len(survey.files))
    }
    is_held = [min(positions) < n_kept for positions in survey.files]
    asked = [picture for picture, held in enumerate(is_held) if not held]
    candidates = [
        each for each in survey.candidates(asked) if is_held[each.first] != is_held[each.second]
    ]
    best: dict[int, tuple[int, Verdict]] = {
        picture: (picture, Verdict(True, "identical", 0))
        for picture, held in enumerate(is_held)
        if held
    }
    similar = []
    for pair, verdict in survey.verdicts(candidates).items():
        held, picture = pair if is_held[pair[0]] else pair[::-1]
        if verdict and (verdict := as_seen_by(held, picture, verdict)).is_copy:
            verdict = (
                verdict if verdict.reason or verdict.keeper is None else verdict._replace(keeper=0)
            )
            if picture not in best or verdict.keeper == 0 != best[picture][1].keeper:
                best[picture] = held, verdict
        elif verdict:
            similar.append(
                (next(_files(survey, held, range(n_kept))), _match(own[picture][0], verdict))
            )
    sets: dict[int, DuplicateSet] = {}
    for picture, (held, verdict) in best.items():
        for file in own[picture]:
            kept = next(_files(survey, held, range(n_kept)))
            verdict = verdict._replace(reason=verdict.reason or "it is as good")
            sets.setdefault(held, DuplicateSet(kept, [])).copies.append(_match(file, verdict))
    return _sorted([*sets.values()], similar, survey)


def _files(survey: Survey, picture: int, among: range | None = None) -> Iterator[File]:
    for position in survey.files[picture]:
        if among is None or position in among:
            path, (n_bytes, modified) = survey.images.items[position], survey.statuses[position]
            yield File(path, survey.sizes[picture], n_bytes, modified, survey.fingerprints[picture])


def _match(file: File, verdict: Verdict) -> Match:
    if verdict.keeper == 0:
        return Match(file, verdict.relation, verdict.reason or _EQUAL, True, verdict.boxes)
    note = ": each has what the other lacks" if verdict.is_copy and verdict.keeper is None else ""
    return Match(file, verdict.relation + note, boxes=verdict.boxes)


def _sorted(
    sets: list[DuplicateSet], similar: list[tuple[File, Match]], survey: Survey
) -> Duplicates:
    sets.sort(key=lambda each: (-each.spare_bytes, each.keep))
    return Duplicates(sets, similar, sum(map(len, survey.files)))
