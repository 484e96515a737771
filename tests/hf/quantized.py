"""Compares what we read from a quantized folder with what the library that wrote it decodes. Prints TAP.

Arguments limit it to the cases whose names have one of them.
"""

import contextlib
import io
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
import tiny_models as tiny
import torch
import transformers
from compare import check, done
from families import TOKENS, convert, save
from llama_model import results
from quantizers import Quantizer, awq, compressed, fp8, gpt_oss, gptq, modelopt

SIZES = dict(hidden_size=128, intermediate_size=192, num_hidden_layers=2)
EXPERTS = dict(tiny.QWEN_EXPERTS, num_experts=3, moe_intermediate_size=64)
DELTA = tiny.DELTA | tiny.DELTA_SECTIONS | dict(linear_value_head_dim=64, linear_num_value_heads=8)
LLAMA = tiny.causal("Llama", SIZES)
BIASED = tiny.causal("Llama", SIZES, dict(attention_bias=True, mlp_bias=True))
QWEN2 = tiny.causal("Qwen2", SIZES)
QWEN3 = tiny.causal("Qwen3", SIZES, tiny.WIDE)
MOE = tiny.causal("Qwen3Moe", SIZES, tiny.WIDE, EXPERTS)
QWEN35 = tiny.causal("Qwen3_5Moe", DELTA, tiny.SHARED, EXPERTS, SIZES, dict(shared_expert_intermediate_size=64, num_hidden_layers=4))
MLA = tiny.causal("DeepseekV3", tiny.MLA, SIZES, dict(moe_intermediate_size=64, q_lora_rank=64, kv_lora_rank=64, qk_rope_head_dim=32, v_head_dim=32))
GPT_OSS = tiny.causal("GptOss", SIZES, tiny.WIDE, tiny.LOCAL, dict(intermediate_size=128, sliding_window=8))
GPT2 = tiny.Case("GPT2LMHeadModel", tiny.UNGROUPED | SIZES | dict(intermediate_size=None))
TURNED = tiny.seeing("Qwen3VLMoe", SIZES | tiny.WIDE | tiny.SECTIONS | EXPERTS, tiny.QWEN3_VL, edit=tiny.turn_experts)
FAINT = tiny.causal("Llama", SIZES, edit=tiny.edit_tensors(lambda all: [data.mul_(1e-4) for data in all.values()]))

# Where the library itself rounds to BF16, or multiplies in another order.
ROUNDED, REORDERED = 2**-7, 2**-22


@dataclass
class Trial:
    name: str
    model: tiny.Case
    quantizer: Quantizer
    types: str  # that its quantized matrices have in a copy
    error: float = 0  # allowed, relative to each weight


TRIALS = [
    Trial("FP8 in blocks", MLA, fp8(weight_block_size=(8, 32)), "F32"),
    Trial("FP8 with powers of two", LLAMA, fp8(weight_block_size=(32, 64), scale_fmt="ue8m0"), "F32"),
    Trial("FP8 with one scale", LLAMA, fp8(weight_block_size=None), "F32"),
    Trial("FP8 in stacks", TURNED, fp8(weight_block_size=(32, 64)), "F32"),
    Trial("gpt-oss's MXFP4", GPT_OSS, gpt_oss(), "F32 MXFP4"),
    Trial("GPTQ", QWEN3, gptq(), "Q4_0"),
    Trial("GPTQ of experts", MOE, gptq(group_size=32), "Q4_0"),
    Trial("GPTQ of GPT-2", GPT2, gptq(), "Q4_0"),
    Trial("GPTQ by rows, in 8 bits", LLAMA, gptq(8, -1), "Q8_0"),
    Trial("GPTQ in 2 bits", LLAMA, gptq(2), "Q4_0"),
    Trial("GPTQ with zero points", LLAMA, gptq(sym=False), "Q8_0"),
    Trial("GPTQ with zero points, in 3 bits", LLAMA, gptq(3, sym=False), "Q8_0"),
    Trial("GPTQ with zero points, in 8 bits", LLAMA, gptq(8, sym=False), "F32"),
    Trial("GPTQ in the order of activations", LLAMA, gptq(sym=False, desc_act=True), "F32"),
    Trial("GPTQ in groups of 16", LLAMA, gptq(group_size=16), "F32"),
    Trial("AWQ", LLAMA, awq(), "Q8_0"),
    Trial("AWQ of latent attention", MLA, awq(32), "F32 Q8_0"),
    Trial("compressed-tensors' INT4", QWEN35, compressed("W4A16", group_size=32), "Q4_0"),
    Trial("compressed-tensors' INT4 with zero points", LLAMA, compressed("W4A16_ASYM", group_size=64), "Q8_0"),
    Trial("compressed-tensors' INT4 with F32 scales", LLAMA, compressed("W4A16", torch.float32, group_size=64), "F32"),
    Trial("compressed-tensors' INT4 with faint scales", FAINT, compressed("W4A16", group_size=64), "F32"),
    Trial("compressed-tensors' INT5", LLAMA, compressed("W4A16_ASYM", num_bits=5, group_size=64), "Q8_0"),
    Trial("compressed-tensors' INT8 in words", LLAMA, compressed("W8A16", group_size=64), "Q8_0"),
    Trial("compressed-tensors' INT8", MOE, compressed("W8A8"), "Q8_0"),
    Trial("compressed-tensors' INT8 with zero points", LLAMA, compressed("W8A8", symmetric=False), "F32"),
    Trial("compressed-tensors' FP8 with one scale", LLAMA, compressed("FP8"), "F32"),
    Trial("compressed-tensors' FP8 by rows", LLAMA, compressed("FP8_DYNAMIC"), "F32"),
    Trial("compressed-tensors' FP8 in uneven blocks", LLAMA, compressed("FP8_BLOCK"), "F32"),
    Trial("compressed-tensors' MXFP4", LLAMA, compressed("MXFP4A16"), "MXFP4"),
    Trial("compressed-tensors' NVFP4", QWEN35, compressed("NVFP4"), "NVFP4", ROUNDED),
    Trial("compressed-tensors' NVFP4 with biases", BIASED, compressed("NVFP4A16"), "F32 NVFP4", ROUNDED),
    Trial("compressed-tensors' NVFP4 of Qwen2", QWEN2, compressed("NVFP4"), "F32", ROUNDED),
    Trial("ModelOpt's NVFP4", LLAMA, modelopt("NVFP4_DEFAULT_CFG"), "NVFP4", REORDERED),
    Trial("ModelOpt's NVFP4 of experts", MOE, modelopt("NVFP4_DEFAULT_CFG"), "NVFP4", REORDERED),
    Trial("ModelOpt's FP8", LLAMA, modelopt("FP8_DEFAULT_CFG"), "F32"),
    Trial("ModelOpt's INT8", LLAMA, modelopt("INT8_WEIGHT_ONLY_CFG"), "F32"),
]


