"""Published models in load_model, beside their dequantized folders in transformers.

They are downloaded only if REQUIRE_DOWNLOADS is set. Arguments name folders to try instead.
"""

import shutil
import sys
from pathlib import Path
from typing import Any

import ggufkit
import torch
import transformers
from checks import check, devices, distance, done, skip, write
from exported import export, load
from hub import fetch
from huggingface_hub.errors import LocalEntryNotFoundError

MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "ibm-granite/granite-3.1-1b-a400m-instruct"]
CHAT = [dict(role="user", content="What is the capital of France?")]


def answer(path: Path, device: str, tiles: bool | None) -> tuple[Any, torch.Tensor, int]:
    """All the tokens, the logits of each new one, and the bytes that the model takes."""
    model = ggufkit.load_model(path, device, tiles=tiles)
    prompt = ggufkit.load_tokenizer(path).apply_chat_template(
        CHAT, add_generation_prompt=True, return_tensors="pt"
    )
    options = dict(do_sample=False, max_new_tokens=10, output_logits=True, return_dict_in_generate=True)
    out = model.generate(**prompt.to(device), **options)
    return out.sequences[0].cpu(), torch.cat(out.logits), model.get_memory_footprint()


def try_model(name: str, folder: Path, device: str) -> None:
    plain = write("gguf-convert", "plain.gguf", "--effort", "fast", "-t", "Q4_K_M", folder)
    tiled = write("gguf-repack", "tiled.gguf", plain)
    runs = {"plain": (plain, None), "tiled": (tiled, None), "tiled, and kept so": (tiled, True)}
    answers = {how: answer(path, device, tiles) for how, (path, tiles) in runs.items()}
    back = export(plain)
    model, tokenizer = load(back), transformers.AutoTokenizer.from_pretrained(back)
    wanted: dict[tuple[int, ...], torch.Tensor] = {}
    for how, (ids, logits, size) in answers.items():
        if (key := tuple(ids.tolist())) not in wanted:
            wanted[key] = model(ids[None, :-1], logits_to_keep=len(logits)).logits[0]
        error, text = distance(logits, wanted[key]), tokenizer.decode(ids[-len(logits) :])
        check(
            error < (1e-4 if device == "cpu" else 0.1),
            f"{name}, {how}: the {device}'s logits match, to {error:.0e}",
        )
        check("Paris" in text, "it answers the question", text)
        check(size < 1.05 * plain.stat().st_size, "and takes no more than its file's size and 5%", size)
    shutil.rmtree(back)


def main() -> None:
    transformers.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    for device in devices():
        for name in sys.argv[1:] or MODELS:
            try:
                try_model(name, Path(name) if sys.argv[1:] else fetch(name), device)
            except LocalEntryNotFoundError:
                skip(f"{name} has not been downloaded", "REQUIRE_DOWNLOADS")
    done()


if __name__ == "__main__":
    main()
