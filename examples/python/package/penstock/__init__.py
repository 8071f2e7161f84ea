"""A fast, ordered data loader for PyTorch, JAX and NumPy, and the stub tensors that it yields."""

from penstock._core import (
    AnyTypeNode,
    Executor,
    NoneTypeNode,
    SequenceNode,
    StubNode,
    StubPromise,
    TensorNode,
    __version__,
)
from penstock._errors import Abandoned, Cancelled, DataError
from penstock._files import ImageFile, MaskFile
from penstock._loader import Loader
from penstock._spec import TensorSpec
from penstock._torch import add_to_tensor_node as _add_to_tensor_node

_add_to_tensor_node()

__all__ = [
    "Abandoned",
    "AnyTypeNode",
    "Cancelled",
    "DataError",
    "Executor",
    "ImageFile",
    "Loader",
    "MaskFile",
    "NoneTypeNode",
    "SequenceNode",
    "StubNode",
    "StubPromise",
    "TensorNode",
    "TensorSpec",
    "__version__",
]
