#!/usr/bin/env python3
"""Measure the KL divergence that each matrix's rounding errors cause, for fit_harm.py.

The errors e of a row cost a divergence of (g . e)**2 / 2, where g is the row's gradient for tokens drawn from
the model's own predictions. Rows are rounded apart, so their costs add. The errors are those of Q4_0, without
an imatrix, with one, and with compensation. This writes a JSON object, with the three costs and what the
planner would have measured under each matrix's name in GGUF.

Needs: torch, transformers and gguf, and gguf-convert on the PATH
"""

import argparse
import json
import re
import subprocess
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

Array = np.ndarray[Any, Any]
CONTEXT = 256
SCORED = CONTEXT // 2  # the later half, as in gguf-score
TABLE, HEAD = "token_embd.weight", "output.weight"

# Two roles share a matrix's rows equally.
ROLES = {
    "q_proj": ["attn_q"],
    "k_proj": ["attn_k"],
    "v_proj": ["attn_v"],
    "c_attn|query_key_value": ["attn_qkv"],
    r"o_proj|attn\.c_proj|attention\.dense": ["attn_output"],
    "experts.gate_up_proj|input_linear": ["ffn_gate_exps", "ffn_up_exps"],
    "experts.down_proj|output_linear": ["ffn_down_exps"],
    "gate_proj": ["ffn_gate"],
    "up_proj|c_fc|dense_h_to_4h": ["ffn_up"],
    "down_proj|c_proj|dense_4h_to_h": ["ffn_down"],
}


def convert(*arguments: Any) -> None:
    subprocess.run(["gguf-convert", "--quiet", *arguments], check=True, stdout=subprocess.DEVNULL)


def read_tensors(path: Path) -> dict[str, Any]:
    return {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}


def matrices(model: Any) -> dict[tuple[str, ...], Any]:
    found: dict[tuple[str, ...], Any] = {
        (TABLE,): model.get_input_embeddings().weight,
        (HEAD,): model.get_output_embeddings().weight,
    }
    for name, weights in model.named_parameters():
        layer = re.search(r"\.(\d+)\.", name)
        roles = next((roles for pattern, roles in ROLES.items() if re.search(pattern, name)), None)
        if layer and roles and weights.ndim > 1:
            found[tuple(f"blk.{layer[1]}.{role}.weight" for role in roles)] = weights
    return found


def read_inputs(calibration: Any, name: str) -> tuple[Array, float] | None:
    """For each matrix of a stack, its inputs' mean squares; and as gk_estimate_cancelled."""
    entries = {tensor.name: tensor.data for tensor in calibration.tensors}
    if f"{name}.in_sum2" not in entries:
        return None
    cols = entries[f"{name}.in_sum2"].shape[-1]
    squares = entries[f"{name}.in_sum2"].reshape(-1, cols) / entries[f"{name}.counts"].reshape(-1, 1).clip(1)
    alias = calibration.get_field(f"ggufkit.calibration.same_input.{name}")
    owner = alias.contents() if alias else name
    explained = np.square(entries[f"{owner}.in_corr"].astype(np.float32)).sum(-2).mean(-1)
    seen = entries[f"{owner}.in_seen"].ravel()
    return squares.clip(1e-30), float((explained * seen / (seen + cols / 1.2)).mean())


def guess_head_inputs(weights: dict[str, Any], calibration: Any) -> list[tuple[Array, float]]:
    """As lib/convert/head_inputs.c: from the last norm alone, and with the last layer's importances."""
    last = f"blk.{sum(name.endswith('ffn_norm.weight') for name in weights) - 1}"
    gains, earlier = weights["output_norm.weight"].data ** 2, weights[f"{last}.ffn_norm.weight"].data ** 2
    entries = {tensor.name: tensor.data for tensor in calibration.tensors}
    sums = entries.get(f"{last}.ffn_up.weight.in_sum2", entries.get(f"{last}.ffn_gate_inp.weight.in_sum2"))
    measured = sums / np.maximum(earlier, 0.01 * earlier.mean())
    return [((gains * inputs / inputs.mean()).reshape(1, -1), 0) for inputs in (gains, measured)]


