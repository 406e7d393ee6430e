"""The page of contact sheets for a collection's groups and near-duplicates."""

from pathlib import Path
from typing import Any

from bovw._core import progress
from bovw._runtime import parallel
from bovw.groups.organization import Organization
from bovw.io.pictures import embedded, thumbnail
from bovw.report.page import shortener, write_page

_SIDE, _THUMBNAILS, _SETS_SHOWN, _COPIES_SHOWN = 180, 2400, 300, 12


def write_organization_report(path: Path, found: Organization, n_jobs: int | None) -> None:
    share, copies = max(1, _THUMBNAILS // len(found.groups)), found.duplicate_of
    groups = [[p for p in members if p not in copies][:share] for members in found.groups]
    sets = [members[:_COPIES_SHOWN] for members in found.duplicates[:_SETS_SHOWN]]

    short = shortener(found.paths)

    def card(image: Path) -> dict[str, Any]:
        picture = thumbnail(image, _SIDE)
        return {
            "path": short(image),
            "source": embedded(picture.pixels),
            "size": picture.full_size,
        }

    shown = sorted({image for members in groups + sets for image in members})
    with progress.stage("Making contact sheets"):
        cards = dict(zip(shown, parallel.imap(card, shown, n_jobs), strict=True))
    write_page(path, "organization.html", found=found, groups=groups, sets=sets, cards=cards)
