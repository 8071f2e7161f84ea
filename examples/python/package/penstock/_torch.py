"""Lets PyTorch's functions, and its conversions such as `to`, take a TensorNode as it is."""

import importlib
from collections.abc import Callable
from typing import Any

from penstock._core import TensorNode

# Not all of a tensor's methods: NumPy would call `sum`, for one, in place of its own.
CONVERSIONS = frozenset(("to", "cpu", "cuda", "float", "double", "half", "bfloat16", "long"))


def _with_tensors(value: Any) -> Any:
    if isinstance(value, TensorNode):
        return importlib.import_module("torch").from_dlpack(value)
    if type(value) in (list, tuple):
        return type(value)(map(_with_tensors, value))
    return value


def _call(
    function: Callable[..., Any],
    types: object,
    args: tuple[Any, ...] = (),
    kwargs: dict[str, Any] | None = None,
) -> Any:
    named = {name: _with_tensors(value) for name, value in (kwargs or {}).items()}
    return function(*_with_tensors(args), **named)


def _conversion(node: TensorNode, name: str) -> Callable[..., Any]:
    if name not in CONVERSIONS:
        raise AttributeError(f"'TensorNode' object has no attribute {name!r}", name=name, obj=node)
    return lambda *args, **kwargs: getattr(_with_tensors(node), name)(*args, **kwargs)


def add_to_tensor_node() -> None:
    """Adds the conversions by __getattr__: a trainer that saw them in the class would call them."""
    node: Any = TensorNode
    node.__torch_function__ = classmethod(lambda _, *args, **kwargs: _call(*args, **kwargs))
    node.__getattr__ = _conversion