def survey(weights: Any, rounded: Any, known: tuple[Array, float] | None) -> dict[str, float]:
    """As lib/convert/survey.c does, though of all the rows."""
    cols = int(weights.shape[0])
    inputs, cancelled = known or (np.ones((1, cols)), 0)
    original = gguf.dequantize(weights.data, weights.tensor_type).reshape(len(inputs), -1, cols)
    errors = gguf.dequantize(rounded.data, rounded.tensor_type).reshape(original.shape) - original
    means = inputs.mean(1, keepdims=True)
    return {
        "weights": original.size,
        "rows": original.size // cols,
        "norm": float(np.square(original).sum(dtype=np.float64)),
        "error": float((np.square(errors).sum(1) * inputs / means).sum()),
        "cancelled": cancelled,
        "input_squares": float(means.mean()),
        "peakiness": float((means[:, 0] / np.exp(np.log(inputs).mean(1))).mean()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a Hugging Face model")
    parser.add_argument("calibration", type=Path)
    parser.add_argument("text", type=Path, help="not the calibration's")
    parser.add_argument("output", type=Path)
    parser.add_argument("--contexts", type=int, default=8)
    parser.add_argument("--dtype", default="float32", help="bfloat16 saves memory, but ruins Pythia")
    args = parser.parse_args()

    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_pretrained(args.folder, dtype=args.dtype).eval()
    head = model.get_output_embeddings()
    head.weight = torch.nn.Parameter(head.weight.detach().clone())
    results: dict[str, dict[str, Any]] = defaultdict(lambda: {"kl": [0.0] * 3, "surveys": []})
    errors = defaultdict(list)
    informed = ["--imatrix", args.calibration]

    with tempfile.TemporaryDirectory() as scratch:
        whole, coarse = Path(scratch, "whole.gguf"), Path(scratch, "coarse.gguf")
        convert("-t", "F16", "-o", whole, args.folder)
        weights, calibration = read_tensors(whole), gguf.GGUFReader(args.calibration)
        exact = matrices(AutoModelForCausalLM.from_pretrained(args.folder, dtype="auto"))
        for way, options in enumerate([[], [*informed, "--no-compensate"], informed]):
            back = f"{scratch}/{way}/"
            convert("--force", "--pure", "-t", "Q4_0", *options, "-o", coarse, whole)
            convert("-t", "F16", "--base", args.folder, "-o", back, coarse)
            rounded = read_tensors(coarse)
            for names, matrix in matrices(AutoModelForCausalLM.from_pretrained(back, dtype="auto")).items():
                # A mapped file need not fit in memory.
                kept = f"{scratch}/{way}-{names[0]}"
                torch.save((matrix.data.float() - exact[names].data.float()).bfloat16(), kept)
                errors[names].append(torch.load(kept, mmap=True))
                for name in names if way < 2 else ():
                    source = name if name in weights else TABLE
                    known = read_inputs(calibration, source) if way else None
                    results[name]["surveys"].append(survey(weights[source], rounded[source], known))
            if way == 0:
                source = HEAD if HEAD in weights else TABLE
                guesses = guess_head_inputs(weights, calibration)
                results[HEAD]["guesses"] = [
                    survey(weights[source], rounded[source], each) for each in guesses
                ]
        results[HEAD]["scale"] = 1 / getattr(model.config, "logits_scaling", 1)
        del exact

    # GPT-2 keeps its layers' matrices transposed.
    def add_costs(names: tuple[str, ...], matrix: Any) -> None:
        axis = 0 if model.config.model_type == "gpt2" and names[0].startswith("blk") else -1
        for way, error in enumerate(errors[names]):
            costs = (matrix.grad * error).sum(axis, dtype=torch.float32).square()
            for name, part in zip(names, costs.chunk(len(names), -1), strict=True):
                results[name]["kl"][way] += float(part.sum()) / (2 * args.contexts * SCORED)
        matrix.grad = None

    for names, matrix in matrices(model).items():
        matrix.register_post_accumulate_grad_hook(partial(add_costs, names))
    tokens = AutoTokenizer.from_pretrained(args.folder)(args.text.read_text(), return_tensors="pt").input_ids
    for start in torch.linspace(0, tokens.shape[1] - CONTEXT, args.contexts).long():
        logits = model(tokens[:, start : start + CONTEXT], logits_to_keep=SCORED).logits[0]
        predicted = torch.distributions.Categorical(logits=logits.float())
        predicted.log_prob(predicted.sample()).sum().backward()
    args.output.write_text(json.dumps(results))


if __name__ == "__main__":
    main()
