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


class Reader:
    """A data set, and the lock that all its loaders in this process share."""

    def __init__(self, data: Any) -> None:
        self.data = data
        self.lock = threading.Lock()
        self.has_getitems = callable(getattr(data, "__getitems__", None))

    def getitems(self, indices: list[int]) -> list[Any] | None:
        """None if that fails. Asking for each row then shows which is at fault."""
        try:
            rows = self.data.__getitems__(indices)
        except Exception:
            return None
        if not isinstance(rows, list) or len(rows) != len(indices):
            raise TypeError("__getitems__ must return a list, with one row for each index")
        return rows


_readers: weakref.WeakValueDictionary[tuple[int, int], Reader] = weakref.WeakValueDictionary()


def reader_of(data: Dataset) -> Reader:
    return _readers.setdefault((os.getpid(), id(data)), Reader(data))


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
    """Files are opened later, when the working folder may be another."""
    return os.path.join(folder, os.path.expanduser(file_name(name, path)))


def _all_named(data: object, is_named_so: Callable[[bytes], bool]) -> bool:
    return (
        isinstance(data, list | tuple)
        and bool(data)
        and all(isinstance(one, str | os.PathLike) for one in data)
        and all(is_named_so(os.fsencode(one)) for one in data)
    )


def _of_files(files: Iterable[Path], labels: Any, folder: bytes) -> _core.Data:
    paths = [absolute("a file", file, folder) for file in files]
    array = np.zeros(len(paths), np.int64) if labels is None else np.asarray(labels)
    if array.dtype.kind not in "USO":
        return _core.Data.of_files(paths, array)
    if array.ndim != 1 or not all(isinstance(name, str | bytes) for name in array):
        raise TypeError("labels must be an array of numbers, or one name of a class for each file")
    return _core.Data.of_files(paths, [os.fsencode(name) for name in array])


def files_data(data: Any, labels: Any, *, has_fields: bool, folder: bytes) -> _core.Data | None:
    """None if the data is no path and no list of files."""
    if isinstance(data, str | bytes | os.PathLike):
        if labels is not None:
            raise TypeError("labels go with a list of image files, not with a path")
        path = absolute("path", os.fsdecode(data), folder)
        if not _core.is_pattern(os.fsencode(data)):
            os.stat(os.fsdecode(path))  # for the FileNotFoundError
        return _core.Data.at(path)
    if labels is not None or _all_named(data, _core.names_an_image):
        return _of_files(data, labels, folder)
    if _all_named(data, lambda path: has_fields or _core.names_a_tar(path)):
        return _core.Data.of_shards([absolute("a shard", shard, folder) for shard in data])
    if not (hasattr(data, "__len__") and hasattr(data, "__getitem__")):
        raise TypeError(
            "data must be a path, a list of files, or have __len__ and __getitem__, "
            f"unlike {type(data).__name__}"
        )
    return None
