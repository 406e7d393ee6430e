"""The cells of a workbook, as a CSV file of it would spell them."""

import io
import warnings
import zipfile
from pathlib import Path

lazy import python_calamine

from bovw._core.errors import BovwError, BovwWarning, require, suggest
from bovw.io.text import read_bytes

WORKBOOK_SUFFIXES = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"

_MAX_UNPACKED_BYTES = 1 << 30


def read_workbook(path: Path, max_bytes: int, sheet: str | None) -> list[list[str]]:
    """The rows of the named sheet, or else of the visible one that holds the most."""
    content = io.BytesIO(read_bytes(path, max_bytes))
    try:
        if zipfile.is_zipfile(content):
            size = sum(member.file_size for member in zipfile.ZipFile(content).infolist())
            require(size <= _MAX_UNPACKED_BYTES, "it unpacks to over 1 GB")
        content.seek(0)
        with python_calamine.load_workbook(content) as book:
            sheets = [
                book.get_sheet_by_name(each.name, load_merged_cells=False)
                for each in book.sheets_metadata
                if each.name.casefold() == str(sheet).casefold()
                or (sheet is None and each.visible == python_calamine.SheetVisibleEnum.Visible)
            ]
            require(sheets, f"it has no sheet '{sheet}'; {suggest(sheet, book.sheet_names)}")
            chosen = max(sheets, key=lambda each: each.height * each.width)
            rows = chosen.to_python(skip_empty_area=False)
    except BovwError as error:
        raise BovwError(f"cannot read {path}: {error}") from error
    except (python_calamine.CalamineError, zipfile.BadZipFile) as error:
        raise BovwError(f"cannot read {path}: {error}; save it again, or as CSV") from error
    if others := [each.name for each in sheets if each.height and each is not chosen]:
        message = f"{path}: read the largest sheet, '{chosen.name}', and not {', '.join(others)}"
        warnings.warn(message, BovwWarning, stacklevel=2)
    margin = chosen.start[1] if chosen.start else 0
    return [list(map(as_text, row[margin:])) for row in rows]


def as_text(value: object) -> str:
    """A typed cell as text. Workbooks and frames hold whole numbers as floats."""
    if isinstance(value, float):
        return str(value).removesuffix(".0") if value == value else ""
    return "" if value is None else str(value)
