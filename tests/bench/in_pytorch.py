"""Times a model in transformers three ways, and a block of Flux in diffusers two ways.

PYTHONPATH must have python/, unless the package is installed. Each contender has a process of its own.
OMP_NUM_THREADS sets the number of threads.
"""

import argparse
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import ggufkit
import torch
import transformers

Q4_K, NEW_TOKENS = 12, 16
CONTENDERS = ["BF16 folder", "transformers' GGUF loader", "ggufkit.load_model"]


def timed(device: str, action: Callable[[], object], runs: int) -> float:
    """The best time. On one thread of the CPU that is its own, which other programs change less."""
    clock = time.process_time if device == "cpu" and torch.get_num_threads() == 1 else time.perf_counter
    times = []
    for _ in range(runs):
        start = clock()
        action()
        if device != "cpu":
            torch.cuda.synchronize(device)
        times.append(clock() - start)
    return min(times)


def load(contender: str, options: argparse.Namespace) -> Any:
    if contender == CONTENDERS[2]:
        return ggufkit.load_model(options.model, options.device, dtype=getattr(torch, options.dtype))
    settings = dict(dtype=torch.bfloat16, device_map=options.device)
    if contender == CONTENDERS[0]:
        return transformers.AutoModelForCausalLM.from_pretrained(options.folder, **settings)
    path = options.plain or options.model
    return transformers.AutoModelForCausalLM.from_pretrained(path.parent, gguf_file=path.name, **settings)


def generating(model: Any, device: str, batch: int) -> float:
    """Tokens a second. On a GPU, a static cache makes transformers compile the model into CUDA graphs."""
    ids = torch.randint(1000, (batch, 1), device=device)
    settings = dict(do_sample=False, min_new_tokens=NEW_TOKENS, max_new_tokens=NEW_TOKENS, pad_token_id=0)
    cache = {} if device == "cpu" else dict(cache_implementation="static")
    mask = torch.ones_like(ids)
    return (
        batch
        * NEW_TOKENS
        / timed(device, lambda: model.generate(ids, attention_mask=mask, **settings, **cache), 3)
    )


def peak_bytes(device: str) -> int:
    if device != "cpu":
        return int(torch.cuda.max_memory_allocated(device))
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024


@torch.no_grad()  # type: ignore[misc, unused-ignore]
def measure(contender: str, options: argparse.Namespace) -> str:
    device, models = options.device, []
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    torch.manual_seed(1)

    # Importing is not timed.
    _ = ggufkit.load_model, transformers.AutoModelForCausalLM, transformers.LlamaForCausalLM
    seconds = timed(device, lambda: models.append(load(contender, options)), 1)
    model = models[0]
    one, peak = generating(model, device, 1), peak_bytes(device)
    ids = torch.randint(1000, (1, options.prompt), device=device)
    prompt = options.prompt / timed(device, lambda: model(ids, logits_to_keep=1), 2)
    sizes = f"{model.get_memory_footprint() / 2**20:.0f} | {peak / 2**20:.0f}"
    return f"{one:.1f} | {generating(model, device, 16):.0f} | {prompt:.0f} | {sizes} | {seconds:.1f}"


@torch.no_grad()  # type: ignore[misc, unused-ignore]
def measure_flux(device: str, tokens: int) -> None:
    from diffusers.models.transformers.transformer_flux import FluxTransformerBlock
    from diffusers.quantizers.gguf.utils import GGUFLinear, GGUFParameter

    block = FluxTransformerBlock(3072, 24, 128).to(device, torch.bfloat16)
    for layer in block.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.__class__, layer.compute_dtype = GGUFLinear, torch.bfloat16
            layer.weight = GGUFParameter(ggufkit.ops.encode(layer.weight, Q4_K), quant_type=Q4_K)
    shapes = (1, tokens, 3072), (1, tokens // 8, 3072), (1, 3072)
    inputs = [torch.randn(shape, device=device, dtype=torch.bfloat16) for shape in shapes]
    theirs = timed(device, lambda: block(*inputs), 2)
    ggufkit.patch_diffusers()
    ours = timed(device, lambda: block(*inputs), 2)
    print(
        f"A Flux block in Q4_K, {tokens} tokens: {theirs:.3f} s, patched {ours:.3f} s, {theirs / ours:.2f}x"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="the original model")
    parser.add_argument("model", type=Path, nargs="?", help="its Q4_K_M, which may be tiled")
    parser.add_argument("--plain", type=Path, help="the same without tiles, for transformers' loader")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--dtype", default="bfloat16", help="of load_model's activations")
    parser.add_argument("--prompt", type=int, default=2048, help="its length in tokens")
    parser.add_argument("--flux", type=int, default=4096, help="the image's tokens, or 0")
    options = parser.parse_args()

    print("Targets, for an 8B model on an H100: 1.5x BF16's speed at both batches, 0.9x on the prompt,")
    print("weights in the file's size plus 5%, loading in 3 s, and 1.3x on the Flux block.")
    if options.model:
        print(f"The file has {options.model.stat().st_size / 2**20:.0f} MiB.\n")
        print("| Loaded by | Batch 1 | Batch 16 | Prompt | Weights, MiB | Peak, MiB | Loading, s |")
        for contender in CONTENDERS:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                job = pool.submit(measure, contender, options)
                print(f"| {contender} | {job.exception() or job.result()} |", flush=True)
    if options.flux:
        measure_flux(options.device, options.flux)


if __name__ == "__main__":
    main()
