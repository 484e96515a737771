#!/bin/sh
# The way back, from a GGUF file to a Hugging Face folder. tests/families.sh gives such folders to transformers.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

make-folder dense llama 2 256 || bail_out 'make-folder failed'
make-folder experts 3 1 256 || bail_out 'make-folder failed'
convert BF16 dense.gguf dense
convert BF16 experts.gguf experts

back() { rm -rf out && run gguf-convert -q --threads 3 -t "${type:-bf16}" -o out/ "$@"; }
config() { jq -c "$1" out/config.json; }
listing() { find . -mindepth 1 | sort | tr '\n' ' '; }

# weights MODEL OUTPUT: all its tensors in F32, and none of its keys.
weights() { convert F32 "$2.safetensors" "$1"; }

# same_weights MODEL PROMISE: opening the folder gives what decoding MODEL does.
same_weights() {
    weights "$1" wanted
    weights out got
    same_file got.safetensors wanted.safetensors "$2"
}

# edited MODEL OPTION...: the way back, of a copy with other keys.
edited() {
    edited_model=$1
    shift
    convert COPY edited.gguf "$@" "$edited_model"
    [ "$status" -eq 0 ] || bail_out "$stderr"
    back edited.gguf
}

# The weights

run gguf-convert --device cpu -t bf16 -o out/ dense.gguf
like "$stdout" '^out/: LlamaForCausalLM, BF16, 21 tensors, 5 files, .* written in' 'a last slash asks for a folder'
is "$(cd out && echo *)" 'config.json generation_config.json model.safetensors tokenizer.json tokenizer_config.json' \
    'it has the weights, the configuration and the tokenizer'
is "$(config '[.rms_norm_eps, .rope_theta, .dtype, .tie_word_embeddings]')" '[1e-05,500000,"bfloat16",false]' \
    'the settings are as they were'
for name in dense experts; do
    back "$name.gguf"
    convert COPY got.safetensors --arch any out/model.safetensors
    convert COPY wanted.safetensors --arch any "$name/model.safetensors"
    same_file got.safetensors wanted.safetensors "$name: every tensor has its name, its shape and its bytes again"
done

type=f32
for preset in Q4_K_M IQ4_KS; do
    convert "$preset" quantized.gguf --effort fast experts.gguf
    back quantized.gguf
    same_weights quantized.gguf "$preset is decoded"
done
convert Q4_0 tiled.gguf --layout mmq --split-max-tensors 9 dense.gguf
back tiled-00001-of-00003.gguf
same_weights tiled-00001-of-00003.gguf 'so are tiles, in shards'

{
    tiny-llama 1 2 | sed '/_exps/s/F16/NVFP4/'
    packed 'f<2' 0.5 3 >scales
    echo 'tensor blk.0.ffn_up_exps.scale F32 2 scales'
    echo 'tensor blk.0.ffn_up_exps.input_scale F32 2 scales'
} | model scaled.gguf
back scaled.gguf
same_weights scaled.gguf "NVFP4's scales go into its experts"
is "$(config .architectures)" '["MixtralForCausalLM"]' 'a llama with experts is a Mixtral'

# Its gate and up alternate, transposed, and each matrix takes several chunks.
{
    tiny-llama 1 2 | sed 's/llama\./gpt-oss./; /architecture/s/llama/gpt-oss/; /_exps/d; s/ffn_norm/post_attention_norm/'
    echo 'kv gpt-oss.attention.sliding_window u32 8'
    printf 'tensor blk.0.%s\n' 'attn_sinks.weight F32 4' 'ffn_gate_exps.weight MXFP4 256,2304,2' \
        'ffn_up_exps.weight Q8_0 256,2304,2' 'ffn_down_exps.weight MXFP4 2304,256,2' 'ffn_gate_exps.bias F32 2304,2' \
        'ffn_up_exps.bias F32 2304,2' 'ffn_down_exps.bias F32 256,2'
} | model turned.gguf
back turned.gguf
same_weights turned.gguf 'two tensors of different types are transposed into one'
with_faults bad-read gguf-convert -q --threads 8 -t f32 -o unread/ turned.gguf
refused 'turned.gguf' 'a failed read ends that job too'

