"""Compares llama.cpp, on our adapters and merges, with PEFT. Prints TAP.

It takes a family for each way in which GGUF rearranges a matrix. Arguments name others, and "" all.
"""

import re
import shutil
import subprocess
import sys
import warnings
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from compare import check, done
from families import expected
from llama_model import results
from tiny_models import CASES, TOKENS, Case, build, save
from transformers.pytorch_utils import Conv1D

FAMILIES = [
    "LlamaForCausalLM",
    "Qwen3_5ForCausalLM",
    "Qwen3NextForCausalLM",
    "GptOssForCausalLM",
    "DeepseekV3ForCausalLM, rope in halves",
    "GraniteMoeSharedForCausalLM",
    "GPT2LMHeadModel",
    "GPTNeoXForCausalLM",
]
BASE, ADAPTER = Path("base"), Path("adapter")

# PEFT does not take a Mamba block's output, and the rest are tried by themselves or are left out of GGUF.
NOT_FOR_PEFT = (
    r"(mamba|mixer)\.out_proj|lm_head|embed_out|visual|vision|projector|pooler|^(cls|head|decoder$)"
)

# The modules to which llama.cpp applies no adapter, by the name of the case.
NOT_FOR_LLAMA = {
    "Deepseek|Glm4MoeLite|GlmMoeDsa": r"self_attn\.[qk]|indexer",
    "Glm4(Moe)?For": "o_proj|down_proj",
    "NemotronH": "latent_proj",
    "Gemma4ForCausal": "per_layer_model_projection",
    "Classification": "classifier",
}


def name_of(case: Case) -> str:
    return case.name + (f", {case.label}" if case.label else "")


def convert(name: str, *arguments: Any, kind: str = "F32") -> Path:
    output = Path(name + ".gguf")
    output.unlink(missing_ok=True)
    options: list[Any] = ["--quiet", "--device", "cpu", "--threads", "1", "-t", kind, "-o", output]
    run = subprocess.run(["gguf-convert", *options, *arguments], capture_output=True, text=True)
    if run.returncode:
        raise ValueError(run.stderr)
    return output


class Trial:
    """A base model, saved as a folder and as GGUF, and the last adapter that was made for it."""

    def __init__(self, case: Case) -> None:
        self.case, self.name = case, name_of(case)
        model = build(case)
        save(case, model, BASE)
        self.plain = expected(case, model)[1]
        self.gguf = convert("base", BASE)
        kinds = (torch.nn.Linear, Conv1D)
        self.matrices = [
            name
            for name, module in model.named_modules()
            if isinstance(module, kinds) and not re.search(NOT_FOR_PEFT, name)
        ]
        self.experts = [
            name for name, data in model.named_parameters() if ".experts." in name and data.ndim == 3
        ]

    def adapt(self, scale: float = 1, **settings: Any) -> None:
        config = peft.LoraConfig(**dict(r=5, lora_alpha=7, target_modules=self.matrices) | settings)
        model = peft.get_peft_model(build(self.case), config).eval()
        for name, data in model.named_parameters():
            if data.requires_grad and ".lora_" in name and "magnitude" not in name:
                data.normal_(0, 0.1)
            elif data.requires_grad:
                data += 0.05 * torch.randn_like(data)
        shutil.rmtree(ADAPTER, ignore_errors=True)
        model.save_pretrained(ADAPTER)
        for module in model.modules():
            if isinstance(module, peft.tuners.lora.LoraLayer):
                module.scale_layer(scale)
        self.kind, self.wanted = expected(self.case, model.base_model.model)

    def compare(self, promise: str, model: Path, adapter: Path | None = None) -> None:
        found = results(model, TOKENS, self.kind, self.wanted.shape, adapter)
        error = float((found - self.wanted).norm() / self.wanted.norm())
        change = float((self.plain - self.wanted).norm() / self.wanted.norm())
        limit = 2 * self.case.error
        check(
            error < limit < change / 10, f"{self.name}: {promise}, to {error:.0e} of a change of {change:.0e}"
        )

    def merged(self, promise: str, value: str = str(ADAPTER)) -> Path:
        merged = convert("merged", "--merge-lora", value, BASE)
        self.compare(promise, merged)
        return merged

    def converted(self, promise: str) -> Path:
        adapter = convert("adapter", "--base", BASE, ADAPTER)
        self.compare(promise, self.gguf, adapter)
        return adapter

    def refused(self, pattern: str, promise: str) -> None:
        try:
            convert("adapter", "--base", BASE, ADAPTER)
            check(False, f"{self.name}: {promise}")
        except ValueError as error:
            check(bool(re.search(pattern, str(error))), f"{self.name}: {promise}", str(error))

    def same(self, promise: str, wanted: Path, *arguments: Any) -> None:
        check(convert("other", *arguments).read_bytes() == wanted.read_bytes(), f"{self.name}: {promise}")


