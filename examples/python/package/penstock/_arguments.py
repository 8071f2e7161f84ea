"""Checks of a Loader's arguments, each with a message that names the argument."""

import enum
import logging
import numbers
import operator
import os
from collections.abc import Iterable, KeysView, Mapping, Set
from typing import Any, SupportsIndex, TypeVar

import numpy as np

log = logging.getLogger("penstock")

MOST = 2**63 - 1

Choice = TypeVar("Choice", bound=enum.Enum)


def number(name: str, value: SupportsIndex, least: int, most: int = MOST) -> int:
    if isinstance(value, bool) or not isinstance(value, SupportsIndex):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    whole = operator.index(value)
    if not least <= whole <= most:
        raise ValueError(f"{name} must be from {least} to {most}, not {whole}")
    return whole


def flag(name: str, value: object) -> bool:
    """Accepts only booleans, 0, 1 and None: any other value would silently pass for one."""
    if value is None or (isinstance(value, int | np.bool_ | np.integer) and value in (0, 1)):
        return bool(value)
    raise TypeError(f"{name} must be True or False, not {value!r}")


def choice(name: str, value: object, choices: type[Choice]) -> Choice:
    """The member with this name."""
    if not isinstance(value, str) or value not in choices.__members__:
        names = " or ".join(map(repr, choices.__members__))
        raise ValueError(f"{name} must be {names}, not {value!r}")
    return choices[value]


def real(name: str, value: object) -> float:
    if not isinstance(value, numbers.Real | np.bool_):
        raise TypeError(f"{name} must be a number, not {value!r}")
    return float(value)


def reals(name: str, values: Any) -> list[float]:
    """One number, or several, as a list of floats."""
    array = np.asarray(values)
    if array.dtype.kind not in "iuf" or array.ndim > 1:
        raise TypeError(f"{name} must be a number or a list of numbers, not {values!r}")
    return [float(value) for value in array.reshape(-1)]


def row_numbers(name: str, values: Any) -> list[int]:
    array = np.asarray(values)
    if array.ndim != 1 or (array.size and array.dtype.kind not in "iu"):
        raise TypeError(f"{name} must be a list or array of whole numbers")
    if array.size and array.min() < 0:
        raise ValueError(f"{name} must not be negative, as {array.min()} is")
    return [int(value) for value in array.tolist()]


def file_name(name: str, value: str | bytes | os.PathLike[str]) -> bytes:
    if not isinstance(value, str | bytes | os.PathLike):
        raise TypeError(f"{name} must be a string or a path, not {value!r}")
    encoded = os.fsencode(value)
    if b"\0" in encoded:
        raise ValueError(f"{name} has a null character")
    return encoded


def class_labels(classes: Iterable[str] | Mapping[str, int] | None) -> dict[bytes, int]:
    if classes is None:
        return {}
    # A set's order differs from process to process.
    if isinstance(classes, str | bytes | Set) and not isinstance(classes, KeysView):
        raise TypeError("classes must be a list of names, or a dict from names to labels")
    pairs = (
        list(classes.items())
        if isinstance(classes, Mapping)
        else [(name, label) for label, name in enumerate(classes)]
    )
    chosen = {file_name("a class", name): number("a label", label, -MOST) for name, label in pairs}
    if not chosen or len(chosen) != len(pairs) or b"" in chosen:
        raise ValueError("classes must name at least one class, and each only once")
    return chosen
