"""Dates, times of day and durations, in their usual spellings."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np
lazy from dateutil import parser

from bovw._core.schema import Array

# English, German, Dutch, French, Spanish, Portuguese and Italian
_MONTH = (
    r"(?:jan|jän|ene|gen|f[eé][bv]|m[aä]r|mrz|mrt|a[pbv]r|ma[yig]|mei|ju[nl]|jui|giu|lug|aug|ago"
    r"|aoû|se[pt]|o[ckut]t|nov|d[eéi][cz])[a-zû]{0,7}\.?"
)
_CLOCK = (
    r"(?:\d+:\d\d(?::\d\d)?(?:[.,]\d+)?|\d\d?h\d\d|\d\d?(?:\.\d\d)?(?= ?(?:[ap]\.? ?m|uhr)))"
    r" ?(?:[ap]\.? ?m\.?|uhr|h)? ?(?:z|[a-z]{2,3}t|utc)? ?(?:[-+]\d\d:?\d\d)?"
)
_DAY = r"\d\d?(?:st|nd|rd|th|er|\.)?"
_YEAR = r"(?:19|20)\d\d"
_DATE = "|".join(
    (
        r"(?:\d{4}|\d\d?)(?P<mark>[-/]|\. ?)\d\d?(?P=mark)(?:\d{4}|\d\d?)\.?",
        rf"(?:(?:\d{{4}}|{_DAY})(?: of | de |[-/ ])?)?{_MONTH}(?: de |[-/, ']*)\d{{1,4}}"
        r"(?:st|nd|rd|th)?(?:[-/, ]+\d{2,4})?",
        rf"(?:\d{{4}}|{_DAY})(?: of | de |[-/ ])?{_MONTH}",
        rf"{_YEAR}(?:[-/m]\d\d?|[- /]?(?:q[1-4]|w\d\d?(?:-?\d)?)|\d{{4}}[t_ -]\d{{4,6}}z?)",
        rf"(?:\d\d?/|\d\d-|q[1-4][-/ ]?){_YEAR}|[0-3]\d\.[01]\d\.|[0-3]\d/[01]\d|[01]\d/[0-3]\d",
        r"(?:\d+[年년] ?)?\d\d?[月월](?: ?\d\d?[日일])?",
    )
)
_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}
_SPAN = r"(\d+(?:\.\d+)?) ?((?:week|day|hour|hr|minute|min|second|sec)s?|[wdhms])"
_DURATION = re.compile(rf"(?i)-?(?:p?t?{_SPAN}[, +]*)+(?:[\d:.]+)?")
_STOPWATCH = re.compile(r"(\d+):(\d\d)(?::(\d\d))?(\.\d+)?$")
_MOMENT = re.compile(
    rf"(?i)(?:[^\W\d]{{2,10}}\.?,? )??(?:(?:{_DATE})(?:(?:t|,? +|_|:)(?:at |um )?(?:{_CLOCK}"
    rf"(?: {_YEAR})?|\d\d[\d:.-]*z?))?|{_CLOCK})"
)
_NAMES_A_TIME = re.compile(
    r"(?i:date|datum|fecha|time|stamp|epoch|unix|created|updated|month|period|ymd|yyyy)"
    r"|(?i:(^|[^a-z])(day|ts|dt|at|on|when|dob)$)"
)
_EPOCH, _EXCEL_EPOCH = datetime(1970, 1, 1, tzinfo=UTC), 25_569
_LONGEST_CELL = 64


def is_moment(cell: str) -> bool:
    """Whether a cell is a date, a time of day, or both."""
    return len(cell) < _LONGEST_CELL and bool(_MOMENT.fullmatch(" ".join(cell.split())))


def is_duration(cell: str) -> bool:
    return len(cell) < _LONGEST_CELL and bool(_DURATION.fullmatch(cell.strip()))


def stamp_format(name: str, values: Array) -> str | None:
    """How a column of numbers spells moments, if it does. Some need its name to say so."""
    low, high, is_named = values.min(), values.max(), bool(_NAMES_A_TIME.search(name))
    if low >= 190_001 and not (values % 1).any():
        for form in ("%Y%m", "%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S")[0 if is_named else 1 :]:
            with suppress(ValueError):
                texts = [f"{value:.0f}" for value in values[:: len(values) // 200 + 1]]
                moments = [datetime.strptime(text, form) for text in texts]
                is_exact = [moment.strftime(form) for moment in moments] == texts
                if is_exact and 1900 <= min(moments).year <= max(moments).year < 2100:
                    return form
    earliest, latest = (3e8, 4e9) if is_named else (1.4e9, 1.9e9)
    if any(earliest < low / 1000**n and high / 1000**n < latest for n in range(4)):
        return "epoch"
    return "excel" if is_named and low > 15_000 and high < 60_000 else None


def day_order(cells: Sequence[str]) -> str | None:
    """Whether the day or the month comes first; None if that matters and no cell shows it."""
    found = list(filter(None, (re.match(r"\s*(\d\d?)([-/.])(\d\d?)\2", cell) for cell in cells)))
    if any(int(each[1]) > 12 or each[2] == "." for each in found):
        return "day first"
    return "month first" if not found or any(int(each[3]) > 12 for each in found) else None


def seconds(cell: str, form: str) -> float:
    """A duration, or the time since midnight or since 1970. Raises ValueError for other text."""
    if form == "excel":
        return (float(cell) - _EXCEL_EPOCH) * _SECONDS["d"]
    if form == "epoch":
        return min((float(cell) / 1000**n for n in range(4)), key=lambda value: abs(value - 2e9))
    if is_duration(cell) or _STOPWATCH.match(cell):
        total = sum(float(n) * _SECONDS[unit[0]] for n, unit in re.findall(_SPAN, cell.lower()))
        if watch := _STOPWATCH.search(cell):
            total += float(np.dot([float(n or 0) for n in watch.groups()], (3600, 60, 1, 1)))
        return total
    if "%" in form:
        moment = datetime.strptime(cell, form)
    else:
        is_day_first = form == "day first" and not cell[:4].isdecimal()
        moment = parser.parse(cell, default=_EPOCH, dayfirst=is_day_first, tzinfos=lambda _, s: s)
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH).total_seconds()


def spelled(value: float) -> str:
    """Seconds as a duration or, from ten years on, as a date."""
    span = timedelta(seconds=round(value))
    return str(span) if 0 <= span.days < 3650 else f"{_EPOCH + span:%Y-%m-%d %H:%M}"
