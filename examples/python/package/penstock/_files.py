"""What a row can have in place of an image, so that the workers decode it."""

import os
from collections.abc import Mapping
from typing import Any


class _File:
    __slots__ = ("content", "path")

    def __init__(self, file: str | os.PathLike[str] | bytes | bytearray | memoryview) -> None:
        self.path: str | None = None
        self.content: bytes | None = None
        if isinstance(file, bytes | bytearray | memoryview):
            self.content = bytes(file)
            return
        self.path = os.fsdecode(file)
        if "\0" in self.path:
            raise ValueError("the path has a null character")

    def __repr__(self) -> str:
        shown = repr(self.path) if self.content is None else f"<{len(self.content)} bytes>"
        return f"{type(self).__name__}({shown})"


class ImageFile(_File):
    """A path, or a file's bytes. The workers read, decode and transform it, without the GIL."""

    __slots__ = ()


class MaskFile(_File):
    """Like ImageFile, for a mask: its stored values, with the crop and mirror of its image."""

    __slots__ = ()


def mapping_like(kind: type[Any], items: dict[Any, Any]) -> Mapping[Any, Any]:
    """`items` as the rows' own mapping type, such as a tokenizer's BatchEncoding."""
    try:
        mapping: Mapping[Any, Any] = kind(items)
    except TypeError:  # this type cannot be made from a dict
        return items
    return mapping
