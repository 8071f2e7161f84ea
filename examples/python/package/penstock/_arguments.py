"""Checks of a Loader's arguments, each with a message that names the argument."""

import logging
import operator
import os
import sys
from collections.abc import Iterable, Mapping
from typing import SupportsIndex

from penstock import _core

log = logging.getLogger("penstock")

MOST = 2**63 - 1


def number(name: str, value: SupportsIndex, least: int, most: int = MOST) -> int:
    if not isinstance(value, SupportsIndex):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    whole = operator.index(value)
    if not least <= whole <= most:
        raise ValueError(f"{name} must be from {least} to {most}, not {whole}")
    return whole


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
    if isinstance(classes, str):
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


def _this_process() -> tuple[int, int]:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    if launched := _core.launched_shard():
        return launched
    log.warning('shard="auto" found no torchrun, mpirun or Slurm: taking every row')
    return 0, 1


def shard_text(shard: str | tuple[int, int] | None) -> str:
    match _this_process() if shard == "auto" else shard:
        case None:
            return "0/1"
        case str(text):
            return text
        case (rank, world):
            return f"{rank}/{world}"
    raise TypeError(f'shard must be None, "auto", "RANK/WORLD" or (rank, world), not {shard!r}')
