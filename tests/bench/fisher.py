#!/usr/bin/env python3
"""Measure how much each weight of a small model matters, for fit_harm.py.

Small independent errors e in the weights cost a KL divergence of sum(F * e**2) / 2, where F is the mean
square of the gradient for tokens drawn from the model's own predictions. This writes F, under GGUF's names. A
tied embedding gets one F as a table and one as the output matrix.

Needs: torch and transformers, and gguf-convert on the PATH
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import torch
from safetensors.numpy import load_file, save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

CONTEXT = 128
SCORED = CONTEXT // 2  # the later half, as in llama-perplexity


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="such as openai-community/gpt2")
    parser.add_argument("text", type=Path)
    parser.add_argument("output", type=Path, help="a safetensors file")
    parser.add_argument("--contexts", type=int, default=32)
    args = parser.parse_args()

    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32).eval()
    head = model.get_output_embeddings()
    head.weight = torch.nn.Parameter(head.weight.detach().clone())
    matrices = {name: weights for name, weights in model.named_parameters() if weights.ndim == 2}
    sums = {name: torch.zeros_like(weights) for name, weights in matrices.items()}

    tokenizer = AutoTokenizer.from_pretrained(args.model)
    tokens = tokenizer(args.text.read_text("latin-1"), return_tensors="pt")
    starts = torch.linspace(0, tokens.input_ids.shape[1] - CONTEXT, args.contexts).long()
    for start in starts:
        logits = model(tokens.input_ids[:, start : start + CONTEXT], logits_to_keep=SCORED).logits[0]
        predicted = torch.distributions.Categorical(logits=logits)
        gradients = torch.autograd.grad(predicted.log_prob(predicted.sample()).sum(), list(matrices.values()))
        for name, gradient in zip(matrices, gradients, strict=True):
            sums[name].addcmul_(gradient, gradient, value=1 / (args.contexts * SCORED))

    # Converting a model with F for its weights gives each its name and its order of rows.
    for name, total in sums.items():
        matrices[name].data = total
    model.config.tie_word_embeddings = False
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        converted = Path(folder, "converted.safetensors")
        subprocess.run(["gguf-convert", "--quiet", "-t", "F32", "-o", converted, folder], check=True)
        save_file({name: data for name, data in load_file(converted).items() if data.ndim == 2}, args.output)


if __name__ == "__main__":
    main()
