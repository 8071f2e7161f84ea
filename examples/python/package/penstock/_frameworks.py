"""A batch's columns as a framework's own arrays."""

import importlib
from collections.abc import Callable
from typing import Any

from penstock._core import TensorNode

Convert = Callable[[TensorNode], Any] | None


def converter(framework: str | None, device: str) -> Convert:
    """The function that converts a column for this framework, or None to leave it as it is."""
    match framework:
        case None:
            return None
        case "torch" | "jax":
            module = importlib.import_module("torch" if framework == "torch" else "jax.dlpack")
            from_dlpack: Convert = module.from_dlpack
            return from_dlpack
        case "numpy" if device == "cpu":
            return TensorNode.numpy
        case "numpy":
            raise ValueError(f"NumPy's arrays cannot be on the device {device}")
    raise ValueError(f"framework must be 'torch', 'numpy' or 'jax', not {framework!r}")
