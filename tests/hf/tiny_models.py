"""A tiny random model of every family, from transformers."""

import copy
import json
import shutil
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file, save_file

Config = dict[str, Any]
VOCABULARY = 96
TOKENS = [4 + 37 * place % (VOCABULARY - 4) for place in range(24)]


@dataclass
class Case:
    name: str  # of its class
    settings: Config = field(default_factory=dict)
    error: float = 2e-5  # allowed, relative to the logits. llama.cpp's GELU is a table in F16.
    label: str = ""
    outer: Config | None = None  # for a model with a vision tower; the settings are its text_config
    edit: Callable[[Path], None] | None = None  # makes the saved folder like those that are published


def rope(kind: str = "default", theta: float = 3000.0, **settings: Any) -> Config:
    return {"rope_parameters": {"rope_type": kind, "rope_theta": theta, **settings}}


def layers(*kinds: str) -> Config:
    return {"layer_types": [kind + "_attention" for kind in kinds], "num_hidden_layers": len(kinds)}


GELU = 2e-3
COMMON: Config = dict(
    vocab_size=VOCABULARY,
    hidden_size=64,
    intermediate_size=96,
    num_hidden_layers=4,
    num_attention_heads=4,
    num_key_value_heads=2,
    max_position_embeddings=128,
    pad_token_id=1,
    bos_token_id=2,
    eos_token_id=3,
)
WIDE = dict(head_dim=32)
EXPERTS = dict(num_experts_per_tok=2, moe_intermediate_size=48)
LOCAL = dict(num_local_experts=11, num_experts_per_tok=2)
QWEN_EXPERTS = dict(EXPERTS, num_experts=11, norm_topk_prob=True)
SHARED = dict(QWEN_EXPERTS, shared_expert_intermediate_size=80)
ROUTED: Config = dict(EXPERTS, n_routed_experts=12, n_group=3, topk_group=2, routed_scaling_factor=1.5)
DELTA = dict(
    WIDE, linear_key_head_dim=16, linear_value_head_dim=16, linear_num_key_heads=2, linear_num_value_heads=6
)
MLA = dict(
    ROUTED,
    num_key_value_heads=4,
    kv_lora_rank=32,
    q_lora_rank=40,
    qk_rope_head_dim=8,
    qk_nope_head_dim=16,
    v_head_dim=24,
    first_k_dense_replace=1,
)
MULTIPLIERS: Config = dict(
    attention_multiplier=0.1, embedding_multiplier=3.0, residual_multiplier=0.5, logits_scaling=2.0
)
GRANITE_HYBRID = dict(
    MULTIPLIERS | LOCAL | layers("linear", "full", "linear", "linear"),
    shared_intermediate_size=80,
    mamba_n_heads=8,
    mamba_d_head=16,
    mamba_d_state=16,
    mamba_chunk_size=8,
    position_embedding_type="nope",
)
NEMOTRON = dict(WIDE, mamba_num_heads=8, mamba_head_dim=16, ssm_state_size=16, n_groups=2, chunk_size=8)
NEMOTRON_EXPERTS = dict(
    NEMOTRON | ROUTED,
    layers_block_type=["linear_attention", "moe", "full_attention", "moe"],
    moe_shared_expert_intermediate_size=80,
)
LFM2 = dict(layer_types=["conv", "full_attention", "conv", "full_attention"])
GEMMA = dict(WIDE, sliding_window=8, query_pre_attn_scalar=32)
GEMMA4 = dict(
    WIDE | layers("sliding", "sliding", "full", "sliding", "full"),
    sliding_window=8,
    global_head_dim=64,
    vocab_size_per_layer_input=VOCABULARY,
    hidden_size_per_layer_input=16,
    final_logit_softcapping=20.0,
)
GEMMA4_EXPERTS = dict(
    GEMMA4,
    hidden_size_per_layer_input=0,
    enable_moe_block=True,
    num_experts=11,
    top_k_experts=2,
    moe_intermediate_size=48,
    attention_k_eq_v=True,
    final_logit_softcapping=None,
    num_global_key_value_heads=1,
)
T5 = dict(d_model=64, d_kv=24, d_ff=96, num_layers=2, num_heads=4, decoder_start_token_id=1)
UNGROUPED = dict(num_key_value_heads=None)
YARN = dict(factor=4.0, original_max_position_embeddings=32)
LLAMA3 = rope(
    "llama3", factor=8.0, low_freq_factor=1.0, high_freq_factor=4.0, original_max_position_embeddings=32
)
LONGROPE = rope(
    "longrope",
    partial_rotary_factor=0.75,
    short_factor=[1.0, 1.1, 1.3, 1.5, 2.0, 3.0],
    long_factor=[1.0, 2.0, 3.0, 4.0, 5.0, 6.0],
)
OLMO3_YARN = dict(
    sliding_window=8,
    rope_parameters=dict(
        sliding_attention=rope()["rope_parameters"], full_attention=rope("yarn", **YARN)["rope_parameters"]
    ),
)
SECTIONS = rope(mrope_section=[6, 5, 5], mrope_interleaved=True)
DELTA_SECTIONS = rope(mrope_section=[2, 1, 1], mrope_interleaved=True, partial_rotary_factor=0.25)
TOWER = dict(hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2)
QWEN_TOWER = dict(depth=1, hidden_size=16, intermediate_size=16, num_heads=2, out_hidden_size=64)
QWEN3_VL = dict(vision_config=dict(QWEN_TOWER, deepstack_visual_indexes=[0]))


