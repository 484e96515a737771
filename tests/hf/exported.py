"""The way back: a GGUF file as a folder, and that in transformers."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

import transformers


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
