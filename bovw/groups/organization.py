"""A collection in order: its groups, and its sets of near-duplicates."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from bovw._core.display import html_table
from bovw._core.errors import require
from bovw._core.schema import Array
from bovw._runtime.lock import locked
from bovw.cluster.base import by_size
from bovw.cluster.points import group_sums
from bovw.duplicates.cache import opened_cache
from bovw.duplicates.finder import duplicates_in
from bovw.duplicates.survey import Survey, each_once
from bovw.features.learned import Learned
from bovw.groups.grouping import find_groups, global_descriptors
from bovw.io.folders import listed_in
from bovw.io.identity import full_name
from bovw.io.image_set import ImageSet
from bovw.io.images import PathLike
from bovw.io.inputs import files_in, sources_in
from bovw.io.output import FileKind, check_outputs, together
from bovw.io.pictures import Thumbnail
from bovw.io.provenance import Provenance, rows_of
from bovw.io.sorted_folders import fill_folders
from bovw.io.tables import write_rows

PHOTOS_FILE = FileKind("table of photos", rb"path,group,duplicate_of\r")
_PHOTOS_SHOWN = 5


@dataclass(frozen=True, eq=False, repr=False)
class Organization:
    """Photos in groups, and their near-duplicates.

    Attributes:
        paths: The photos.
        labels: The group of each. The largest is 0.
        groups: The photos of each group, the most typical first.
        duplicates: The sets of near-duplicates, each with its best copy first.
    """

    paths: list[Path]
    labels: Array
    groups: list[list[Path]]
    duplicates: list[list[Path]]

    @property
    def duplicate_of(self) -> dict[Path, Path]:
        """The best copy of each photo that has a better one."""
        return {path: best for best, *others in self.duplicates for path in others}

    def __repr__(self) -> str:
        sizes = f"{len(self.paths):,} photos in {len(self.groups):,} groups"
        return f"Organization({sizes}, {len(self.duplicate_of):,} near-duplicates)"

    def _repr_html_(self) -> str:
        def table(noun: str, sets: list[list[Path]]) -> str:
            rows = (
                (number, len(paths), *map(Thumbnail, paths[:_PHOTOS_SHOWN]))
                for number, paths in enumerate(sets)
            )
            return html_table((noun, "photos"), rows) if sets else ""

        return table("group", self.groups) + table("near-duplicates", self.duplicates)


def organize(
    images: Any,
    output: PathLike | None = None,
    *,
    n_groups: int | Literal["auto"] = "auto",
    links: bool = False,
    copies: bool = False,
    network: Learned | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
) -> Organization:
    """Group photos by content and find their near-duplicates, as ``bovw organize`` does.

    Args:
        images: A folder, a file, or a list of them.
        output: A folder to write ``photos.csv`` to.
        n_groups: The number of groups, or ``auto``.
        links: Also fill ``groups/`` in the output with a folder of links for each group.
        copies: The same, with copies.
        network: A pretrained network, to group by subject and not by look.
        random_state: The random seed.
        n_jobs: Threads to use; all cores by default.
    """
    require(not (links and copies), "ask for links or for copies, not both")
    require(output or not (links or copies), "links and copies need an output folder")
    is_count = isinstance(n_groups, int | np.integer) and n_groups >= 1
    require(is_count or n_groups == "auto", f"n_groups must be 'auto' or 1 or more, not {n_groups}")
    count, photos = int(n_groups) if is_count else None, files_in(sources_in(images))
    photos = photos.of_items(each_once(photos.items))
    if output is None:
        return _organized(photos, count, network, random_state, n_jobs)

    table, folders = Path(output, "photos.csv"), Path(output, "groups")
    check_outputs((table, PHOTOS_FILE))
    with locked(Path(output), is_folder=True), together():
        provenance = Provenance(table, photos.items, (row[0] for row in rows_of(table)))
        _require_lasting(photos, folders)
        found = _organized(photos, count, network, random_state, n_jobs)
        provenance.save()
        best, labels = found.duplicate_of, found.labels.tolist()
        rows = ((str(p), n, str(best.get(p, ""))) for p, n in zip(found.paths, labels, strict=True))
        write_rows(table, PHOTOS_FILE, ("path", "group", "duplicate_of"), rows)
        digits = len(str(len(found.groups) - 1))
        names = [f"{label:0{digits}}" for label in labels] if links or copies else []
        placed = photos.of_items(found.paths[: len(names)], may_be_empty=True)
        fill_folders(folders, placed, names, as_copies=copies)
    return found


def _require_lasting(photos: ImageSet, folders: Path) -> None:
    """No photo may be a link or a copy that this very run would remove."""
    ours = {str(folders.resolve() / name) for name in listed_in(folders)}
    for path in photos.items if ours else ():
        require(full_name(path) not in ours, f"{path} is in the output; choose another -o")


def _organized(
    images: ImageSet, count: int | None, network: Learned | None, seed: int, n_jobs: int | None
) -> Organization:
    """Copies of a photo count once, and share its group."""
    with opened_cache(None) as cache:
        survey = Survey(images, cache, n_jobs)
        duplicate_of = duplicates_in(survey, candidates := survey.candidates()).duplicate_of
    paths = [images.items[position] for position in images.kept]
    number_of = {path: number for number, path in enumerate(paths)}
    best_copies = np.array([number_of[duplicate_of.get(path, path)] for path in paths])
    distinct, owners = np.unique(best_copies, return_inverse=True)
    readable = images.of_items([paths[image] for image in distinct])
    known = global_descriptors(readable, network, seed, n_jobs)
    vectors = np.zeros((len(distinct), known.shape[1]))  # a photo may have gone in the meantime
    vectors[readable.kept] = known
    owner_of = [owners[number_of[images.items[positions[0]]]] for positions in survey.files]
    pairs = [
        (owner_of[each.first], owner_of[each.second]) for each in candidates if each.is_verified
    ]
    found = find_groups(vectors, [(a, b) for a, b in pairs if a != b], count, seed, n_jobs)

    labels = by_size(found[owners])[0]
    typicality = np.einsum("ij,ij->i", vectors, group_sums(vectors, found, found.max() + 1)[found])
    is_copy = best_copies != np.arange(len(paths))
    groups: list[list[Path]] = [[] for _ in range(labels.max() + 1)]
    sets: dict[int, list[Path]] = {}
    for image in np.lexsort((is_copy, owners, -typicality[owners])).tolist():
        groups[labels[image]].append(paths[image])
        sets.setdefault(best_copies[image], []).append(paths[image])
    duplicates = [members for _, members in sorted(sets.items()) if len(members) > 1]
    return Organization(paths, labels, groups, duplicates)
