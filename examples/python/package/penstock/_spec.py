"""A tensor's description."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike


@dataclass(frozen=True, init=False)
class TensorSpec:
    """A tensor's type and shape. A size of None is not known until the value is."""

    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]

    def __init__(self, dtype: DTypeLike, shape: Iterable[int | None]) -> None:
        object.__setattr__(self, "dtype", np.dtype(dtype))
        object.__setattr__(self, "shape", tuple(shape))