def try_family(trial: Trial) -> None:
    trial.adapt(target_parameters=trial.experts or None)
    merged = trial.merged("a merge into every matrix gives PEFT's results")
    if "rope in halves" not in trial.name:
        trial.same("so does one into the GGUF file", merged, "--merge-lora", ADAPTER, trial.gguf)

    unused = [modules for cases, modules in NOT_FOR_LLAMA.items() if re.search(cases, trial.name)]
    usable = [name for name in trial.matrices if not any(re.search(modules, name) for modules in unused)]
    if usable != trial.matrices:
        trial.refused("applies no adapter", "an adapter that llama.cpp would apply in part is refused")
        trial.adapt(target_modules=usable, target_parameters=trial.experts or None)
        merged = convert("merged", "--merge-lora", ADAPTER, BASE)
    adapter = trial.converted("so does llama.cpp with the adapter")
    trial.same("and merging that gives the same file", merged, "--merge-lora", adapter, trial.gguf)

    trial.adapt(use_dora=True, target_modules=[name for name in trial.matrices if "kv_b_proj" not in name])
    trial.merged("DoRA is merged")


def try_options(trial: Trial) -> None:
    patterns = dict(
        rank_pattern={"k_proj": 2}, alpha_pattern={r"layers\.1\..*up_proj": 20, "_proj": 1, "o_proj": 3}
    )
    cases: dict[str, dict[str, Any]] = {
        "rsLoRA": dict(use_rslora=True),
        "ranks by layer": dict(rank_pattern={"k_proj": 2}),
        "alphas by layer": patterns,
        "both with rsLoRA": patterns | dict(use_rslora=True),
        "the embedding and the head": dict(target_modules=["embed_tokens", "lm_head"]),
    }
    for promise, settings in cases.items():
        trial.adapt(**settings)
        trial.merged(f"{promise}, merged")
        adapter = trial.converted(f"{promise}, as an adapter")
        trial.merged(f"{promise}, merged from that adapter", str(adapter))
    trial.adapt(scale=-0.5)
    trial.merged("a scale", f"{ADAPTER}:-0.5")
    trial.adapt(use_dora=True)
    trial.refused("is DoRA's.*--merge-lora", "DoRA is no adapter for llama.cpp")
    cases = {
        "saved modules": dict(modules_to_save=["embed_tokens", "lm_head", "input_layernorm"]),
        "saved queries": dict(modules_to_save=["q_proj"], target_modules=["k_proj"]),
        "trained biases": dict(bias="all"),
    }
    for promise, settings in cases.items():
        trial.adapt(**settings)
        merged = trial.merged(f"{promise} are merged")
        trial.same("also into the GGUF file", merged, "--merge-lora", ADAPTER, trial.gguf)
        trial.refused("is saved whole", "and are no adapter for llama.cpp")


def try_tied(trial: Trial) -> None:
    cases: dict[str, dict[str, Any]] = {
        "a pair for a tied head": dict(target_modules=["lm_head"]),
        "one for a tied embedding": dict(target_modules=["embed_tokens"]),
        "one for both": dict(target_modules=["embed_tokens"], ensure_weight_tying=True),
        "a saved embedding": dict(modules_to_save=["embed_tokens", "norm"]),
        "one that stays tied": dict(modules_to_save=["embed_tokens"], ensure_weight_tying=True),
    }
    for promise, settings in cases.items():
        trial.adapt(**settings)
        merged = trial.merged(f"{promise} is merged")
        trial.refused("--merge-lora", "and is no adapter for llama.cpp")
    check(merged.stat().st_size == trial.gguf.stat().st_size, f"{trial.name}: that one has no second matrix")


def main() -> None:
    warnings.simplefilter("ignore")
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    words = sys.argv[1:]
    jobs = [
        (case, try_family)
        for case in CASES
        if (any(word in name_of(case) for word in words) if words else name_of(case) in FAMILIES)
    ]
    if not words:
        named = {name_of(case): case for case in reversed(CASES)}
        jobs += [
            (named["LlamaForCausalLM, llama3, biases"], try_options),
            (named["Gemma3ForCausalLM"], try_tied),
        ]
    for case, job in jobs:
        try:
            job(Trial(case))
        except ValueError as error:
            check(False, f"{name_of(case)}: converts and loads", str(error))
    done()


main()
