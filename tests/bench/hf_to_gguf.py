#!/usr/bin/env python3
"""Fetch a small GPT-2, GPT-NeoX or llama model from huggingface.co and write it as an F16 GGUF file.

Needs: pip install numpy ml_dtypes safetensors gguf huggingface_hub
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401 (teaches NumPy bfloat16)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

Array = np.ndarray[Any, Any]
Config = dict[str, Any]


def describe_gpt2(writer: gguf.GGUFWriter, config: Config) -> None:
    writer.add_context_length(config["n_positions"])
    writer.add_embedding_length(config["n_embd"])
    writer.add_feed_forward_length(4 * config["n_embd"])
    writer.add_head_count(config["n_head"])
    writer.add_layer_norm_eps(config["layer_norm_epsilon"])
    writer.add_tokenizer_pre("gpt-2")


def describe_llama(writer: gguf.GGUFWriter, config: Config) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_tokenizer_pre("smollm")


def describe_neox(writer: gguf.GGUFWriter, config: Config) -> None:
    head = config["hidden_size"] // config["num_attention_heads"]
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_rope_dimension_count(int(config["rotary_pct"] * head))
    writer.add_parallel_residual(config["use_parallel_residual"])
    writer.add_tokenizer_pre("olmo")


def add_tokenizer(writer: gguf.GGUFWriter, tokenizer: Config, config: Config) -> None:
    vocabulary = tokenizer["model"]["vocab"] | {t["content"]: t["id"] for t in tokenizer["added_tokens"]}
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    tokens += [f"[PAD{n}]" for n in range(len(tokens), config["vocab_size"])]
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def gpt2_tensors(weights: dict[str, Array], _config: Config) -> Iterator[tuple[str, Array]]:
    """GPT-2 stores its layers' matrices transposed, and its attention masks beside them."""
    for name, data in weights.items():
        if not name.endswith((".attn.bias", ".attn.masked_bias")):
            yield name, data.T if ".c_" in name else data


def llama_tensors(weights: dict[str, Array], config: Config) -> Iterator[tuple[str, Array]]:
    """llama.cpp rotates neighbouring rows of a head, where the checkpoint pairs its two halves."""
    head = config["hidden_size"] // config["num_attention_heads"]
    for name, data in weights.items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            yield name, data.reshape(-1, 2, head // 2, data.shape[1]).swapaxes(1, 2).reshape(data.shape)
        else:
            yield name, data


def neox_tensors(weights: dict[str, Array], config: Config) -> Iterator[tuple[str, Array]]:
    """llama.cpp wants all queries, then keys, then values, where the checkpoint has them head by head."""
    for name, data in weights.items():
        if ".query_key_value." in name:
            by_head = data.reshape(config["num_attention_heads"], 3, -1)
            yield name, by_head.swapaxes(0, 1).reshape(data.shape)
        elif not name.endswith((".attention.bias", ".masked_bias", ".inv_freq")):
            yield name, data


FAMILIES = {
    "gpt2": (gguf.MODEL_ARCH.GPT2, describe_gpt2, gpt2_tensors),
    "gpt_neox": (gguf.MODEL_ARCH.GPTNEOX, describe_neox, neox_tensors),
    "llama": (gguf.MODEL_ARCH.LLAMA, describe_llama, llama_tensors),
}


def count_layers(config: Config) -> int:
    return int(config.get("n_layer") or config["num_hidden_layers"])


def gguf_tensors(weights: dict[str, Array], config: Config) -> Iterator[tuple[str, Array]]:
    """Under llama.cpp's names, and in its order of rows."""
    architecture, _, tensors = FAMILIES[config["model_type"]]
    names = gguf.get_tensor_name_map(architecture, count_layers(config))
    for source, data in tensors(weights, config):
        name = names.get_name(source, try_suffixes=(".weight", ".bias"))
        if name is None:
            raise SystemExit(f"tensor {source} has no GGUF name")
        yield name, data


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="such as openai-community/gpt2")
    parser.add_argument("output", type=Path)
    args = parser.parse_args()

    config = json.loads(Path(hf_hub_download(args.model, "config.json")).read_bytes())
    if config["model_type"] not in FAMILIES:
        parser.error(f"{args.model} is none of {', '.join(FAMILIES)}")
    tokenizer = json.loads(Path(hf_hub_download(args.model, "tokenizer.json")).read_bytes())
    weights = load_file(hf_hub_download(args.model, "model.safetensors"))

    architecture, describe, _ = FAMILIES[config["model_type"]]
    writer = gguf.GGUFWriter(args.output, gguf.MODEL_ARCH_NAMES[architecture])
    describe(writer, config)
    writer.add_name(args.model)
    writer.add_block_count(count_layers(config))
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    add_tokenizer(writer, tokenizer, config)
    for name, data in gguf_tensors(weights, config):
        is_matrix = data.ndim == 2 and not name.startswith("position_embd")
        writer.add_tensor(name, np.ascontiguousarray(data, np.float16 if is_matrix else np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