# As converters wrote DeepSeek before they split attn_kv_b.
{
    tiny-llama 1 | sed 's/llama\./deepseek2./; /architecture/s/llama/deepseek2/; /attn_[kv]\./d'
    printf 'kv deepseek2.%s\n' 'attention.kv_lora_rank u32 32' 'attention.key_length u32 64' \
        'attention.value_length u32 64' 'rope.dimension_count u32 16'
    perl -e 'print pack "f<*", 1 .. 32 * 448' >counting
    printf 'tensor blk.0.attn_kv_%s\n' 'a_mqa.weight F16 256,48' 'a_norm.weight F32 32' 'b.weight F32 32,448 counting'
} | model latent.gguf
back latent.gguf
is "$(config '[.qk_nope_head_dim, .v_head_dim]') $(perl -0777 -ne 'BEGIN { open F, "counting"; local $/; $c = <F> }
    print index($_, $c) > 0' out/model.safetensors)" '[48,64] 1' 'an older DeepSeek has its projection whole'
type=

back --split-max-size 1M dense.gguf
is "$(jq -r '[.weight_map[]] | unique | join(" ")' out/model.safetensors.index.json)" "$(cd out && echo model-*)" \
    'shards have an index'
same_weights dense.gguf 'and the same weights'

# What the file does not say

while IFS='|' read -r key message; do
    perl -0777 -pe "s/\\Q$key/uc '$key'/e" dense.gguf >lacking.gguf
    back lacking.gguf
    refused "$message.*--base" "without $key, it asks for the base"
    back --base dense lacking.gguf
    succeeded 'which supplies it'
done <<'END'
llama.context_length|llama.context_length is missing
llama.attention.layer_norm_rms_epsilon|layer_norm_rms_epsilon is missing
tokenizer.ggml.pre|tokenizer.ggml.pre is ''
tokenizer.ggml.merges|merges
tokenizer.ggml.tokens|no vocabulary
END
edited dense.gguf --set tokenizer.ggml.pre=str:novel
refused "tokenizer.ggml.pre is 'novel'.*--base" 'an unknown pre-tokenizer is not guessed'
edited dense.gguf --set llama.attention.clamp_kqv=f32:8
refused 'llama.attention.clamp_kqv is 8.*--base' 'an unknown key is not passed over'
edited dense.gguf --set llama.rope.dimension_count=u32:16
refused 'llama.rope.dimension_count is 16, for which LlamaForCausalLM has no' 'a key that the class lacks is refused'
edited dense.gguf --set tokenizer.ggml.model=str:llama
refused 'order of the merges is lost.*--base' 'so are pieces without scores'
edited turned.gguf --set gpt-oss.rope.scaling.type=str:yarn --set gpt-oss.rope.scaling.factor=f32:32
refused 'truncate.*--base' "and gpt-oss's YaRN without its truncate"

cp -r dense scaled
for setting in 'sliding_window = 4096' 'rope_scaling = {type: "dynamic", factor: 2}'; do
    jq ".architectures = [\"MistralForCausalLM\"] | .$setting" dense/config.json >scaled/config.json
    convert BF16 scaled.gguf scaled
    back scaled.gguf
    refused "${setting%% *} was lost.*--base" "$setting, which llama.cpp lacks, asks for the base"
    back --base scaled scaled.gguf
    is "$(config ".${setting%% *}")" "$(jq -c ".${setting%% *}" scaled/config.json)" 'and comes back with it'
done

rope='{rope_type: "llama3", factor: 32, low_freq_factor: 1, high_freq_factor: 4, original_max_position_embeddings: 4096}'
jq ".rope_scaling = $rope" dense/config.json >scaled/config.json
convert BF16 scaled.gguf scaled
back scaled.gguf
is "$(config ".rope_scaling == $rope")" true "llama3's rope is worked out from its factors"
jq ".rope_scaling = $rope | .rope_scaling.high_freq_factor = 16" dense/config.json >scaled/config.json
back --base scaled scaled.gguf
refused 'rope_freqs.weight is not what scaled/config.json gives' 'a base with another is refused'
convert BF16 scaled.gguf scaled
back scaled.gguf
refused 'rope_freqs.weight.*--base' 'and unusual limits are not guessed'

while IFS='|' read -r script message; do
    tiny-llama 1 | sed "$script" | model odd.gguf
    back odd.gguf
    refused "$message" "$script is refused"
done <<'END'
$a tensor blk.0.novel.weight F16 256,256|blk.0.novel.weight: has no place in LlamaForCausalLM
/ffn_up/d|no tensor for blk.0.ffn_up.weight
/attn_k/s/256,64/256,128/|attn_k.weight: has a size of 128
/attn_v/s/F16/I16/|attn_v.weight: holds integers
s/str llama$/str mamba/|'mamba', is no family
/block_count/s/1$/4000000000/|block_count is not from 1 to 512
$a kv general.type str adapter|is an adapter
$a kv general.type str imatrix|is an imatrix
$a kv tokenizer.chat_template.../x str y|cannot name a file
END