def edit_config(change: Callable[[Config], object]) -> Callable[[Path], None]:
    def edit(folder: Path) -> None:
        config = json.loads((folder / "config.json").read_text())
        change(config)
        (folder / "config.json").write_text(json.dumps(config))

    return edit


def edit_tensors(change: Callable[[dict[str, torch.Tensor]], object]) -> Callable[[Path], None]:
    def edit(folder: Path) -> None:
        tensors = {name: data.clone() for name, data in load_file(folder / "model.safetensors").items()}
        change(tensors)
        save_file({name: data.contiguous() for name, data in tensors.items()}, folder / "model.safetensors")

    return edit


@edit_tensors
def turn_experts(tensors: dict[str, torch.Tensor]) -> None:
    tensors |= {name: data.mT for name, data in tensors.items() if ".experts." in name}


@edit_tensors
def add_qwen_mtp(tensors: dict[str, torch.Tensor]) -> None:
    last = {name.split("layers.3.")[1]: data for name, data in tensors.items() if "layers.3." in name}
    tensors |= {"mtp.layers.0." + name: data.clone() for name, data in last.items()}
    tensors["mtp.fc.weight"] = torch.randn(64, 128)
    for name in "norm", "pre_fc_norm_embedding", "pre_fc_norm_hidden":
        tensors[f"mtp.{name}.weight"] = torch.randn(64)


@edit_tensors
def add_glm_mtp(tensors: dict[str, torch.Tensor]) -> None:
    tensors |= {
        name.replace("s.3.", "s.4.", 1): data.clone() for name, data in tensors.items() if "layers.3." in name
    }
    shapes = {"eh_proj": (64, 128), "enorm": (64,), "hnorm": (64,), "shared_head.norm": (64,)}
    shapes |= {"embed_tokens": (VOCABULARY, 64), "shared_head.head": (VOCABULARY, 64)}
    tensors |= {f"model.layers.4.{name}.weight": torch.randn(shape) for name, shape in shapes.items()}


def causal(name: str, *settings: Config, **rest: Any) -> Case:
    return Case(
        name + "ForCausalLM", {key: value for part in settings for key, value in part.items()}, **rest
    )


def seeing(name: str, settings: Config, outer: Config, **rest: Any) -> Case:
    return Case(name + "ForConditionalGeneration", settings, outer=outer, **rest)


