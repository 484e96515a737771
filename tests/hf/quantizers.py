"""Each scheme's own library, quantizing a tiny model into a folder.

A quantizer takes the model and a folder that holds it as floats. It rewrites the folder, and returns what
the library decodes each quantized matrix to, in F32 and under the float one's name.
"""

import importlib
import importlib.util
import json
import re
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from tiny_models import Config, edit_config

Tensors = dict[str, torch.Tensor]
Quantizer = Callable[[Any, Path], Tensors]


def module_of(name: str) -> Any:
    """Without running its packages, since AutoGPTQ's and AutoAWQ's need an older transformers."""
    parts = name.split(".")
    for depth in range(1, len(parts)):
        package = ".".join(parts[:depth])
        if package not in sys.modules:
            spec: Any = importlib.util.find_spec(package)
            sys.modules[package] = importlib.util.module_from_spec(spec)
    return importlib.import_module(name)


def is_projection(name: str, data: torch.Tensor) -> bool:
    return data.ndim > 1 and bool(re.search("_proj(?!_bias)|c_attn|c_fc", name))


def each_matrix(
    config: Config, quantize: Callable[[str, torch.Tensor], tuple[Tensors, torch.Tensor]]
) -> Quantizer:
    """QUANTIZE takes a name without "weight", and a matrix. It returns what to store, and its decoding."""

    def run(_: Any, folder: Path) -> Tensors:
        tensors, decoded = load_file(folder / "model.safetensors"), {}
        for name in [name for name, data in tensors.items() if is_projection(name, data)]:
            stored, decoded[name] = quantize(name.removesuffix("weight"), tensors.pop(name).float())
            tensors |= stored
        save_file(
            {name: data.contiguous().clone() for name, data in tensors.items()}, folder / "model.safetensors"
        )
        edit_config(lambda whole: whole.update(quantization_config=config))(folder)
        return decoded

    return run


def linear_of(weight: torch.Tensor) -> torch.nn.Linear:
    linear = torch.nn.Linear(weight.shape[1], weight.shape[0], bias=False)
    linear.weight.data = weight
    return linear


def fp8(**settings: Any) -> Quantizer:
    from transformers import FineGrainedFP8Config
    from transformers.integrations.finegrained_fp8 import Fp8Dequantize, Fp8Quantize

    owner = types.SimpleNamespace(quantization_config=FineGrainedFP8Config(**settings))

    def quantize(stem: str, weight: torch.Tensor) -> tuple[Tensors, torch.Tensor]:
        stored = Fp8Quantize(owner).convert({stem + "weight" * stem.endswith("."): weight})
        parts = list(stored.values())
        return stored, Fp8Dequantize(owner)._dequantize_one(*parts, torch.float32) if parts[1:] else weight

    return each_matrix(owner.quantization_config.to_dict(), quantize)


