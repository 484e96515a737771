#!/usr/bin/env python3
"""Fit the constants of lib/plan/size/harm.c to what fisher.py measured.

Each tensor's KL divergence is set against the planner's measure of its errors. The fit has the least mean of
their ratio, over weights and models: that is the factor by which an allocation misses the best. A constant
has one figure without an imatrix, and one with. A model's factor has a third, with compensation.
"""

import argparse
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
Model = dict[str, Any]
ROLES = ["attn_q", "attn_k", "attn_v", "attn_qkv", "attn_output", "ffn_up", "ffn_gate", "ffn_down"]
ROLES += ["ffn_up_exps", "ffn_gate_exps", "ffn_down_exps"]
PLACES = ["first", "early", "middle", "late", "last"]
TERMS = ROLES + [f"{part} {place}" for part in ("attn", "ffn") for place in PLACES if place != "middle"]


@dataclass
class Case:
    terms: list[str]
    ratio: float  # of the divergence to the planner's measure
    share: float  # of the model's layers' weights


def survey(model: Model, name: str, way: int) -> dict[str, float]:
    """The planner measures errors without compensation, even where the output will have it."""
    found: dict[str, float] = model[name]["surveys"][min(way, 1)]
    return found


def left(sample: dict[str, float], way: int) -> float:
    return 1 - sample["cancelled"] if way == 2 else 1


def cases(model: Model, way: int) -> list[Case]:
    layers = len({name.split(".")[1] for name in model if name.startswith("blk.")})
    total = sum(survey(model, name, way)["weights"] for name in model if name.startswith("blk."))
    found = []
    for role in (role for role in ROLES if f"blk.0.{role}.weight" in model):
        names = [f"blk.{layer}.{role}.weight" for layer in range(layers)]
        usual = float(np.median([survey(model, name, way)["peakiness"] for name in names]))
        for layer, name in enumerate(names):
            sample = survey(model, name, way)
            error = sample["error"] / sample["norm"] * sample["peakiness"] / usual * left(sample, way)
            place = 0 if layer == 0 else 4 if layer == layers - 1 else 1 + 3 * layer // layers
            terms = [role, f"{role.split('_')[0]} {PLACES[place]}"]
            found.append(Case(terms, model[name]["kl"][way] * layers / error, sample["weights"] / total))
    return found


def end_ratios(model: Model) -> dict[str, float]:
    """For the embeddings and the output matrix, the divergence over each of the planner's measures."""
    table, head = model["token_embd.weight"], model["output.weight"]
    plain, measured = head["surveys"]

    def logit(sample: dict[str, float]) -> float:
        return sample["error"] * sample["input_squares"] / sample["rows"] * float(head["scale"]) ** 2

    return {
        "table": table["kl"][0] * table["surveys"][0]["norm"] / table["surveys"][0]["error"],
        "blind head": head["kl"][0] * plain["norm"] / plain["error"],
        "logit, from gains": head["kl"][0] / logit(head["guesses"][0]),
        "logit, from the last layer": head["kl"][0] / logit(head["guesses"][1]),
        "logit, measured": head["kl"][1] / logit(measured),
        "logit, compensated": head["kl"][2] / logit(measured) / left(measured, 2),
    }


def design(cases: list[Case]) -> Array:
    return np.array([[term in case.terms for term in TERMS] for case in cases], float)


def fit(models: list[list[Case]]) -> Array:
    """The terms' logarithms, by small steps of reweighted least squares.

    Each model has a factor of its own, and those multiply to 1. Otherwise a role that only one model has
    would stand for that model's whole sensitivity.
    """
    cases = [case for model in models for case in model]
    owners = np.repeat(np.eye(len(models)) - 1 / len(models), [len(model) for model in models], axis=0)
    terms, ratios = np.hstack([design(cases), owners]), np.array([case.ratio for case in cases])
    roots = np.sqrt([case.share for case in cases])
    solver = np.linalg.pinv(terms * roots[:, None]) * roots
    logs: Array = solver @ np.log(ratios)
    for _ in range(300):
        logs += np.clip(0.1 * solver @ (ratios / np.exp(terms @ logs) - 1), -0.05, 0.05)
    return logs[: len(TERMS)]


def regret(cases: list[Case], logs: Array) -> float:
    misses = np.array([case.ratio for case in cases]) / np.exp(design(cases) @ logs)
    shares = [case.share for case in cases]
    return float(np.average(misses, weights=shares) / np.exp(np.average(np.log(misses), weights=shares)))


def show(label: str, figures: Iterable[float]) -> None:
    print(f"{label:40}", *(f"{figure:6.2f}" for figure in figures))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, nargs="+", help="as fisher.py writes them")
    parser.add_argument("--held-out", type=Path, action="append", default=[], help="judged, but not fitted")
    args = parser.parse_args()

    models = {path: json.loads(path.read_text()) for path in args.models + args.held_out}
    blind, informed = (
        fit([[case for way in ways for case in cases(models[path], way)] for path in args.models])
        for ways in ([0], [1, 2])
    )
    for term, values in zip(TERMS, np.exp([blind, informed]).T, strict=True):
        show(term, values)
    ends = [end_ratios(models[path]) for path in args.models]
    for term in ends[0]:
        values = np.array([ratios[term] for ratios in ends])
        show(f"{term}: mean, least, most", [np.exp(np.log(values).mean()), values.min(), values.max()])
    for path, model in models.items():
        regrets = (regret(cases(model, way), logs) for way, logs in enumerate([blind, informed, informed]))
        show(f"{path.stem}: the fit leaves a factor of", regrets)


if __name__ == "__main__":
    main()
