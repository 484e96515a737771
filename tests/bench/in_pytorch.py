"""Times a model in transformers two or three ways, and a block of Flux in diffusers two ways.

PYTHONPATH must have python/, unless the package is installed.
OMP_NUM_THREADS sets the number of threads.
"""

import argparse
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, wait
from pathlib import Path
from typing import Any

import ggufkit
import torch
import transformers

Q4_K, NEW_TOKENS, RUNS = 12, 16, 3
BATCHES = 1, 16
Figures = dict[str, str]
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
    path = options.plain
    return transformers.AutoModelForCausalLM.from_pretrained(path.parent, gguf_file=path.name, **settings)


def graph_of_tokens(model: Any, ids: torch.Tensor, compiled: bool) -> Callable[[], object]:
    """A CUDA graph has one greedy step. The static cache has room for the tokens of all runs."""
    cache = transformers.StaticCache(model.config, max_cache_len=(RUNS + 1) * NEW_TOKENS)
    forward, graph = torch.compile(model, fullgraph=True) if compiled else model, torch.cuda.CUDAGraph()

    def step(function: Any) -> None:
        ids.copy_(function(ids, past_key_values=cache).logits.argmax(-1))

    # The first step sets up the cache.
    for function in model, forward, forward:
        step(function)
    with torch.cuda.graph(graph):
        step(forward)

    # The graph does not keep its tensors alive.
    return lambda: [(graph.replay(), cache, ids) for _ in range(NEW_TOKENS)]


def peak_bytes(device: str) -> int:
    if device != "cpu":
        return int(torch.cuda.max_memory_allocated(device))
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024


class Runner:
    """One contender at one batch size, in a process of its own. Each stage returns its figures."""

    model: Any

    def start(self, contender: str, batch: int, options: argparse.Namespace) -> Figures:
        self.contender, self.batch, self.options, self.device = contender, batch, options, options.device
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        torch.manual_seed(1)
        torch.set_grad_enabled(False)

        # Importing and starting the GPU are not timed.
        torch.zeros(1, device=self.device)
        _ = ggufkit.load_model, transformers.AutoModelForCausalLM, transformers.LlamaForCausalLM
        return {}

    def load(self) -> Figures:
        seconds = timed(self.device, lambda: setattr(self, "model", load(self.contender, self.options)), 1)
        return {
            "Loading, s": f"{seconds:.1f}",
            "Weights, MiB": f"{self.model.get_memory_footprint() / 2**20:.0f}",
        }

    def prepare(self) -> Figures:
        ids, name = torch.randint(1000, (self.batch, 1), device=self.device), f"Batch {self.batch}"
        if self.device == "cpu":
            settings = dict(
                do_sample=False, min_new_tokens=NEW_TOKENS, max_new_tokens=NEW_TOKENS, pad_token_id=0
            )
            self.ways = {
                name: lambda: self.model.generate(ids, attention_mask=torch.ones_like(ids), **settings)
            }
        else:
            self.ways = {name: graph_of_tokens(self.model, ids, False)}
            if self.options.compile:
                self.ways[name + ", compiled"] = graph_of_tokens(self.model, ids, True)
        return {}

    def measure(self) -> Figures:
        tokens = self.batch * NEW_TOKENS
        figures = {name: f"{tokens / timed(self.device, way, RUNS):.1f}" for name, way in self.ways.items()}
        if self.batch == 1:
            figures["Peak, MiB"] = f"{peak_bytes(self.device) / 2**20:.0f}"
            ids = torch.randint(1000, (1, self.options.prompt), device=self.device)
            seconds = timed(self.device, lambda: self.model(ids, logits_to_keep=1), RUNS)
            figures["Prompt"] = f"{self.options.prompt / seconds:.0f}"
        return figures


RUNNER = Runner()


def run_stage(stage: str, *arguments: object) -> Figures:
    figures: Figures = getattr(RUNNER, stage)(*arguments)
    return figures


def measure_models(options: argparse.Namespace) -> None:
    """Compiling takes minutes, so what is not timed goes on in all processes at once."""
    contenders = CONTENDERS if options.plain else CONTENDERS[::2]
    context = multiprocessing.get_context("spawn")
    pools = {(name, batch): ProcessPoolExecutor(1, context) for name in contenders for batch in BATCHES}
    for stage in "start", "load", "prepare", "measure":
        jobs = {}
        for key, pool in pools.items():
            jobs[key] = pool.submit(run_stage, stage, *((*key, options) if stage == "start" else ()))
            if stage in ("load", "measure"):
                wait([jobs[key]])
        for key, job in jobs.items():
            for label, figure in ({"Failed": job.exception()} if job.exception() else job.result()).items():
                print(f"{key[0]:26} {label:20} {figure}", flush=True)
            if job.exception() or stage == "measure":
                pools.pop(key).shutdown()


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
    theirs = timed(device, lambda: block(*inputs), RUNS)
    ggufkit.patch_diffusers()
    ours = timed(device, lambda: block(*inputs), RUNS)
    print(
        f"A Flux block in Q4_K, {tokens} tokens: {theirs:.3g} s, patched {ours:.3g} s, {theirs / ours:.2f}x"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="the original model")
    parser.add_argument("model", type=Path, nargs="?", help="its Q4_K_M, which may be tiled")
    parser.add_argument("--plain", type=Path, help="a Q4_K_M without tiles, to time transformers' loader too")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--compile", action="store_true", help="on a GPU, also with torch.compile")
    parser.add_argument("--dtype", default="bfloat16", help="of load_model's activations")
    parser.add_argument("--prompt", type=int, default=2048, help="its length in tokens")
    parser.add_argument("--flux", type=int, default=4096, help="the image's tokens, or 0")
    options = parser.parse_args()

    print("Targets, for an 8B model on an H100: 1.5x BF16's speed at both batches, 0.9x on the prompt,")
    print("weights in the file's size plus 5%, loading in 3 s, and 1.3x on the Flux block.")
    if options.model:
        print(f"The file has {options.model.stat().st_size / 2**20:.0f} MiB. Speeds are in tokens a second.")
        measure_models(options)
    if options.flux:
        measure_flux(options.device, options.flux)


if __name__ == "__main__":
    main()
