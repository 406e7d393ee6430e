"""The base of every estimator: scikit-learn's contract, with checked settings and nested parts."""

import copy
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np
from pydantic_core import core_schema
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_random_state

from bovw._core.errors import BovwError
from bovw._core.schema import Seed, complaint, settings_of

_INHERITED_SETTINGS = ("random_state", "n_jobs")


def keyword(default: Any) -> Any:
    """Declare a setting that is only ever given by name, and so comes last."""
    return field(default=default, kw_only=True)


def learned() -> Any:
    """Declare an attribute that ``fit`` sets and that a model file stores."""
    return field(init=False)


@dataclass_transform(eq_default=False)
def estimator[Class: type](cls: Class) -> Class:
    """Write the constructor from the annotations, leaving ``repr`` to scikit-learn."""
    dataclass(eq=False, repr=False)(cls)
    return cls


class Estimator(BaseEstimator):
    """A scikit-learn estimator whose annotations are its schema."""

    # Learned arrays that stay in their file until they are read. Their owner checks them then.
    mapped: ClassVar[tuple[str, ...]] = ()
    shared: ClassVar[tuple[str, ...]] = ()  # settings that are fitted already, and never cloned
    holds_paths: ClassVar[bool] = False  # and so has to know when its file has moved

    def check_settings(self) -> None:
        """Raise :class:`BovwError` for the first setting that is out of range."""
        for name in settings_of(type(self)):
            if problem := complaint(type(self), name, getattr(self, name)):
                raise BovwError(f"{type(self).__name__}: {problem}")

    def check_learned(self) -> None:
        """Raise :class:`BovwError` if learned attributes, as read from a file, disagree."""

    def moved(self, before: str, now: str) -> None:
        """Follow, with any paths that were learned, a file that has gone to another folder."""

    def leave_file(self) -> None:
        """Copy the mapped arrays out of a file that is about to be lost."""

    def default_parts(self) -> dict[str, Any]:
        """The estimator that stands in for each part left as None."""
        return {}

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        """scikit-learn would inspect the constructor at every use."""
        return super()._get_param_names()

    def set_params(self, **params: Any) -> Self:
        """Set parameters, including ``part__name`` for a part that was left to its default."""
        for name, default in self.default_parts().items():
            is_addressed = any(key.startswith(f"{name}__") for key in params)
            if is_addressed and params.get(name, getattr(self, name)) is None:
                params[name] = default
        return super().set_params(**params)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        """As another's setting, an estimator need only be of the right class."""
        return core_schema.is_instance_schema(cls)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "_cache"}

    def __sklearn_clone__(self) -> Self:
        """A clone whose parts are copied as ``fit`` would copy them."""
        parts = {name: _copied(getattr(self, name)) for name in self.default_parts()}
        parts |= {name: getattr(self, name) for name in self.shared}
        bare = copy.copy(self).set_params(**dict.fromkeys(parts))
        return BaseEstimator.__sklearn_clone__(bare).set_params(**parts)

    def _derived(self, name: str, source: object, make: Callable[[], Any]) -> Any:
        """Something worked out from ``source``, made once for as long as that stays the same."""
        made = self.__dict__.setdefault("_cache", {})
        if made.get(name, (None,))[0] is not source:
            with made.setdefault("lock", threading.RLock()):  # or each thread would make its own
                if made.get(name, (None,))[0] is not source:
                    made[name] = source, make()
        return made[name][1]

    def _new_part(self, name: str) -> Any:
        """An unfitted copy of a part, under this estimator's seed and thread count."""
        given = getattr(self, name)
        part = self.default_parts()[name] if given is None else _copied(given)
        for each in as_tuple(part):
            for key in each.get_params() if isinstance(each, BaseEstimator) else ():
                setting = key.rpartition("__")[2]
                is_ours = "vocabulary__" not in key  # a given one belongs to its owner
                if (
                    setting in _INHERITED_SETTINGS
                    and is_ours
                    and getattr(self, setting, None) is not None
                ):
                    each.set_params(**{key: getattr(self, setting)})
        return part


def is_fitted(model: object) -> bool:
    return any(name.endswith("_") for name in vars(model))


def as_tuple(parts: Any) -> tuple[Any, ...]:
    """A setting that is one part or a list of them, as a tuple."""
    return tuple(parts) if isinstance(parts, list | tuple) else (parts,)


def _copied(part: Any) -> Any:
    """An estimator's clone. A user's plain object may hold what cannot be copied, and is shared."""
    if isinstance(part, list | tuple):
        return type(part)(map(_copied, part))
    return clone(part) if hasattr(part, "get_params") else part


def generator(random_state: Seed) -> np.random.Generator:
    """Random numbers under scikit-learn's convention, in which None is NumPy's global state."""
    if isinstance(random_state, np.random.RandomState | None):
        return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
    return np.random.default_rng(random_state)
