"""GGUF files in NumPy, PyTorch, transformers and diffusers, through libggufkit. See ggufkit-python(7)."""

import importlib
from typing import TYPE_CHECKING, Any

from ._file import File, Tensor, open
from ._library import Error

if TYPE_CHECKING:
    from . import ops
    from ._diffusers import patch_diffusers
    from ._transformers import load_model, load_tokenizer

__version__ = "0.2.0"
__all__ = ["Error", "File", "Tensor", "load_model", "load_tokenizer", "open", "ops", "patch_diffusers"]

# Reading a file needs no PyTorch, so these are imported at their first use.
_HOMES = {"load_model": "_transformers", "load_tokenizer": "_transformers", "patch_diffusers": "_diffusers"}


def __getattr__(name: str) -> Any:
    if name == "ops":
        return importlib.import_module(".ops", __name__)
    if name in _HOMES:
        return getattr(importlib.import_module("." + _HOMES[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