# A base

# based FILE FILTER: the way back, with a base whose FILE is edited.
based() {
    rm -rf base && cp -r dense base
    jq "$2" "dense/$1" >"base/$1" || bail_out "jq $2 failed"
    back --base base dense.gguf
}

based config.json '.rope_theta = 10000'
refused 'llama.rope.freq_base is 500000, where base/config.json gives 10000' "another model's settings are refused"
based config.json '.num_hidden_layers = 3'
refused 'llama of 2 layers, but base is a llama of 3' 'so are its layers'
based tokenizer.json '.added_tokens[0].content = "<|other|>"'
refused "token 319 is '<.end.>'" 'and its tokens'
based config.json '.own = [1, 0.1] | .quantization_config = {quant_method: "fp8"} | .tie_word_embeddings = true'
is "$(config '[.own, .quantization_config, .tie_word_embeddings]')" '[[1,0.1],null,false]' \
    "a base's settings stay, but for those about its weights"
same_file out/tokenizer.json dense/tokenizer.json 'its tokenizer is copied'
based config.json '.architectures = ["LlamaForCausalLM"] | .intermediate_size = 7'
rm base/model.safetensors
back --base base dense.gguf
refused 'intermediate_size' 'without its weights, its sizes are still checked'

rm base/tokenizer.json
sed 's/^{/{"limit": [0, Infinity],/' dense/config.json >base/config.json
echo '{"eos_token_id": 5, "temperature": 0.6}' >base/generation_config.json
echo old >base/chat_template.jinja
convert COPY chat.gguf --set tokenizer.chat_template=str:new --set tokenizer.chat_template.tools=str:other dense.gguf
back --base base chat.gguf
is "$(grep -c ' Infinity$' out/config.json) $(jq -c . out/generation_config.json)" \
    '1 {"eos_token_id":[5,319],"temperature":0.6}' "config.json will do for a base, and the model's stop is added"
is "$(cat out/chat_template.jinja out/additional_chat_templates/tools.jinja)" newother "the templates are the model's"
back --base . dense.gguf
refused 'has no config.json' 'a base needs that much'

# The folder

rm -rf out
before=$(listing)
for option in '' --force; do
    run gguf-convert -q $option -t bf16 -o dense/ dense.gguf
    refused 'dense' "a folder with files in it is never replaced $option"
done
run gguf-convert -q -t bf16 -o dense.gguf/ dense.gguf
refused 'dense.gguf: Not a directory' 'nor is a file'
back -n dense.gguf
like "$stdout" 'model.safetensors' 'a dry run lists the files'
back --json -n dense.gguf
is "$(json '[.class, (.outputs | map(.tensor_count) | add)]')" '["LlamaForCausalLM",21]' 'also in JSON'
for fault in no-space fills-up bad-read no-tmpfile,bad-read; do
    with_faults "$fault" gguf-convert -q -t bf16 -o out/ dense.gguf
    refused . "$fault is trouble"
done
with_faults bad-sync gguf-convert -q --sync -t bf16 -o out/ dense.gguf
refused 'cannot sync' 'so is a failed --sync'
with_faults term gguf-convert -q -t bf16 -o out/ dense.gguf
is "$status" 143 'a signal stops the job'
with_faults kill gguf-convert -q -t bf16 -o out/ dense.gguf
is "$(listing)" "$before" 'none of these leaves anything, and nor does a kill'

mkdir out
run gguf-convert -q dense.gguf out/ F16
is "$status $(config .dtype) $(find out -name '.*')" '0 "float16" ' 'an empty folder is filled'

while IFS='|' read -r options message; do
    # shellcheck disable=SC2086 # options and their values
    run gguf-convert -q $options dense.gguf
    refused "$message" "$options is refused"
done <<'END'
-t Q4_K_M -o new/|takes one of BF16, F16 and F32.*name the file itself
-t BF16,F16 -o new/|takes one type
-t BF16 --verify -o new/|--verify is not for a Hugging Face folder
-t BF16 --set a=u8:1 -o new/|--set is not for a Hugging Face folder
-t BF16 --base dense -o new.gguf|--base is for
-t BF16 -o absent/new/|absent
END

done_testing
