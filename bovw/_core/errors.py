"""What goes wrong through no fault of the code. Each message is one line: cause, then remedy."""

import difflib
from collections.abc import Iterable


class BovwError(ValueError):
    """A file, setting or array that cannot be used."""


class UnreadableImageError(BovwError):
    """A file that does not decode to a picture."""


class ResourceError(BovwError):
    """The disk or the cluster failed. Once that is mended, the same command resumes."""


class BovwWarning(UserWarning):
    """The work went on, but the user should know."""


def suggest(wrong: object, valid: Iterable[str]) -> str:
    """Name the valid word nearest to a wrong one, or all of them when none is near."""
    names = sorted(valid)
    nearest = difflib.get_close_matches(str(wrong).lower(), names, n=1)
    return f"did you mean '{nearest[0]}'?" if nearest else f"choose from {', '.join(names)}"


def require(condition: object, problem: str) -> None:
    """Raise :class:`BovwError` with ``problem`` unless ``condition`` holds."""
    if not condition:
        raise BovwError(problem)
