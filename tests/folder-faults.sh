#!/bin/sh
# A folder that would give a wrong model is refused, or warned of, by the name of the cause.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

make-folder dense llama 2 128 || bail_out 'make-folder failed'
make-folder experts 3 1 128 || bail_out 'make-folder failed'
make-folder sharded llama 2 128 320 3 || bail_out 'make-folder failed'

start() { rm -rf m && cp -r "$1" m; }
try() { rm -f out.gguf && run gguf-convert --device cpu -t BF16 -o out.gguf "$@" m; }

# configured FOLDER FILTER [OPTION]...
configured() {
    start "$1"
    jq "$2" "$1/config.json" >m/config.json || bail_out "jq $2 failed"
    shift 2
    try "$@"
}

# stored FOLDER SCRIPT: sed edits the list of its tensors.
stored() {
    start "$1"
    gguf-info --json --arch any "$1/model.safetensors" |
        jq -r '.tensors[] | "tensor \(.name) BF16 \(.shape | join(","))"' | sed "$2" | model m/model.safetensors
    try
}

warned() { like "$status $stderr" "^0 .*$1" "$2"; }
has_head() { gguf-info --json out.gguf | jq 'any(.tensors[]; .name == "output.weight")'; }

while IFS='|' read -r folder filter message; do
    configured "$folder" "$filter"
    refused "$message" "$filter is refused"
done <<'END'
dense|.architectures = ["NovelForCausalLM"]|unknown class NovelForCausalLM.*--arch
dense|del(.architectures)|names no class.*--arch
dense|.quantization_config = {quant_method: "bitsandbytes"}|already quantized with bitsandbytes
dense|.hidden_act = "relu"|hidden_act is "relu"
dense|.rope_scaling = {type: "novel"}|rope_type is "novel"
dense|.partial_rotary_factor = 0.5|partial_rotary_factor is 0.5
dense|.rope_scaling = {rope_type: "llama3"}|factor is missing
dense|.rope_theta = "large"|rope_theta is not a finite number
dense|.num_hidden_layers = 1|model.layers.1.* is past the last layer
dense|.num_hidden_layers = 3|no tensor for blk.2.attn_norm.weight
dense|.num_hidden_layers = 513|num_hidden_layers exceeds the limit of 512
dense|.hidden_size = 1048577|hidden_size exceeds the limit of 1048576
dense|.hidden_size = 64|token_embd.weight: has a size of 128 where hidden_size
dense|.num_key_value_heads = 2|attn_k.weight: .*num_key_value_heads
dense|.num_attention_heads = 0|num_attention_heads is missing or 0
dense|.head_dim = 24|k_proj.weight: its shape does not suit config.json
dense|del(.max_position_embeddings)|max_position_embeddings is missing
dense|.filler = "x" * 4194304|config.json: exceeds the limit of 4194304 bytes
experts|.norm_topk_prob = false|norm_topk_prob is false
experts|del(.norm_topk_prob)|norm_topk_prob is false
experts|.num_experts = 4|exps.weight: has a size of 3 where the number of experts
experts|.rope_scaling = {rope_type: "llama3", factor: 8}|rope_type is "llama3"
END

configured dense '.sliding_window = 4096'
warned 'sliding_window.*past 4096 tokens' 'a window that llama.cpp will not apply is warned of'
configured dense '.rope_scaling = {type: "yarn", factor: 4, beta_fast: 16}'
warned '--yarn-beta-fast 16' 'so are other betas of YaRN'

configured dense .
mv out.gguf wanted.gguf
configured dense '.architectures = ["NovelForCausalLM"]' --arch llama
same_file out.gguf wanted.gguf '--arch names the family of an unknown class'
configured dense '{architectures: ["NovelForConditionalGeneration"], text_config: .}'
same_file out.gguf wanted.gguf 'a text_config has its own class and settings'
configured dense '.rope_parameters = {rope_type: "default", rope_theta} | del(.rope_theta, .rope_scaling)'
same_file out.gguf wanted.gguf "transformers 5's spelling gives the same file"
configured dense . --arch qwen2
refused 'of the family llama, and not qwen2' '--arch does not overrule a known class'
configured dense 'del(.architectures)' --arch flux
refused '--arch flux is no family' 'nor name what is no family'

