"""Runs a model in llama.cpp as exactly as it can: on the CPU, with an F32 cache and no flash attention."""

import ctypes
from pathlib import Path
from typing import Any

import torch
from llama_vocab import BOOL, BYTES, INT, POINTER, SILENCE, ModelParameters, function

FLOATS = ctypes.POINTER(ctypes.c_float)


class ContextParameters(ctypes.Structure):
    """struct llama_context_params, as in b9222."""

    _fields_ = [
        *(
            (name, INT)
            for name in "context batch micro_batch sequences snapshots threads batch_threads".split()
        ),
        *((name, INT) for name in "kind rope_scaling pooling attention flash_attention".split()),
        ("rope", INT * 8),
        ("callback", POINTER * 2),
        ("cache_types", INT * 2),
        ("abort", POINTER * 2),
        ("embeddings", BOOL),
        ("flags", BOOL * 5),
        ("samplers", POINTER * 2),
    ]


class Batch(ctypes.Structure):
    _fields_ = [("count", INT), ("tokens", POINTER), ("unused", POINTER * 4), ("wanted", BYTES)]


def run(context: int, step: str, tokens: list[int]) -> None:
    ids = (INT * len(tokens))(*tokens)
    batch = Batch(count=len(tokens), tokens=ctypes.addressof(ids), wanted=b"\1" * len(tokens))
    if function(step, INT, POINTER, Batch)(context, batch):
        raise ValueError(f"llama_{step} failed")


def load(path: Path) -> Any:
    log: list[bytes] = []
    keep = ctypes.CFUNCTYPE(None, INT, BYTES, POINTER)(lambda _, line, __: log.append(line))
    set_log = function("log_set", None, POINTER, POINTER)
    set_log(keep, None)
    parameters = function("model_default_params", ModelParameters)()
    no_devices = POINTER()
    parameters.before[0] = ctypes.addressof(no_devices)
    model = function("model_load_from_file", POINTER, BYTES, ModelParameters)(bytes(path), parameters)
    set_log(SILENCE, None)
    if not model:
        raise ValueError(b"".join(log[-2:]).decode(errors="replace"))
    return model


def attach(model: Any, context: int, path: Path) -> None:
    adapter = function("adapter_lora_init", POINTER, POINTER, BYTES)(model, bytes(path))
    if not adapter:
        raise ValueError("llama.cpp refused the adapter")
    function("set_adapters_lora", INT, POINTER, POINTER, ctypes.c_size_t, FLOATS)(
        context, (POINTER * 1)(adapter), 1, (ctypes.c_float * 1)(1)
    )


def results(
    path: Path, tokens: list[int], kind: str, shape: torch.Size, adapter: Path | None = None
) -> torch.Tensor:
    """KIND is logits or states, for each token, or pooled, for the whole text."""
    model = load(path)
    parameters = function("context_default_params", ContextParameters)()
    parameters.context = parameters.batch = parameters.micro_batch = 64
    parameters.threads = parameters.batch_threads = 1
    parameters.flash_attention = 0
    parameters.cache_types[:] = [0, 0]
    parameters.embeddings = kind != "logits"
    context = function("init_from_model", POINTER, POINTER, ContextParameters)(model, parameters)
    if not context:
        raise ValueError("llama.cpp made no context")
    if adapter:
        attach(model, context, adapter)
    if function("model_has_encoder", BOOL, POINTER)(model):
        run(context, "encode", tokens)
    run(context, "decode", tokens)
    if kind == "pooled":
        values = function("get_embeddings_seq", FLOATS, POINTER, INT)(context, 0)
    else:
        values = function("get_logits" if kind == "logits" else "get_embeddings", FLOATS, POINTER)(context)
    found = torch.tensor(values[: shape.numel()]).reshape(shape)
    function("free", None, POINTER)(context)
    function("model_free", None, POINTER)(model)
    return found
