"""Compares what we read from a quantized folder with what the library that wrote it decodes. Prints TAP.

Arguments limit it to the cases whose names have one of them.
"""

import contextlib
import dataclasses
import io
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import tiny_models as tiny
import torch
import transformers
from compare import check, done
from families import convert
from llama_model import results
from numpy.typing import NDArray
from quantizers import Quantizer, awq, compressed, fp8, gpt_oss, gptq, modelopt
from tiny_models import TOKENS, save

SIZES = dict(hidden_size=128, intermediate_size=192, num_hidden_layers=2)
EXPERTS = dict(tiny.QWEN_EXPERTS, num_experts=3, moe_intermediate_size=64)
DELTA = (
    tiny.DELTA
    | tiny.DELTA_SECTIONS
    | dict(linear_key_head_dim=64, linear_value_head_dim=64, linear_num_value_heads=8)
)
LLAMA = tiny.causal("Llama", SIZES)
BIASED = tiny.causal("Llama", SIZES, dict(attention_bias=True, mlp_bias=True))
QWEN2 = tiny.causal("Qwen2", SIZES)
QWEN3 = tiny.causal("Qwen3", SIZES, tiny.WIDE)
MOE = tiny.causal("Qwen3Moe", SIZES, tiny.WIDE, EXPERTS)
QWEN35 = tiny.causal(
    "Qwen3_5Moe",
    DELTA,
    tiny.SHARED,
    EXPERTS,
    SIZES,
    dict(shared_expert_intermediate_size=64, num_hidden_layers=4),
)
MLA = tiny.causal(
    "DeepseekV3",
    tiny.MLA,
    SIZES,
    dict(moe_intermediate_size=64, q_lora_rank=64, kv_lora_rank=64, qk_rope_head_dim=32, v_head_dim=32),
)
GPT_OSS = tiny.causal("GptOss", SIZES, tiny.WIDE, tiny.LOCAL, dict(intermediate_size=128, sliding_window=8))
GEMMA4 = tiny.causal("Gemma4", tiny.GEMMA4_EXPERTS, dict(intermediate_size=128, moe_intermediate_size=64))
GPT2 = tiny.Case("GPT2LMHeadModel", tiny.UNGROUPED | SIZES | dict(intermediate_size=None))
TURNED = tiny.seeing(
    "Qwen3VLMoe", SIZES | tiny.WIDE | tiny.SECTIONS | EXPERTS, tiny.QWEN3_VL, edit=tiny.turn_experts
)
FAINT = tiny.causal(
    "Llama", SIZES, edit=tiny.edit_tensors(lambda all: [data.mul_(1e-4) for data in all.values()])
)

# The classes whose NVFP4 gains scales, and one whose does not.
SCALED = "Llama|Mixtral|Gemma4|NemotronH|Qwen3(Moe|_5|_5Moe)?For|Qwen2For"

# Where the library itself rounds to BF16, or multiplies in another order.
ROUNDED, REORDERED = 2**-7, 2**-22


@dataclasses.dataclass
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
    Trial(
        "compressed-tensors' INT4 with zero points", LLAMA, compressed("W4A16_ASYM", group_size=64), "Q8_0"
    ),
    Trial(
        "compressed-tensors' INT4 with F32 scales",
        LLAMA,
        compressed("W4A16", torch.float32, group_size=64),
        "F32",
    ),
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
    Trial("ModelOpt's NVFP4 of Gemma 4", GEMMA4, modelopt("NVFP4_DEFAULT_CFG"), "NVFP4", REORDERED),
    Trial("ModelOpt's FP8", LLAMA, modelopt("FP8_DEFAULT_CFG"), "F32"),
    Trial("ModelOpt's INT8", LLAMA, modelopt("INT8_WEIGHT_ONLY_CFG"), "F32"),
]


def weights_of(path: Path) -> dict[str, NDArray[Any]]:
    """As the gguf package decodes them, times their scales. AutoGPTQ's biases of zeros are left out."""
    found = {
        each.name: gguf.dequantize(each.data, each.tensor_type) for each in gguf.GGUFReader(path).tensors
    }
    for name in [name for name in found if name.endswith("scale") and "ffn_gate_inp" not in name]:
        scales, weight = found.pop(name), name.removesuffix("scale") + "weight"
        if weight in found:
            found[weight] = (found[weight].T * scales).T
    return {name: data for name, data in found.items() if data.any()}


def differing(path: Path, wanted: dict[str, NDArray[Any]], error: float) -> list[str]:
    found = weights_of(path)
    return [
        name
        for name in found.keys() | wanted.keys()
        if name not in found
        or name not in wanted
        or not np.allclose(found[name], wanted[name], rtol=error, atol=0)
    ]


