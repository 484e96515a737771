"""Compares llama.cpp's image embeddings, from our projector of a tiny model, with transformers'. In TAP."""

import ctypes
import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import tiny_models as tiny
import torch
import transformers
from compare import check, done
from families import narrow
from llama_model import FLOATS, load
from llama_vocab import BOOL, BYTES, INT, LIBRARY, POINTER, SILENCE
from numpy.typing import NDArray
from tiny_models import save

MTMD = ctypes.CDLL(LIBRARY._name.replace("libllama", "libmtmd"))
SIZE = ctypes.c_size_t
COLOURS = dict(image_mean=[0.4, 0.5, 0.6], image_std=[0.2, 0.3, 0.25])
QWEN = dict(depth=4, hidden_size=32, intermediate_size=48, num_heads=2, out_hidden_size=64)
QWEN3 = dict(QWEN, patch_size=8, num_position_embeddings=64)
DEEPSTACK = dict(vision_config=dict(QWEN3, deepstack_visual_indexes=[0, 2]))
SIGLIP = dict(hidden_size=32, intermediate_size=48, num_hidden_layers=3, num_attention_heads=2)

# Each has the height and width of an image that needs no resizing. Qwen2.5-VL's has several windows.
CASES = [
    (tiny.seeing("Qwen3VL", tiny.WIDE | tiny.SECTIONS, DEEPSTACK), 64, 64),
    (tiny.seeing("Qwen3VLMoe", tiny.WIDE | tiny.SECTIONS | tiny.QWEN_EXPERTS, DEEPSTACK), 64, 64),
    (tiny.seeing("Qwen3_5", tiny.DELTA | tiny.DELTA_SECTIONS, dict(vision_config=QWEN3)), 64, 64),
    (
        tiny.seeing("Qwen3_5Moe", tiny.DELTA | tiny.DELTA_SECTIONS | tiny.SHARED, dict(vision_config=QWEN3)),
        64,
        64,
    ),
    (
        tiny.seeing(
            "Qwen2_5_VL",
            tiny.rope(mrope_section=[2, 3, 3]),
            dict(vision_config=dict(QWEN, fullatt_block_indexes=[1, 3])),
        ),
        140,
        196,
    ),
    (
        tiny.seeing(
            "Gemma3",
            tiny.GEMMA | tiny.layers("sliding", "full", "sliding", "full"),
            dict(vision_config=dict(SIGLIP, image_size=48, patch_size=8), mm_tokens_per_image=4),
        ),
        48,
        48,
    ),
]


class Parameters(ctypes.Structure):
    """struct mtmd_context_params, as in b9222."""

    _fields_ = [
        ("use_gpu", BOOL),
        ("print_timings", BOOL),
        ("threads", INT),
        ("markers", BYTES * 2),
        ("flash_attention", INT),
        ("warm_up", BOOL),
        ("token_limits", INT * 2),
        ("callback", POINTER * 2),
    ]


class Text(ctypes.Structure):
    _fields_ = [("bytes", BYTES), ("flags", BOOL * 2)]


def mtmd(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.CFUNCTYPE(result, *arguments)(("mtmd_" + name, MTMD))


def embeddings(model: Path, projector: Path, image: NDArray[Any], width: int) -> torch.Tensor:
    mtmd("log_set", None, type(SILENCE), POINTER)(SILENCE, None)
    parameters = mtmd("context_params_default", Parameters)()
    parameters.use_gpu = parameters.warm_up = parameters.flash_attention = False
    parameters.threads = 1
    context = mtmd("init_from_file", POINTER, BYTES, POINTER, Parameters)(
        bytes(projector), load(model), parameters
    )
    if not context:
        raise ValueError("llama.cpp did not load the projector")
    bitmap = mtmd("bitmap_init", POINTER, INT, INT, BYTES)(image.shape[1], image.shape[0], image.tobytes())
    chunks, text = mtmd("input_chunks_init", POINTER)(), Text(mtmd("default_marker", BYTES)())
    tokenize = mtmd("tokenize", INT, POINTER, POINTER, POINTER, POINTER, SIZE)
    if tokenize(context, chunks, ctypes.byref(text), ctypes.byref(POINTER(bitmap)), 1):
        raise ValueError("llama.cpp did not take the image")
    chunk = mtmd("input_chunks_get", POINTER, POINTER, SIZE)(chunks, 1)  # after the text that opens an image
    if mtmd("encode_chunk", INT, POINTER, POINTER)(context, chunk):
        raise ValueError("llama.cpp did not encode the image")
    tokens = mtmd("input_chunk_get_n_tokens", SIZE, POINTER)(chunk)
    found = torch.tensor(mtmd("get_output_embd", FLOATS, POINTER)(context)[: tokens * width]).reshape(
        tokens, width
    )
    mtmd("free", None, POINTER)(context)
    return found


def expected(model: Any, image: NDArray[Any], folder: Path) -> torch.Tensor:
    """It also saves the image processor that it uses."""
    vision = model.config.vision_config
    if "Gemma" in type(model).__name__:
        processor = transformers.Gemma3ImageProcessorPil(size=dict(height=48, width=48), **COLOURS)
    else:
        processor = transformers.Qwen2VLImageProcessorPil(patch_size=vision.patch_size, **COLOURS)
    processor.save_pretrained(folder)
    inputs = processor(images=image, return_tensors="pt")
    if "Gemma" in type(model).__name__:
        return model.model.get_image_features(inputs.pixel_values).pooler_output.flatten(0, -2)
    output = model.model.visual(inputs.pixel_values, inputs.image_grid_thw)
    return torch.cat([output.pooler_output, *(output.get("deepstack_features") or [])], dim=1)


def convert(*arguments: str) -> str:
    run = subprocess.run(
        ["gguf-convert", "--device", "cpu", "--threads", "1", "--force", *arguments],
        capture_output=True,
        text=True,
    )
    if run.returncode:
        raise ValueError(run.stderr)
    return run.stderr


def try_case(case: tiny.Case, height: int, width: int) -> None:
    model, folder, text, projector = tiny.build(case), Path("tiny"), Path("text.gguf"), Path("mmproj.gguf")
    image = np.random.default_rng(1).integers(256, size=(height, width, 3), dtype=np.uint8)
    save(case, model, folder)
    wanted = expected(model, image, folder)

    def compare(limit: float, what: str) -> None:
        found = embeddings(text, projector, image, wanted.shape[1])
        error = float((found - wanted).norm() / wanted.norm()) if found.shape == wanted.shape else 1
        check(
            error < limit,
            f"{case.name}: llama.cpp gives the same embeddings{what}, to {error:.0e}",
            found.shape,
        )

    convert("-t", "F32", "-o", str(text), "--verify", "--mmproj", str(projector), "tiny")
    compare(tiny.GELU, "")

    older = folder / "preprocessor_config.json"
    (folder / "processor_config.json").write_text(
        json.dumps(dict(image_processor=json.loads(older.read_text())))
    )
    older.write_text(json.dumps(dict(image_mean=0.5, image_std=0.5)))
    narrow(folder)
    convert("--mmproj", str(projector), "tiny")
    compare(0.02, " from BF16, with processor_config.json")

    convert("--mmproj", "half.gguf", "tiny")
    convert("-t", "Q8_0", "-o", str(projector), "half.gguf")
    compare(0.04, " once that is Q8_0")


def main() -> None:
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    for case, height, width in CASES:
        try:
            try_case(case, height, width)
        except ValueError as error:
            check(False, f"{case.name}: converts and loads", str(error))
    done()


if __name__ == "__main__":
    main()
