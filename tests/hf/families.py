"""Compares llama.cpp, on what we make of a tiny model of each family, with transformers, and then
transformers on the folder that we make of that. Prints TAP.

Arguments limit it to the cases whose names have one of them.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from compare import check, done
from exported import export, load
from llama_model import results
from tiny_models import CASES, TOKENS, Case, build, edit_config, edit_tensors, save

# In the tiny tokenizers of bytes and of pieces.
TEXT, TEXT_IDS = "ab abba", ([6, 4, 5, 1, 0], [4, 4, 7, 6])


@edit_config
def respell(config: dict[str, Any]) -> None:
    """As transformers 4 wrote it."""
    config = config.get("text_config", config)
    rope = config.pop("rope_parameters", None) or {}
    if "per_layer_config" in config:
        config["rope_parameters"] = rope
        full = next(iter(config.pop("per_layer_config").values()))
        config["global_head_dim"] = full["head_dim"]
        config["num_global_key_value_heads"] = full.get("num_key_value_heads")
    elif rope:
        if "sliding_attention" in rope:
            config["rope_local_base_freq"] = rope["sliding_attention"]["rope_theta"]
            rope = rope["full_attention"]
        config |= {name: rope.pop(name) for name in ("rope_theta", "partial_rotary_factor") if name in rope}
        rope["type"] = rope.pop("rope_type")
        config["rope_scaling"] = None if rope == {"type": "default"} else rope
    if "layers_block_type" in config:
        letters = {"linear_attention": "M", "full_attention": "*", "mlp": "-", "moe": "E"}
        config["hybrid_override_pattern"] = "".join(letters[kind] for kind in config.pop("layers_block_type"))
    if "mamba_d_state" in config:
        config["layer_types"] = [
            "mamba" if "linear" in kind else "attention" for kind in config["layer_types"]
        ]


@edit_tensors
def narrow(tensors: dict[str, torch.Tensor]) -> None:
    tensors |= {name: data.bfloat16() for name, data in tensors.items()}


def convert(source: Path, kind: str, name: str) -> Path:
    output = Path(name + ".gguf")
    output.unlink(missing_ok=True)
    options = ["--quiet", "--device", "cpu", "--threads", "1", "-t", kind, "-o", str(output)]
    run = subprocess.run(["gguf-convert", *options, source], capture_output=True, text=True)
    if run.returncode:
        raise ValueError(run.stderr)
    return output


def expected(case: Case, model: Any) -> tuple[str, torch.Tensor]:
    ids = torch.tensor([TOKENS])
    if "Classification" in case.name:
        return "pooled", model(ids).logits[0]
    if "MaskedLM" in case.name or case.name == "Qwen3Model" or "ert" in case.name:
        return "states", model.base_model(ids).last_hidden_state[0]
    decoding = dict(decoder_input_ids=ids) if model.config.is_encoder_decoder else {}
    return "logits", model(ids, use_cache=False, **decoding).logits[0]


def try_way_back(case: Case, name: str, model: Any, whole: Path) -> None:
    kind, wanted = expected(case, model)
    needs_base = "VL" in case.name
    for base in None, Path("tiny"):
        how = "with its base" if base else "by itself"
        try:
            back = load(export(whole, base=base))
        except ValueError as refusal:
            asks = "vision tower" in str(refusal) and "--base" in str(refusal)
            check(asks and needs_base and not base, f"{name}: the way back {how} asks for the tower", refusal)
            continue
        error = float((expected(case, back)[1] - wanted).norm() / wanted.norm())
        promise = f"{name}: the way back {how} gives the same {kind}, to {error:.0e}"
        check(error < 1e-5 and bool(base or not needs_base), promise)
        if not base:
            ids = transformers.AutoTokenizer.from_pretrained("back").encode(TEXT)
            check(ids == TEXT_IDS["Gemma4" in case.name], f"{name}: and the same tokens", ids)
        else:
            ours, theirs = back.state_dict(), model.state_dict()
            unequal = [key for key in theirs if not torch.allclose(ours[key], theirs[key], atol=1e-6)]
            unequal = [
                key for key in unequal if "Roberta" not in case.name or "position_embeddings" not in key
            ]
            check(
                type(back) is type(model) and not unequal, f"{name}: and every weight of the class", unequal
            )


def try_case(case: Case, name: str) -> None:
    model, folder = build(case), Path("tiny")
    save(case, model, folder)
    kind, wanted = expected(case, model)
    whole = convert(folder, "F32", "whole")
    error = float((results(whole, TOKENS, kind, wanted.shape) - wanted).norm() / wanted.norm())
    check(error < case.error, f"{name}: llama.cpp gives the same {kind}, to {error:.0e}")
    try_way_back(case, name, model, whole)

    respell(folder)
    same = convert(folder, "F32", "old").read_bytes() == whole.read_bytes()
    check(
        same,
        f"{name}: the older spelling gives the same file",
        json.loads((folder / "config.json").read_text()),
    )

    narrow(folder)
    direct = convert(folder, "Q4_0", "direct").read_bytes()
    same = direct == convert(convert(folder, "BF16", "half"), "Q4_0", "indirect").read_bytes()
    check(same, f"{name}: quantizing the folder gives what quantizing its BF16 conversion does")

    run = subprocess.run(
        ["gguf-verify", "--device", "cpu", folder, "half.gguf"], capture_output=True, text=True
    )
    check(
        not run.returncode, f"{name}: that conversion is verified against the folder", run.stdout, run.stderr
    )


def main() -> None:
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    for case in CASES:
        name = case.name + (f", {case.label}" if case.label else "")
        try:
            if any(word in name for word in sys.argv[1:] or [""]):
                try_case(case, name)
        except ValueError as error:
            check(False, f"{name}: converts and loads", str(error))
    done()


if __name__ == "__main__":
    main()
