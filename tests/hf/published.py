"""The tokenizers of published models. They are downloaded only if REQUIRE_DOWNLOADS is set."""

import os
import shutil
from pathlib import Path

from compare import (
    Difference,
    capitals_or_accents,
    check,
    compare_json,
    converted,
    done,
    hangul,
    marks,
    matching,
    not_composed,
)
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import LocalEntryNotFoundError
from transformers import AutoTokenizer

BPE = ["vocab.json", "merges.txt"]

# Each has the older files that say the same as its tokenizer.json, and llama.cpp's differences.
MODELS: dict[str, tuple[list[str], list[Difference]]] = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": ([], []),
    "openai-community/gpt2": (BPE, []),
    "ibm-granite/granite-3.1-1b-a400m-instruct": (BPE, []),
    "EleutherAI/pythia-160m": ([], [not_composed]),
    "FacebookAI/roberta-base": (BPE, [matching(r"\s<mask>")]),
    "sentence-transformers/all-MiniLM-L6-v2": (["vocab.txt"], [marks, hangul]),
    "google-bert/bert-base-cased": (["vocab.txt"], [capitals_or_accents]),
    "google/flan-t5-small": (["spiece.model"], [matching(r"\s(<[\w/]+>|$)")]),
    "FacebookAI/xlm-roberta-base": (["sentencepiece.bpe.model"], []),
}


def fetch(model: str, names: list[str]) -> Path:
    folder = Path(model)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name in ["config.json", "tokenizer_config.json", "README.md", *names]:
        cached = hf_hub_download(model, name, local_files_only=not os.environ.get("REQUIRE_DOWNLOADS"))
        (folder / name).symlink_to(cached)
    return folder


def try_model(model: str, older: list[str], differences: list[Difference]) -> None:
    folder = fetch(model, ["tokenizer.json"])
    theirs = AutoTokenizer.from_pretrained(folder)
    end = theirs.sep_token_id if theirs.eos_token_id is None else theirs.eos_token_id
    with converted(folder) as ours:
        compare_json(model, folder, ours, differences)
        check(
            ours.encode("two words") == theirs.encode("two words") and ours.stops_at(end),
            "it begins and ends a text as transformers does",
        )
    if older:
        original = folder.rename("original")
        with converted(fetch(model, older)) as ours:
            compare_json(f"from {older[0]}", original, ours, differences)
        shutil.rmtree(original)


for model, (older, differences) in MODELS.items():
    try:
        try_model(model, older, differences)
    except LocalEntryNotFoundError as error:
        if os.environ.get("REQUIRE_DOWNLOADS"):
            check(False, f"{model} is downloaded", error)
        else:
            check(True, f"# SKIP {model} is not in the hub's cache")
done()
