#!/usr/bin/env python3
"""Fit the constants of lib/plan/size/harm.c to what fisher.py measured.

Each tensor's KL divergence under Q4_0's errors is set against the planner's measure of those errors. The fit
has the least mean of their ratio, over weights and models: that is the factor by which an allocation misses
the best. For each MODEL.gguf it reads MODEL.imatrix.gguf and MODEL.fisher in the cache. gguf-convert is taken
from the PATH.
"""

import argparse
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from safetensors.numpy import load_file

Array = np.ndarray[Any, Any]
ROLES = ["attn_q", "attn_k", "attn_v", "attn_qkv", "attn_output", "ffn_up", "ffn_gate", "ffn_down"]
PLACES = ["first", "early", "middle", "late", "last"]
TERMS = ROLES + [f"{part} {place}" for part in ("attn", "ffn") for place in PLACES if place != "middle"]


@dataclass
class Case:
    terms: list[str]
    ratio: float  # of the divergence to the planner's measure
    share: float  # of the model's layers' weights


def read_tensors(path: Path) -> dict[str, Array]:
    return {tensor.name: tensor.data for tensor in gguf.GGUFReader(path).tensors}


def round_trip(model: Path, options: list[str]) -> dict[str, Array]:
    with tempfile.TemporaryDirectory() as folder:
        coarse, back = Path(folder, "coarse.gguf"), Path(folder, "back.gguf")
        subprocess.run(["gguf-convert", "-q", "--pure", *options, model, coarse, "Q4_0"], check=True)
        subprocess.run(["gguf-convert", "-q", coarse, back, "F16"], check=True)
        return read_tensors(back)


def peakiness(importance: Array) -> float:
    positive = importance[importance > 0]
    return float(positive.mean() / np.exp(np.log(positive).mean()))


class Model:
    def __init__(self, path: Path, cache: Path, informed: bool) -> None:
        imatrix = cache / f"{path.stem}.imatrix.gguf"
        self.weights = read_tensors(path)
        self.rounded = round_trip(path, ["--imatrix", str(imatrix)] if informed else [])
        self.fisher = load_file(cache / f"{path.stem}.fisher")
        self.sums = read_tensors(imatrix) if informed else {}
        self.layers = sum(name.endswith("ffn_down.weight") for name in self.weights)

    def importance(self, name: str) -> Array:
        sums: Array = self.sums.get(f"{name}.in_sum2", np.ones(1)).ravel()
        scaled: Array = sums / sums.mean()
        return scaled

    def measure(self, name: str) -> tuple[float, Array, float]:
        """The divergence, each column's squared error, and the weights' sum of squares."""
        source = name if name in self.weights else "token_embd.weight"
        weights = self.weights[source].astype(np.float32)
        errors = (self.rounded[source] - weights) ** 2
        return float((self.fisher[name] * errors).sum() / 2), errors.sum(0), float((weights**2).sum())

    def cases(self) -> list[Case]:
        total = sum(data.size for name, data in self.fisher.items() if name.startswith("blk."))
        cases = []
        for role in (role for role in ROLES if f"blk.0.{role}.weight" in self.weights):
            names = [f"blk.{layer}.{role}.weight" for layer in range(self.layers)]
            peaks = [peakiness(self.importance(name)) for name in names]
            for layer, name in enumerate(names):
                divergence, errors, norm = self.measure(name)
                error = (errors * self.importance(name)).sum() / norm * peaks[layer] / np.median(peaks)
                place = 0 if layer == 0 else 4 if layer == self.layers - 1 else 1 + 3 * layer // self.layers
                terms = [role, f"{role.split('_')[0]} {PLACES[place]}"]
                cases.append(Case(terms, divergence * self.layers / error, self.weights[name].size / total))
        return cases

    def end_ratios(self) -> list[float]:
        """For the table of embeddings, for a logit, and for the output matrix as a whole."""
        table, table_errors, table_norm = self.measure("token_embd.weight")
        head, errors, norm = self.measure("output.weight")
        gains, last = self.weights["output_norm.weight"] ** 2, f"blk.{self.layers - 1}"
        inputs = gains
        if self.sums:
            earlier = self.weights[f"{last}.ffn_norm.weight"] ** 2
            inputs = self.importance(f"{last}.ffn_up.weight") / np.maximum(earlier, 0.01 * earlier.mean())
        logit_error = (errors * gains * inputs / inputs.mean()).sum() / len(self.fisher["output.weight"])
        return [table * table_norm / table_errors.sum(), head / logit_error, head * norm / errors.sum()]


def design(cases: list[Case]) -> Array:
    return np.array([[term in case.terms for term in TERMS] for case in cases], float)


def fit(cases: list[Case]) -> Array:
    """The terms' logarithms, by small steps of reweighted least squares."""
    terms, ratios = design(cases), np.array([case.ratio for case in cases])
    roots = np.sqrt([case.share for case in cases])
    solver = np.linalg.pinv(terms * roots[:, None]) * roots
    logs: Array = solver @ np.log(ratios)
    for _ in range(300):
        logs += np.clip(0.1 * solver @ (ratios / np.exp(terms @ logs) - 1), -0.05, 0.05)
    return logs


def regret(cases: list[Case], predicted: Array) -> float:
    misses, shares = np.array([case.ratio for case in cases]) / predicted, [case.share for case in cases]
    return float(np.average(misses, weights=shares) / np.exp(np.average(np.log(misses), weights=shares)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    parser.add_argument("models", type=Path, nargs="+")
    parser.add_argument("--no-imatrix", action="store_true")
    args = parser.parse_args()

    cases, ends = {}, []
    for path in args.models:
        model = Model(path, args.cache, not args.no_imatrix)
        cases[path.stem] = model.cases()
        ends.append(model.end_ratios())
    logs = fit([case for some in cases.values() for case in some])
    for term, value in zip(TERMS, np.exp(logs), strict=True):
        print(f"{term:12} {value:5.2f}")
    for term, values in zip(("table", "logit", "blind head"), np.transpose(ends), strict=True):
        print(
            f"{term:12} {np.exp(np.log(values).mean()):5.2f}, from {values.min():.2f} to {values.max():.2f}"
        )
    for name, some in cases.items():
        print(f"{name}: the fit leaves a factor of {regret(some, np.exp(design(some) @ logs)):.2f}")


if __name__ == "__main__":
    main()