while IFS='|' read -r folder script message; do
    stored "$folder" "$script"
    refused "$message" "$script is refused"
done <<'END'
dense|$a tensor model.layers.0.self_attn.q_norm.weight BF16 32|q_norm.weight: has no place in llama.cpp's llama
dense|$a tensor lm_head.bias BF16 320|lm_head.bias: has no place
dense|/1.mlp.up_proj/d|no tensor for blk.1.ffn_up.weight
dense|/1.mlp/d|layer 1 has no feed-forward network
dense|/lm_head/d|has no lm_head.weight, and tie_word_embeddings
dense|/0.mlp.up_proj/s/BF16/I32/|up_proj.weight: holds integers
experts|/experts.1.up_proj/d|experts.2.up_proj.weight: stands where expert 1 should
experts|/experts.1.up_proj/s/BF16/F16/|experts.1.up_proj.weight: is not a matrix of the type
END

# shellcheck disable=SC2016 # sed's last line
stored dense '$a tensor model.visual.patch.weight BF16 8,8'
warned '1 tensors are for images or sound' 'a vision tower is left out, with a note'

# shellcheck disable=SC2016 # sed's last line
stored dense '$a tensor model.layers.0.attention.bias I8 8,8'
perl -pi -e 's/"I8"/"U8"/' m/model.safetensors && try
same_file out.gguf wanted.gguf 'a saved mask is left out, though GGUF lacks its type'

stored dense /lm_head/d
echo '[]' >m/modules.json && try
succeeded 'a model of sentence-transformers needs no head'

configured dense '.tie_word_embeddings = true'
is "$(has_head)" true 'a head that is called tied, but differs, is kept'
cp -r m tied
head -c $((128 * 320 * 2)) /dev/zero | tr '\0' '<' >same
stored tied '/lm_head\|embed_tokens/s/$/ same/'
is "$(has_head)" false 'and a copy of the embedding is left out'

second=model-00002-of-00003.safetensors
start sharded && rm "m/$second" && try
refused "m/$second: this file of the model is missing" 'a missing shard is named'
rm m/*.index.json && try
refused "m/$second: this file of the model is missing" 'also without an index'
start sharded && echo 'version https://git-lfs.github.com/spec/v1' >"m/$second" && try
refused "$second: is a Git LFS pointer" 'an LFS pointer is named'
start sharded && ln -sf gone "m/$second" && try
refused "$second: is a link to a file that is gone" 'so is a broken link'
start sharded && truncate -s -100 "m/$second" && try
refused "$second: .*truncated" 'and a shard that is cut short'
start sharded && truncate -s -50000 "m/$second" && truncate -s +50000 "m/$second" && try
refused "$second: .*zeros" 'and one that was never filled'
start sharded && sed -i "s|$second|../dense/model.safetensors|" m/*.index.json && try
refused 'is not in a file beside the index' 'an index leads nowhere else'
start sharded && sed -i 's/"lm_head/"other/' m/*.index.json && try
refused 'tensor other.weight: is missing from model-00003' 'a tensor that only the index has is named'

start dense && mv m/model.safetensors m/pytorch_model.bin && try
refused 'pytorch_model.bin: is a pickle, which can run any code' 'a pickle is refused, with the cause'
tar cf pickled.tar m
convert BF16 out.gguf pickled.tar
refused 'pytorch_model.bin: is a pickle' 'also in an archive'
start dense && mv m/config.json m/adapter_config.json && try
refused 'without config.json; it holds an adapter' 'an adapter is named as one'
convert BF16 out.gguf dense/model.safetensors
refused 'name its whole folder' 'its weights alone lead to the folder'
convert BF16 out.gguf dense/*
refused 'name its whole folder' 'and so does a list of its files'
start dense && try dense
refused 'is a second folder' 'two folders are not one model'
convert Q8_0 out.gguf --pre-tokenizer qwen2 wanted.gguf
refused '--pre-tokenizer is for a Hugging Face folder' '--pre-tokenizer is refused where it would do nothing'

done_testing