def weights_of(path: Path) -> dict[str, np.ndarray]:
    """As the gguf package decodes them, times their scales. AutoGPTQ's biases of zeros are left out."""
    found = {each.name: gguf.dequantize(each.data, each.tensor_type) for each in gguf.GGUFReader(path).tensors}
    for name in [name for name in found if name.endswith("scale")]:
        scales, weight = found.pop(name), name.removesuffix("scale") + "weight"
        if weight in found:
            found[weight] = (found[weight].T * scales).T
    return {name: data for name, data in found.items() if data.any()}


def differing(path: Path, wanted: dict[str, np.ndarray], error: float) -> list[str]:
    found = weights_of(path)
    return [
        name
        for name in found.keys() | wanted.keys()
        if name not in found or name not in wanted or not np.allclose(found[name], wanted[name], rtol=error, atol=0)
    ]


def types_of(path: Path) -> str:
    parts = "attn_", "ffn_down", "ssm_out"
    matrices = [each for each in gguf.GGUFReader(path).tensors if len(each.shape) > 1 and each.name.endswith("weight")]
    kinds = {each.tensor_type.name for each in matrices if any(part in each.name for part in parts)}
    return " ".join(sorted(kinds))


def error_of(path: Path, reference: Path) -> float:
    found, wanted = (results(each, TOKENS, "logits", torch.Size([len(TOKENS), tiny.VOCABULARY])) for each in (path, reference))
    return float((found - wanted).norm() / wanted.norm())


def try_trial(trial: Trial) -> None:
    model, folder, floats = tiny.build(trial.model), Path("quantized"), Path("floats")
    save(trial.model, model, folder)
    shutil.copytree(folder, floats, dirs_exist_ok=True)
    with contextlib.redirect_stdout(io.StringIO()):
        decoded = trial.quantizer(model, folder)
    tiny.edit_tensors(lambda tensors: tensors.update(decoded))(floats)
    reference = convert(floats, "F32", "reference")
    wanted = weights_of(reference)
    wrong = differing(convert(folder, "F32", "whole"), wanted, trial.error)
    check(bool(decoded) and not wrong, f"{trial.name}: decodes to the library's values", *wrong)

    copy = convert(folder, "COPY", "copy")
    wrong = differing(copy, wanted, trial.error)
    check(types_of(copy) == trial.types and not wrong, f"{trial.name}: a copy has them as {trial.types}", types_of(copy), *wrong)
    if "FP4" in trial.types:
        error = error_of(copy, reference)
        check(error < 0.1, f"{trial.name}: llama.cpp runs that copy, to {error:.0e}")

    options = ["--quiet", "--device", "cpu", "--threads", "1", "--force", "--verify", "-t", "Q5_0", "-o", "out.gguf"]
    run = subprocess.run(["gguf-convert", *options, folder], capture_output=True, text=True)
    check(not run.returncode, f"{trial.name}: is quantized and verified", run.stderr)


def main() -> None:
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    for trial in TRIALS:
        try:
            if any(word in trial.name for word in sys.argv[1:] or [""]):
                try_trial(trial)
        except ValueError as error:
            check(False, f"{trial.name}: converts and loads", str(error))
    done()


if __name__ == "__main__":
    main()