CASES = [
    causal("Qwen3_5", DELTA, DELTA_SECTIONS, error=3e-4),
    seeing("Qwen3_5", DELTA | DELTA_SECTIONS, dict(vision_config=QWEN_TOWER), error=3e-4, edit=add_qwen_mtp),
    causal("Qwen3_5Moe", DELTA, DELTA_SECTIONS, SHARED, error=3e-4),
    seeing(
        "Qwen3_5Moe",
        DELTA | DELTA_SECTIONS | SHARED,
        dict(vision_config=QWEN_TOWER),
        error=3e-4,
        edit=add_qwen_mtp,
    ),
    causal("Qwen3", WIDE, dict(tie_word_embeddings=True)),
    causal("Qwen3", WIDE, rope("yarn", **YARN), label="yarn"),
    Case("Qwen3Model", WIDE),
    causal("Llama", rope()),
    causal("Llama", WIDE, LLAMA3, dict(attention_bias=True, mlp_bias=True), label="llama3, biases"),
    causal("Llama", rope("linear", factor=2.0), label="linear"),
    causal("Mistral", WIDE, dict(sliding_window=None)),
    causal("Mixtral", LOCAL),
    causal("Gemma4", GEMMA4, dict(num_kv_shared_layers=2, use_double_wide_mlp=True), error=4e-3),
    seeing("Gemma4", GEMMA4_EXPERTS, {}, error=4e-3),
    causal("Qwen3Moe", WIDE, QWEN_EXPERTS),
    causal("Qwen2"),
    causal("Qwen2", rope("yarn", **YARN, attention_factor=1.4), label="attention_factor"),
    causal("Gemma3", GEMMA, dict(num_hidden_layers=7, query_pre_attn_scalar=20), error=GELU),
    seeing(
        "Gemma3",
        GEMMA
        | layers("sliding", "full", "sliding", "full")
        | dict(rope_scaling=dict(rope_type="linear", factor=8.0), rope_theta=5e4, rope_local_base_freq=500.0),
        dict(vision_config=dict(TOWER, image_size=32, patch_size=8), mm_tokens_per_image=4),
        error=GELU,
    ),
    causal("GptOss", WIDE, LOCAL, rope("yarn", **YARN, truncate=True), dict(sliding_window=8)),
    causal(
        "Ministral3",
        WIDE,
        rope(
            "yarn",
            factor=16.0,
            original_max_position_embeddings=8,
            mscale=1.0,
            mscale_all_dim=1.0,
            llama_4_scaling_beta=0.1,
        ),
    ),
    seeing(
        "Mistral3",
        dict(WIDE, model_type="mistral", sliding_window=None),
        dict(vision_config=dict(TOWER, head_dim=8), tie_word_embeddings=False),
    ),
    causal(
        "Ministral3",
        WIDE,
        rope("yarn", **YARN, mscale=0.8, mscale_all_dim=0.5, llama_4_scaling_beta=0.1),
        label="mscale",
    ),
    causal("Glm4Moe", WIDE, ROUTED, dict(attention_bias=True, use_qk_norm=True), edit=add_glm_mtp),
    causal("Glm4Moe", WIDE, ROUTED, label="without its MTP tensors"),
    causal("DeepseekV2", MLA, dict(q_lora_rank=None, topk_method="greedy"), error=1e-4),
    causal(
        "DeepseekV3", MLA, rope("yarn", **YARN, mscale=0.7, mscale_all_dim=0.7), error=1e-4, edit=add_glm_mtp
    ),
    causal("DeepseekV3", MLA, dict(rope_interleave=False), error=1e-4, label="rope in halves"),
    causal("Glm4MoeLite", MLA, error=1e-4),
    seeing("Qwen3VL", WIDE | SECTIONS, QWEN3_VL),
    seeing("Qwen3VLMoe", WIDE | SECTIONS | QWEN_EXPERTS, QWEN3_VL),
    seeing(
        "Qwen3VLMoe",
        WIDE | SECTIONS | QWEN_EXPERTS | dict(moe_intermediate_size=32),
        QWEN3_VL,
        edit=turn_experts,
        label="experts turned",
    ),
    seeing(
        "Qwen2VL",
        rope(mrope_section=[2, 3, 3]),
        dict(vision_config=dict(depth=1, embed_dim=16, num_heads=2, hidden_size=64)),
        error=GELU,
    ),
    seeing("Qwen2_5_VL", rope(mrope_section=[2, 3, 3]), dict(vision_config=QWEN_TOWER), error=GELU),
    Case("BertModel", UNGROUPED, GELU),
    Case("BertForMaskedLM", UNGROUPED, GELU),
    Case("BertForSequenceClassification", dict(UNGROUPED, num_labels=3), GELU),
    Case("RobertaModel", dict(UNGROUPED, type_vocab_size=1), GELU),
    Case("XLMRobertaForSequenceClassification", dict(UNGROUPED, type_vocab_size=1, num_labels=3), GELU),
    causal("Phi3"),
    causal(
        "Phi3",
        LONGROPE,
        dict(max_position_embeddings=2048, original_max_position_embeddings=512),
        label="longrope",
    ),
    causal("Qwen3Next", DELTA, SHARED, error=5e-4, edit=add_qwen_mtp),
    causal("Granite", MULTIPLIERS),
    causal("GraniteMoe", MULTIPLIERS, LOCAL),
    causal("GraniteMoeShared", MULTIPLIERS, LOCAL, dict(shared_intermediate_size=80)),
    causal("GraniteMoeHybrid", GRANITE_HYBRID),
    causal(
        "GraniteMoeHybrid", GRANITE_HYBRID, dict(num_local_experts=0, num_experts_per_tok=0), label="dense"
    ),
    causal(
        "GraniteMoeHybrid",
        GRANITE_HYBRID,
        layers("full", "full"),
        dict(num_local_experts=0, num_experts_per_tok=0, position_embedding_type="rope"),
        label="no Mamba",
    ),
    causal(
        "NemotronH",
        NEMOTRON,
        dict(layers_block_type=["linear_attention", "mlp", "full_attention", "mlp"]),
        error=5e-4,
    ),
    causal("NemotronH", NEMOTRON_EXPERTS, error=5e-4, label="experts"),
    causal("NemotronH", NEMOTRON_EXPERTS, dict(moe_latent_size=32), error=5e-4, label="latent experts"),
    causal("Lfm2", LFM2, dict(block_multiple_of=16)),
    causal("Lfm2Moe", LFM2, QWEN_EXPERTS),
    causal("MiniMaxM2", WIDE, LOCAL),
    causal(
        "GlmMoeDsa",
        MLA,
        dict(index_head_dim=16, index_n_heads=2, index_topk=128),
        error=1e-4,
        edit=add_glm_mtp,
    ),
    causal("Gemma2", GEMMA, error=GELU),
    causal("Gemma", WIDE, error=GELU),
    causal("MiniMaxM2", WIDE, LOCAL, rope(partial_rotary_factor=0.5), label="partial rope"),
    causal("Glm4", WIDE),
    causal("Olmo2", dict(tie_word_embeddings=True)),
    causal("Olmo3", dict(sliding_window=8)),
    causal("Olmo3", OLMO3_YARN, label="yarn"),
    causal("Olmoe", dict(num_experts=11, num_experts_per_tok=2, num_key_value_heads=4)),
    causal("SmolLM3"),
    causal("SeedOss", WIDE),
    causal("Qwen2Moe", SHARED, dict(norm_topk_prob=False)),
    Case("ModernBertModel", dict(UNGROUPED, local_attention=8, cls_token_id=2, sep_token_id=3), GELU),
    Case("ModernBertForMaskedLM", dict(UNGROUPED, local_attention=8, cls_token_id=2, sep_token_id=3), GELU),
    Case("GPT2LMHeadModel", dict(UNGROUPED, intermediate_size=None), GELU),
    causal("GPTNeoX", UNGROUPED, error=GELU),
    causal("GPTNeoX", UNGROUPED, dict(use_parallel_residual=False), error=GELU, label="serial"),
    Case("T5ForConditionalGeneration", T5, GELU),
    Case(
        "T5ForConditionalGeneration",
        dict(
            T5, feed_forward_proj="gated-gelu", tie_word_embeddings=False, num_layers=3, num_decoder_layers=2
        ),
        GELU,
        "gated",
    ),
]


def build(case: Case) -> Any:
    """Every vector gets noise, so that a norm or bias in the wrong place shows."""
    model_class = getattr(transformers, case.name)
    common = COMMON if case.name[:2] != "T5" else dict(vocab_size=VOCABULARY)
    settings = {
        key: value
        for key, value in (common | case.settings).items()
        if value is not None or key not in COMMON
    }
    if case.outer is not None:
        settings = dict(case.outer, text_config=settings)
    torch.manual_seed(1)
    model = model_class(
        model_class.config_class(**copy.deepcopy(settings), attn_implementation="eager")
    ).eval()
    for name, data in model.state_dict().items():
        if data.is_floating_point() and data.ndim > 1:
            data.normal_(0, 0.1)
        elif data.is_floating_point() and "inv_freq" not in name:
            data += 0.2 * torch.randn_like(data)
    return model


def save(case: Case, model: Any, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    kind = "fallback" if "Gemma4" in case.name else "bytes"
    subprocess.run(["tiny-tokenizer", kind, folder], check=True)
    model.save_pretrained(folder)
    if case.edit:
        case.edit(folder)
