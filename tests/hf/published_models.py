"""Published models convert, and llama.cpp computes from them what transformers does. Prints TAP.

They are downloaded only if REQUIRE_DOWNLOADS is set. Arguments name other models to try instead.
"""

import os
import subprocess
import sys
from pathlib import Path

import torch
import transformers
from compare import check, done
from exported import export, load
from families import convert
from hub import fetch
from huggingface_hub.errors import LocalEntryNotFoundError
from llama_model import results

MODELS = [
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "openai-community/gpt2",
    "sentence-transformers/all-MiniLM-L6-v2",
    "google/flan-t5-small",
]


def try_model(name: str, folder: Path) -> None:
    config = transformers.AutoConfig.from_pretrained(folder)
    model = getattr(transformers, config.architectures[0]).from_pretrained(folder, dtype=torch.float32)
    ids = transformers.AutoTokenizer.from_pretrained(folder)(
        "Paris is the capital of", return_tensors="pt"
    ).input_ids
    outputs = model(ids, **(dict(decoder_input_ids=ids) if config.is_encoder_decoder else {}))
    if "logits" in outputs:
        kind, wanted = "logits", outputs.logits[0]
    else:
        kind, wanted = "pooled", outputs.last_hidden_state[0].mean(0)
    found = results(convert(folder, "F32", "whole"), ids[0].tolist(), kind, wanted.shape)
    error = float((found - wanted).norm() / wanted.norm())
    check(error < 2e-3, f"{name}: llama.cpp gives the same results, to {error:.0e}")


def try_way_back(name: str, folder: Path) -> None:
    """llama.cpp also rounds the activations of a quantized model, so its logits are only close."""
    quantized = Path("quantized.gguf")
    command = ["llama-quantize", str(convert(folder, "BF16", "half")), str(quantized), "Q4_K_M", "1"]
    subprocess.run(command, check=True, capture_output=True)
    back = export(quantized, "BF16")
    model, tokenizer = load(back).float(), transformers.AutoTokenizer.from_pretrained(back)
    chat = [dict(role="user", content="What is the capital of France?")]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    ids, start = model.generate(**prompt, do_sample=False, max_new_tokens=20)[0], prompt.input_ids.shape[1]
    logits = results(quantized, ids.tolist(), "logits", torch.Size([len(ids), model.config.vocab_size]))
    ours, theirs = tokenizer.decode(ids[start:]), tokenizer.decode(logits[start - 1 : -1].argmax(1))
    promise = (
        f"{name}: llama-quantize's Q4_K_M comes back as a folder that answers, and stops, as llama.cpp does"
    )
    check(ours == theirs and "Paris" in ours and ids[-1] == tokenizer.eos_token_id, promise, ours, theirs)


def main() -> None:
    transformers.logging.disable_progress_bar()
    torch.set_grad_enabled(False)
    for name in sys.argv[1:] or MODELS:
        try:
            try_model(name, fetch(name))
            if name == MODELS[0]:
                try_way_back(name, fetch(name))
        except LocalEntryNotFoundError:
            check(not os.environ.get("REQUIRE_DOWNLOADS"), f"{name} # SKIP it has not been downloaded")
    done()


if __name__ == "__main__":
    main()