def gpt_oss() -> Quantizer:
    """The library quantizes only on a GPU, so it decodes random blocks."""
    from transformers.integrations.mxfp4 import convert_moe_packed_tensors

    def quantize(stem: str, weight: torch.Tensor) -> tuple[Tensors, torch.Tensor]:
        if weight.ndim < 3:
            return {stem + "weight": weight}, weight
        shape = (weight.shape[0], weight.shape[2], weight.shape[1] // 32)
        blocks = torch.randint(256, (*shape, 16), dtype=torch.uint8)
        scales = torch.randint(120, 123, shape, dtype=torch.uint8)
        decoded = convert_moe_packed_tensors(blocks, scales, dtype=torch.float32)
        return {stem + "_blocks": blocks, stem + "_scales": scales}, decoded

    return each_matrix(dict(quant_method="mxfp4"), quantize)


def grid(weight: torch.Tensor, bits: int, size: int, symmetric: bool) -> tuple[torch.Tensor, torch.Tensor]:
    """The scales and zero points of AutoGPTQ, for runs of SIZE columns."""
    finder = module_of("auto_gptq.quantization.quantizer").Quantizer()
    finder.configure(bits, perchannel=True, sym=symmetric)
    finder.find_params(weight.reshape(-1, size), weight=True)
    return finder.scale.half().float().reshape(len(weight), -1), finder.zero.reshape(len(weight), -1)


def on_grid(weight: torch.Tensor, bits: int, scales: torch.Tensor, zeros: torch.Tensor) -> torch.Tensor:
    return module_of("auto_gptq.quantization.quantizer").quantize(weight, scales, zeros, 2**bits - 1)


def gptq(bits: int = 4, group_size: int = 64, sym: bool = True, desc_act: bool = False) -> Quantizer:
    def quantize(stem: str, weight: torch.Tensor) -> tuple[Tensors, torch.Tensor]:
        weight = weight.T if "transformer." in stem else weight  # as the library turns GPT-2's
        rows, cols = weight.shape
        size, order = (
            group_size if group_size > 0 else cols,
            torch.randperm(cols) if desc_act else torch.arange(cols),
        )
        groups = (order.argsort() // size).int()
        scales, zeros = grid(weight[:, order], bits, size, sym)
        zeros.clamp_(min=1)  # its packing damages the neighbours of a 0
        rounded = on_grid(weight, bits, scales[:, groups], zeros[:, groups])
        layer = module_of("auto_gptq.nn_modules.qlinear.qlinear_cuda").QuantLinear(
            bits, size, cols, rows, True
        )
        layer.pack(linear_of(rounded), scales, zeros, groups)
        decoded = layer(torch.eye(cols))
        stored = {stem + name: data for name, data in layer.half().state_dict().items()}
        if "transformer." in stem:
            del stored[stem + "bias"]
        return stored, decoded if "transformer." in stem else decoded.T

    config = dict(quant_method="gptq", bits=bits, group_size=group_size, sym=sym, desc_act=desc_act)
    return each_matrix(config, quantize)


def awq(group_size: int = 64) -> Quantizer:
    def quantize(stem: str, weight: torch.Tensor) -> tuple[Tensors, torch.Tensor]:
        gemm = module_of("awq.modules.linear.gemm")
        scales, zeros = grid(weight, 4, group_size, False)
        rounded = on_grid(weight, 4, *(part.repeat_interleave(group_size, 1) for part in (scales, zeros)))
        layer = gemm.WQLinear_GEMM.from_linear(linear_of(rounded), 4, group_size, False, scales.T, zeros.T)
        decoded = gemm.dequantize_gemm(layer.qweight, layer.qzeros, layer.scales.float(), 4, group_size)
        return {stem + name: data for name, data in layer.state_dict().items()}, decoded.T

    return each_matrix(dict(quant_method="awq", bits=4, group_size=group_size, version="GEMM"), quantize)


def compressed(preset: str, dtype: torch.dtype = torch.bfloat16, **changes: Any) -> Quantizer:
    """The library leaves finding each group's extremes to its caller."""
    from compressed_tensors.compressors import BaseCompressor, compress_module
    from compressed_tensors.quantization import (
        QuantizationConfig,
        apply_quantization_config,
        preset_name_to_scheme,
    )
    from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam

    scheme = preset_name_to_scheme(preset, ["Linear"])
    scheme.weights = rule = type(scheme.weights)(**scheme.weights.model_dump() | changes)
    config = QuantizationConfig(config_groups={"group_0": scheme})

    def quantize(stem: str, weight: torch.Tensor) -> tuple[Tensors, torch.Tensor]:
        layer = linear_of(weight := weight.to(dtype))
        apply_quantization_config(torch.nn.Sequential(layer), config, show_progress=False)
        rows, cols = weight.shape
        whole = (rows if rule.strategy == "tensor" else 1, rule.group_size or cols)
        pool = torch.nn.MaxPool2d(tuple(rule.block_structure or whole), ceil_mode=True)
        least, most = -pool(-weight[None])[0], pool(weight[None])[0]
        factor = generate_gparam(least.min(), most.max()) if hasattr(layer, "weight_global_scale") else None
        scales, zeros = calculate_qparams(least, most, rule, factor)
        found = dict(weight_scale=scales, weight_zero_point=zeros, weight_global_scale=factor)
        for name, data in layer.named_parameters():
            if name != "weight":
                data.copy_(found[name].reshape(data.shape) if name in found else torch.ones(data.shape))
        compress_module(layer)
        stored = {stem + name: data for name, data in layer.state_dict().items()}
        return stored, decode(layer)

    def decode(layer: Any) -> torch.Tensor:
        state = {
            name: data.float() if data.dtype in (torch.bfloat16, torch.float16) else data
            for name, data in layer.state_dict().items()
        }
        used = layer.quantization_scheme
        return BaseCompressor.get_value_from_registry(used.format).decompress(state, used)["weight"].float()

    return each_matrix(json.loads(config.model_dump_json()), quantize)


def modelopt(recipe: str) -> Quantizer:
    """Its own export of the whole model."""
    import modelopt.torch.quantization as quantization
    from modelopt.torch.export import export_hf_checkpoint
    from modelopt.torch.export.quant_utils import from_quantized_weight
    from modelopt.torch.quantization.qtensor import NVFP4QTensor

    def decode(tensors: Tensors, name: str) -> torch.Tensor:
        codes, scales = tensors[name], tensors[name + "_scale"]
        if codes.dtype != torch.uint8:
            kind = "fp8" if scales.ndim == 0 else "int8_sq"
            return from_quantized_weight(codes, scales, kind, torch.float32)
        packed = NVFP4QTensor((len(codes), codes.shape[1] * 2), torch.float32, codes)
        return packed.dequantize(scale=scales, double_scale=tensors[name + "_scale_2"], block_sizes={-1: 16})

    def run(model: Any, folder: Path) -> Tensors:
        model.config.architectures = [type(model).__name__]
        quantization.quantize(model, getattr(quantization, recipe), lambda it: it(torch.arange(96)[None]))
        export_hf_checkpoint(model, torch.float32, export_dir=folder)
        tensors = load_file(folder / "model.safetensors")
        return {name: decode(tensors, name) for name in tensors if name + "_scale" in tensors}

    return run