def types_of(path: Path) -> str:
    parts = "attn_", "ffn_down", "ssm_out"
    matrices = [
        each for each in gguf.GGUFReader(path).tensors if len(each.shape) > 1 and each.name.endswith("weight")
    ]
    kinds = {each.tensor_type.name for each in matrices if any(part in each.name for part in parts)}
    return " ".join(sorted(kinds))


def widened(path: Path) -> Path:
    """With F32 weights beside the same scales, since llama.cpp rounds the activations of quantized ones."""
    reader, output = gguf.GGUFReader(path), Path("widened.gguf")
    writer = gguf.GGUFWriter(output, reader.fields["general.architecture"].contents())
    for name, field in reader.fields.items():
        if not name.startswith(("GGUF.", "general.")):
            writer.add_key_value(name, field.contents(), field.types[0], field.types[-1])
    for each in reader.tensors:
        writer.add_tensor(each.name, gguf.dequantize(each.data, each.tensor_type))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return output


def check_running(path: Path, reference: Path, promise: str) -> None:
    shape = torch.Size([len(TOKENS), tiny.VOCABULARY])
    wanted, *found = (results(each, TOKENS, "logits", shape) for each in (reference, path, widened(path)))
    rough, close = (float((each - wanted).norm() / wanted.norm()) for each in found)
    check(rough < 0.5 and close < tiny.GELU, f"{promise}, to {close:.0e}", rough)


def try_trial(trial: Trial) -> None:
    model, folder, floats = tiny.build(trial.model), Path("quantized"), Path("floats")
    save(trial.model, model, folder)
    shutil.copytree(folder, floats, dirs_exist_ok=True)
    with contextlib.redirect_stdout(io.StringIO()):
        decoded = trial.quantizer(model, folder)

    @tiny.edit_tensors
    def put_decoded(tensors: dict[str, torch.Tensor]) -> None:
        """Fused experts give way to those that the library took apart."""
        for name in [name for name in tensors if name.endswith("_proj") and name not in decoded]:
            del tensors[name]
        tensors.update(decoded)

    put_decoded(floats)
    wanted = weights_of(convert(floats, "F32", "reference"))
    whole = convert(folder, "F32", "whole")
    wrong = differing(whole, wanted, trial.error)
    check(bool(decoded) and not wrong, f"{trial.name}: decodes to the library's values", *wrong)

    copy = convert(folder, "COPY", "copy")
    wrong = differing(copy, wanted, trial.error)
    check(
        types_of(copy) == trial.types and not wrong,
        f"{trial.name}: a copy has them as {trial.types}",
        types_of(copy),
        *wrong,
    )
    if "FP4" in trial.types:
        check_running(copy, whole, f"{trial.name}: llama.cpp computes the same from that copy")

    options = [
        "--quiet",
        "--device",
        "cpu",
        "--threads",
        "1",
        "--force",
        "--verify",
        "-t",
        "Q5_0",
        "-o",
        "out.gguf",
    ]
    run = subprocess.run(["gguf-convert", *options, folder], capture_output=True, text=True)
    check(not run.returncode, f"{trial.name}: is quantized and verified", run.stderr)


def try_scales(case: tiny.Case, name: str) -> None:
    """Rows get lengths that NVFP4 fits."""
    sizes = ("intermediate_size", "moe_intermediate_size", "shared_expert_intermediate_size")
    settings = {
        key: 64
        for key in (*sizes, "moe_shared_expert_intermediate_size")
        if key in tiny.COMMON | case.settings
    }
    settings |= DELTA if "Qwen3_5" in name else {}
    case, folder = dataclasses.replace(case, settings=case.settings | settings), Path("tiny")
    save(case, tiny.build(case), folder)
    scaled = convert(folder, "NVFP4", "scaled")
    count = sum(
        each.name.endswith("scale") and each.data.max() < 0.01 for each in gguf.GGUFReader(scaled).tensors
    )
    check(bool(count) != ("Qwen2" in name), f"{name}: gains {count} scales")
    check_running(scaled, convert(scaled, "F32", "folded"), f"{name}: llama.cpp applies them all")


def main() -> None:
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    runs = [(trial.name, partial(try_trial, trial)) for trial in TRIALS]
    for case in tiny.CASES:
        name = f"NVFP4 from floats, {case.name}" + (f", {case.label}" if case.label else "")
        if re.match(SCALED, case.name):
            runs.append((name, partial(try_scales, case, name)))
    for name, run in runs:
        try:
            if any(word in name for word in sys.argv[1:] or [""]):
                run()
        except ValueError as error:
            check(False, f"{name}: converts and loads", str(error))
    done()


if __name__ == "__main__":
    main()
