"""load_as_comfyui.py CHECKPOINT GGUF...

Prints each file's architecture, or fails unless ComfyUI would get from it the tensors of the BF16 checkpoint.
"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np

Type = gguf.GGMLQuantizationType
LARGEST_ERROR = 0.15


def read_checkpoint(path: str) -> tuple[dict[str, str], dict[str, Any]]:
    content = Path(path).read_bytes()
    start = 8 + int.from_bytes(content[:8], "little")
    table = json.loads(content[8:start])
    metadata = table.pop("__metadata__", {})
    tensors = {}
    for name, entry in table.items():
        first, end = entry["data_offsets"]
        halves = np.frombuffer(content[start + first : start + end], "<u2")
        tensors[name] = (halves.astype("<u4") << 16).view("<f4").reshape(entry["shape"])
    return metadata, tensors


def load(reader: Any, tensor: Any) -> Any:
    shape = [int(length) for length in tensor.shape[::-1]]
    if record := reader.get_field("comfy.gguf.orig_shape." + tensor.name):
        assert record.types == [
            gguf.GGUFValueType.ARRAY,
            gguf.GGUFValueType.INT32,
        ], f"{record.name}: wrong type"
        shape = record.contents()
    is_layer = tensor.name.endswith(".weight") and len(shape) in (2, 4) and "embedding" not in tensor.name
    if len(shape) > 1 and not is_layer:
        assert tensor.tensor_type in (Type.F16, Type.F32), f"{tensor.name}: is read raw"
    return gguf.dequantize(tensor.data, tensor.tensor_type).reshape(shape)


def main(checkpoint: str, *paths: str) -> None:
    metadata, wanted = read_checkpoint(checkpoint)
    architectures = []
    for path in paths:
        reader = gguf.GGUFReader(path)
        got = {tensor.name: load(reader, tensor) for tensor in reader.tensors}
        assert got.keys() == wanted.keys(), f"{path}: other names"
        for name, weights in wanted.items():
            assert got[name].shape == weights.shape, f"{path}: {name}: another shape"
            assert np.linalg.norm(got[name] - weights) < LARGEST_ERROR * np.linalg.norm(
                weights
            ), f"{path}: {name}"
        assert all(
            reader.get_field(key).contents() == text for key, text in metadata.items()
        ), f"{path}: metadata"
        architectures.append(reader.get_field("general.architecture").contents())
    print(*architectures)


main(*sys.argv[1:])
