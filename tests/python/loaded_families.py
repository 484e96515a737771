"""A tiny quantized model of each family in load_model, beside its dequantized folder in transformers.

Arguments limit it to the cases whose names have one of them.
"""

import sys
import warnings
from pathlib import Path
from typing import Any
from unittest import mock

import ggufkit
import torch
import transformers
from checks import check, devices, distance, done, refused, write
from exported import export, load
from ggufkit import _queue
from tiny_models import CASES, TOKENS, Case, build, save

# The two halves of a gated matrix differ in type, and so does a part of Qwen3-Next's fused one.
MIXED = ["-t", "Q4_0", "--tensor-type", r"ffn_up|attn_gate=Q5_1"]

# Their matrices lie along different axes of one that transformers has.
DECODED = ("attn_k_b.weight", "attn_v_b.weight")

# The families of SmolLM2 and Granite.
ROUNDED = ("LlamaForCausalLM", "GraniteMoeForCausalLM")


def outputs(model: Any) -> torch.Tensor:
    ids = torch.tensor([TOKENS], device=model.device)
    decoding = dict(decoder_input_ids=ids) if model.config.is_encoder_decoder else {}
    return model(ids, use_cache=False, **decoding)[0]


def is_still_quantized(model: Any, path: Path) -> bool:
    file = ggufkit.open(path)
    layers = getattr(model.config.get_text_config(), "num_hidden_layers", 0)
    unused = f"blk.{layers}."  # for multi-token prediction
    tensors = [t for t in file.tensors.values() if t.is_quantized and not t.name.startswith(unused)]
    wanted = sum(tensor.nbytes for tensor in tensors if not tensor.name.endswith(DECODED))
    held: int = sum(data.numel() for data in model.buffers() if data.dtype == torch.uint8)
    return 0 < wanted == held


def compare(name: str, path: Path, device: str, base: Path | None, tiles: bool | None) -> None:
    wanted = outputs(load(export(path, base=base)))
    model = ggufkit.load_model(
        path, device, dtype=torch.float32, base=base, tiles=tiles, attn_implementation="eager"
    )

    # Some of these random models magnify a GPU's rounding greatly, so it uses kernels that round nothing.
    exact = _queue.KERNEL_DMMV if tiles is False else _queue.KERNEL_TILE_FMA
    with mock.patch.object(_queue, "KERNEL_AUTO", _queue.KERNEL_AUTO if device == "cpu" else exact):
        error = distance(outputs(model), wanted)
    check(error < (1e-4 if device == "cpu" else 1e-3), f"{name}: the same on the {device}, to {error:.0e}")
    if device != "cpu" and name in ROUNDED:
        error = distance(outputs(model), wanted)
        check(error < 0.03, f"{name}: and with the usual kernels, to {error:.0e}")
    check(is_still_quantized(model, path), f"{name}: and holds just the file's quantized bytes")


def try_case(case: Case, name: str, turn: int, device: str) -> None:
    """The cases take turns at plain files, and at tiled ones in each layout. Towers come from a base."""
    folder = Path("tiny")
    save(case, build(case), folder)
    layout = ["--layout", "mmq", "--tile-embeddings"] * (turn % 3 > 0)
    path = write("gguf-convert", "tiny.gguf", "--effort", "fast", *MIXED, *layout, folder)
    if "VL" in case.name:
        refused(ggufkit.Error, "vision tower", f"{name} without its base", ggufkit.load_model, path)
    compare(name, path, device, None if case.outer is None else folder, [None, False, True][turn % 3])


def test_uses(device: str) -> None:
    case = next(case for case in CASES if case.name == "MixtralForCausalLM")
    save(case, build(case), Path("tiny"))
    path = write(
        "gguf-convert", "scaled.gguf", "-t", "Q8_0", "--tensor-type", "gate_exps|attn_q=NVFP4", "tiny"
    )
    check(any(name.endswith(".scale") for name in ggufkit.open(path).tensors), "NVFP4 has scales of its own")
    compare("with those", path, device, None, None)

    model = ggufkit.load_model(path, device, dtype=torch.float32)
    wanted = outputs(model)
    for dtype in torch.bfloat16, torch.float16:
        found = outputs(ggufkit.load_model(path, device, dtype=dtype))
        check(found.dtype == dtype and distance(found, wanted) < 0.2, f"a model runs in {dtype}")
    found = outputs(torch.compile(model, fullgraph=True, backend="aot_eager"))
    check(distance(found, wanted) < 1e-5, "it is compiled whole")
    if device == "cuda":
        # With a static cache, transformers compiles the model into CUDA graphs.
        settings = dict(do_sample=False, max_new_tokens=6, output_logits=True, return_dict_in_generate=True)
        eager, graphed = (
            model.generate(torch.tensor([TOKENS], device=device), **settings, cache_implementation=cache)
            for cache in ("dynamic", "static")
        )
        error = distance(torch.stack(graphed.logits), torch.stack(eager.logits))
        check(error < 2e-2, f"it generates from CUDA graphs, to {error:.0e}")
    refused(
        ValueError,
        "not serializable",
        "saving it, which would lose its weights",
        model.save_pretrained,
        "lost",
    )
    refused(ggufkit.Error, "resized", "resizing its embedding", model.resize_token_embeddings, 200)

    path = write("gguf-convert", "float.gguf", "-t", "F16", "tiny")
    error = distance(
        outputs(ggufkit.load_model(path, device, dtype=torch.float32)), outputs(load(export(path)))
    )
    check(error < 1e-4, "a file in F16 loads too", error)
    other = write("gguf-convert", "other.gguf", "-t", "F16", "--set", "general.architecture=str:other", path)
    refused(ggufkit.Error, "'other'", "an unknown family", ggufkit.load_model, other)
    refused(ValueError, "meta", "an unknown device", ggufkit.load_model, path, "meta")
    scale = ggufkit.open(path).tensors["output_norm.weight"].raw().tobytes()
    path.write_bytes(path.read_bytes().replace(scale, b"\xff" * 4 + scale[4:]))
    refused(ValueError, "output_norm.weight", "a norm that is NaN", ggufkit.load_model, path)


def main() -> None:
    transformers.logging.disable_progress_bar()
    warnings.filterwarnings("ignore", "GGUF has no pooler")
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    torch.backends.cudnn.allow_tf32 = False
    for device in devices():
        for turn, case in enumerate(CASES):
            name = case.name + (f", {case.label}" if case.label else "")
            try:
                if any(word in name for word in sys.argv[1:] or [""]):
                    try_case(case, name, turn, device)
            except (ValueError, RuntimeError) as error:
                check(False, f"{name}: loads and runs", error)
        test_uses(device)
    done()


if __name__ == "__main__":
    main()
