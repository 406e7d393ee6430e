"""The constructor is the schema: a dataclass's annotations say which settings are valid."""

import dataclasses
import inspect
import reprlib
from contextlib import suppress
from functools import cache
from types import GenericAlias
from typing import Annotated, Any, get_type_hints

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, ValidationError

type Array = NDArray[Any]

_SELDOM_MEANT = "RandomState", "ndarray", "FrozenEstimator"  # a complaint does not offer these


def _not_zero(n_jobs: int) -> int:
    if n_jobs == 0:
        raise ValueError("a number of threads other than 0")
    return n_jobs


type Count = Annotated[int, Field(ge=1)]
type Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
type NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
type SeedNumber = Annotated[int, Field(ge=0, lt=2**32)]
type Seed = SeedNumber | np.random.RandomState | None
type Jobs = Annotated[int, Field(le=1024), AfterValidator(_not_zero)] | None


def settings_of(owner: type) -> dict[str, Any]:
    """Each constructor argument of a class, with its annotation."""
    return {name: _annotations(owner).get(name, Any) for name in defaults_of(owner)}


def defaults_of(owner: type) -> dict[str, Any]:
    """Each constructor argument of a class, with its default or ``dataclasses.MISSING``."""
    if dataclasses.is_dataclass(owner):
        return {field.name: field.default for field in dataclasses.fields(owner) if field.init}
    return {
        name: dataclasses.MISSING if each.default is each.empty else each.default
        for name, each in inspect.signature(owner).parameters.items()
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    }


def complaint(owner: type, name: str, value: object) -> str | None:
    """What is wrong with ``value`` as the setting ``name`` of ``owner``, if anything."""
    try:
        _validator(owner, name).validate_python((_plain(value),))
    except ValidationError as error:
        problems = [p for p in error.errors() if p.get("ctx", {}).get("class") not in _SELDOM_MEANT]
        problems = problems or error.errors()
        wishes = dict.fromkeys(_wish(problem["msg"]) for problem in problems)
        return f"{name} should be {' or '.join(wishes)}, not {reprlib.repr(value)}"
    return None


def interpreted(owner: type, name: str, value: object) -> Any:
    """The valid setting that a typed ``value`` stands for, as 1e3, "yes" or "L2" do, if any."""
    for spelling in (value, value.lower() if isinstance(value, str) else value, [value]):
        with suppress(ValidationError):
            is_flag = isinstance(value, bool)  # which must not pass for the number 1
            return _validator(owner, name).validate_python((spelling,), strict=is_flag)[0]
    return value


def _wish(message: str) -> str:
    wish = message.removeprefix("Input should be ").removeprefix("Value error, ")
    wish = wish.replace("Tuple should have", "a list of").partition(" after validation")[0]
    return wish.replace("valid tuple", "list").replace("valid integer", "whole number")


def _plain(value: object) -> object:
    """Strict validation knows neither NumPy's scalars nor a list in place of a tuple."""
    if isinstance(value, list | tuple | range):
        return tuple(map(_plain, value))
    return value.item() if isinstance(value, np.generic) else value


@cache
def _annotations(owner: Any) -> dict[str, Any]:
    return get_type_hints(
        owner if hasattr(owner, "__dataclass_fields__") else owner.__init__, include_extras=True
    )


@cache
def _validator(owner: type, name: str) -> TypeAdapter[Any]:
    config = ConfigDict(strict=True, arbitrary_types_allowed=True)
    # Inside a tuple, because pydantic takes no configuration for a bare dataclass.
    wrapped: Any = GenericAlias(tuple, _annotations(owner).get(name, Any))
    return TypeAdapter(wrapped, config=config)
