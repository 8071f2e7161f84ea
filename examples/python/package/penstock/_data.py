"""Which kind of data a Loader was given."""

import os
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol, SupportsIndex, overload

import numpy as np

from penstock import _core
from penstock._arguments import file_name

Path = str | os.PathLike[str]


class Dataset(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Any: ...


_locks: "weakref.WeakValueDictionary[tuple[int, int], threading.Lock]" = (
    weakref.WeakValueDictionary()
)


def _ids_within(data: object) -> set[int]:
    """The id() of a data set, and of those it wraps as PyTorch's Subset and ConcatDataset do."""
    found, to_do = set(), [data]
    while to_do:
        one = to_do.pop()
        if id(one) in found or isinstance(one, str) or not hasattr(type(one), "__getitem__"):
            continue
        found.add(id(one))
        members = getattr(one, "__dict__", {})
        to_do.append(members.get("dataset"))
        if isinstance(members.get("datasets"), list | tuple):
            to_do.extend(members["datasets"])
    return found


class Reader:
    """A data set, and the locks that it shares with the other loaders of any part of it."""

    def __init__(self, data: Any) -> None:
        self.data = data
        # All readers take the locks in the same order, so none can deadlock.
        self.locks = tuple(
            _locks.setdefault((os.getpid(), one), threading.Lock())
            for one in sorted(_ids_within(data))
        )
        self.has_getitems = callable(getattr(data, "__getitems__", None))

    def getitems(self, indices: list[int]) -> list[Any] | None:
        """Calls __getitems__. None if it raises; asking row by row then finds the bad row."""
        try:
            rows = self.data.__getitems__(indices)
        except Exception:
            return None
        if not isinstance(rows, list) or len(rows) != len(indices):
            raise TypeError("__getitems__ must return a list, with one row for each index")
        return rows


class Transform:
    """The user's function, as the workers call it."""

    def __init__(self, function: Callable[[Any, np.random.Generator], Any]) -> None:
        if not callable(function):
            raise TypeError(f"transform must be a function of a row and an rng, not {function!r}")
        self._function = function

    def __call__(self, row: Any, seed: int) -> Any:
        return self._function(row, np.random.default_rng(seed))


class Files(Sequence[str]):
    """The file of each row. For shards, it is the shard's path and the row's key."""

    def __init__(self, pipeline: _core.Pipeline) -> None:
        self._pipeline = pipeline

    def __len__(self) -> int:
        return self._pipeline.source_size()

    @overload
    def __getitem__(self, index: SupportsIndex) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> str | list[str]:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self._pipeline.name_of(row) for row in chosen]
        return self._pipeline.name_of(chosen)


def absolute(name: str, path: Path, folder: bytes) -> bytes:
    """Makes a path absolute now, since the working folder may change before it is opened."""
    return os.path.join(folder, os.path.expanduser(file_name(name, path)))


def _paths_in(data: Any) -> list[bytes]:
    """Empty unless the data is a list, or an array of one axis, of names."""
    kind = getattr(getattr(data, "dtype", None), "kind", None)
    is_array = kind in ("U", "O") and getattr(data, "ndim", None) == 1
    if not isinstance(data, list | tuple) and not is_array:
        return []
    is_paths = all(isinstance(one, str | os.PathLike) for one in data)
    return [os.fsencode(one) for one in data] if is_paths else []


def _count_named(paths: list[bytes], is_named_so: Callable[[bytes], bool]) -> int:
    """How many paths match. 0 if only some do and the first match is no file: they are text."""
    named = list(filter(is_named_so, paths))
    return len(named) if named and (len(named) == len(paths) or os.path.exists(named[0])) else 0


def _of_files(files: Iterable[Path], labels: Any, folder: bytes) -> _core.Data:
    paths = [absolute("a file", file, folder) for file in files]
    array = np.zeros(len(paths), np.int64) if labels is None else np.asarray(labels)
    if array.dtype.kind not in "USO":
        return _core.Data.of_files(paths, array)
    if array.ndim != 1 or not all(isinstance(name, str | bytes) for name in array):
        raise TypeError("labels must be an array of numbers, or one name of a class for each file")
    return _core.Data.of_files(paths, [os.fsencode(name) for name in array])


def files_data(data: Any, labels: Any, *, has_fields: bool, folder: bytes) -> _core.Data | None:
    """The data as files, or None if it is neither a path nor a list of files."""
    if isinstance(data, str | bytes | os.PathLike):
        if labels is not None:
            raise TypeError("labels go with a list of image files, not with a path")
        path = absolute("path", os.fsdecode(data), folder)
        if not _core.is_pattern(os.fsencode(data)):
            os.stat(os.fsdecode(path))  # for the FileNotFoundError
        return _core.Data.at(path)
    paths = _paths_in(data)
    images, tars = _count_named(paths, _core.names_an_image), _count_named(paths, _core.names_a_tar)
    if labels is not None or images > tars:
        return _of_files(data, labels, folder)
    if tars or (paths and has_fields):
        return _core.Data.of_shards([absolute("a shard", shard, folder) for shard in data])
    if not (hasattr(data, "__len__") and hasattr(data, "__getitem__")):
        raise TypeError(
            "data must be a path, a list of files, or have __len__ and __getitem__, "
            f"unlike {type(data).__name__}"
        )
    return None
