"""Published models, which are downloaded only if REQUIRE_DOWNLOADS is set."""

import os
from pathlib import Path

from huggingface_hub import hf_hub_download


def fetch(model: str) -> Path:
    """The folder is the one in the hub's cache."""
    names = ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
    for name in names + ["modules.json", "1_Pooling/config.json"] * model.startswith("sentence"):
        path = hf_hub_download(model, name, local_files_only=not os.environ.get("REQUIRE_DOWNLOADS"))
    return Path(path.removesuffix(name))
