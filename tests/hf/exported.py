"""The way back: a GGUF file as a folder, and that in transformers."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

import numpy
import transformers
from safetensors.numpy import save_file


def export(model: Path, kind: str = "F32", base: Path | None = None) -> Path:
    folder = Path("back")
    shutil.rmtree(folder, ignore_errors=True)
    options = ["--quiet", "--device", "cpu", "--threads", "1", "-t", kind, "-o", f"{folder}/"]
    options += ["--base", str(base)] if base else []
    run = subprocess.run(["gguf-convert", *options, model], capture_output=True, text=True)
    if run.returncode:
        raise ValueError(run.stderr)
    return folder


def load(folder: Path) -> Any:
    """The configuration is found by its model_type. No weight may be missing but BERT's pooler."""
    name = json.loads((folder / "config.json").read_text())["architectures"][0]
    config = transformers.AutoConfig.from_pretrained(folder)
    model, report = getattr(transformers, name).from_pretrained(
        folder, config=config, attn_implementation="eager", output_loading_info=True
    )
    missing = [key for key in report["missing_keys"] if not key.startswith("pooler.")]
    if missing or type(config) is not model.config_class:
        raise ValueError(f"{type(config).__name__} for {name} lacks {missing}")
    return model


def round_trip(tokenizer: Path) -> Any:
    """The tokenizer in that folder, once it has been through GGUF in the smallest of models."""
    folder, model = Path("smallest"), Path("smallest.gguf")
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(tokenizer, folder)
    own = json.loads((folder / "config.json").read_text())
    config = {key: value for key, value in own.items() if re.search("model_type|token|vocab_size", key)}
    config |= dict(architectures=["LlamaModel"], num_hidden_layers=1, hidden_size=2, num_attention_heads=1)
    (folder / "config.json").write_text(json.dumps(config | dict(max_position_embeddings=512)))

    shapes: dict[str, tuple[int, ...]] = {"embed_tokens": (own["vocab_size"], 2), "norm": (2,)}
    shapes |= {f"layers.0.{name}_layernorm": (2,) for name in ("input", "post_attention")}
    shapes |= {f"layers.0.self_attn.{name}_proj": (2, 2) for name in "qkvo"}
    shapes |= {f"layers.0.mlp.{name}_proj": (2, 2) for name in ("gate", "up", "down")}
    weights = {f"{name}.weight": numpy.ones(shape, numpy.float32) for name, shape in shapes.items()}
    save_file(weights, folder / "model.safetensors")
    model.unlink(missing_ok=True)
    subprocess.run(["gguf-convert", "-q", "-t", "F32", "-o", model, folder], check=True, capture_output=True)
    return transformers.AutoTokenizer.from_pretrained(export(model))
