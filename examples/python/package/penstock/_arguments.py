"""Checks of a Loader's arguments, each with a message that names the argument."""

import logging
import operator
import os
from collections.abc import Iterable, KeysView, Mapping, Set
from typing import SupportsIndex

import numpy as np

log = logging.getLogger("penstock")

MOST = 2**63 - 1


def number(name: str, value: SupportsIndex, least: int, most: int = MOST) -> int:
    if isinstance(value, bool) or not isinstance(value, SupportsIndex):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    whole = operator.index(value)
    if not least <= whole <= most:
        raise ValueError(f"{name} must be from {least} to {most}, not {whole}")
    return whole


def flag(name: str, value: object) -> bool:
    """Any other value is true as well, and what it was meant to say would be ignored."""
    if value is None or (isinstance(value, int | np.bool_ | np.integer) and value in (0, 1)):
        return bool(value)
    raise TypeError(f"{name} must be True or False, not {value!r}")


def choice(name: str, value: str, *choices: str) -> int:
    """Its index, which is its value in the C++ enum."""
    if value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")
    return choices.index(value)


def file_name(name: str, value: str | bytes | os.PathLike[str]) -> bytes:
    if not isinstance(value, str | bytes | os.PathLike):
        raise TypeError(f"{name} must be a string or a path, not {value!r}")
    encoded = os.fsencode(value)
    if b"\0" in encoded:
        raise ValueError(f"{name} has a null character")
    return encoded


def labels(classes: Iterable[str] | Mapping[str, int] | None) -> dict[bytes, int]:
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
