#!/bin/sh
# A Hugging Face folder is an input like any other. tests/families.sh checks what llama.cpp computes from one.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

make-folder Tiny-1B llama || bail_out 'make-folder failed'
make-folder Many 11 2 256 320 3 || bail_out 'make-folder failed'

# bytes FILE OFFSET SIZE
bytes() { perl -e 'open my $f, "<", shift or die; seek $f, shift, 0; read $f, $_, shift; print' "$@"; }

# rows MODEL TENSOR ROW...: the bytes of those rows of 256 BF16 weights. A safetensors file is read as it is stored.
rows() {
    rows_file=$1 rows_name=$2
    shift 2
    rows_start=$(perl -e 'open my $f, "<", $ARGV[0] or die; read $f, $_, 8; read $f, $_, my $size = unpack "Q<";
        /"\Q$ARGV[1]\E":.*?"data_offsets":\[(\d+)/ or exit 1; print 8 + $size + $1' "$rows_file" "$rows_name")
    for row; do bytes "$rows_file" $((rows_start + row * 512)) 512; done
}

run gguf-info --json Tiny-1B/
is "$(json '[.architecture, (.tensors | length), .engines] | tojson')" '["llama",21,[]]' \
    'gguf-info shows the model that a folder converts to, which no engine loads as it is'
is "$(json '[.tensors[] | select(.name | test("norm")).type] | unique | join(" ")')" F32 'its norms are F32'
run gguf-info Tiny-1B
like "$stdout" '^format +Hugging Face folder' 'and says that it is a folder'
run gguf-info --check --device cpu Many
succeeded 'its weights can be checked'

convert BF16 dense.safetensors Tiny-1B
rows dense.safetensors blk.1.attn_q.weight 0 1 2 3 32 33 255 >got
rows Tiny-1B/model.safetensors model.layers.1.self_attn.q_proj.weight 0 16 1 17 32 48 255 >wanted
same_file got wanted 'the two halves of each head of queries are interleaved'

convert BF16 many.safetensors Many
rows many.safetensors blk.0.ffn_up_exps.weight $((2 * 96)) $((10 * 96 + 95)) >got
for place in '2 0' '10 95'; do
    tensor=model.layers.0.mlp.experts.${place% *}.up_proj.weight
    rows "Many/$(jq -r ".weight_map[\"$tensor\"]" Many/model.safetensors.index.json)" "$tensor" "${place#* }"
done >wanted
same_file got wanted 'experts are stacked in the order of their numbers'

run gguf-convert -q -t Q8_0,Q4_K_M -o '{name}-{type}.gguf' Tiny-1B/
is "$(echo Tiny-1B-*)" 'Tiny-1B-Q4_K_M.gguf Tiny-1B-Q8_0.gguf' 'outputs are named after the folder'
verify Tiny-1B Tiny-1B-Q4_K_M.gguf
succeeded "a folder is gguf-verify's reference"
verify Many
succeeded 'and passes by itself'
make-folder Other llama
run gguf-convert -q Other Q8_0
is "$(echo Other/*.gguf)" Other/ggml-model-Q8_0.gguf "llama-quantize's default output is in the folder"
make-model --seed 9 Other/model.safetensors <<END
$(gguf-info --json --arch any Tiny-1B/model.safetensors |
    jq -r '.tensors[] | ["tensor", .name, .type, (.shape | join(","))] | @tsv')
END
verify Other Tiny-1B-Q4_K_M.gguf
failed 'blk.0.attn_q.weight' 'another folder is told apart'

# as_its_conversion PROMISE OPTION...
as_its_conversion() {
    promise=$1
    shift
    rm -f direct.gguf indirect.gguf
    run gguf-convert -q "$@" -o indirect.gguf half.gguf
    run gguf-convert -q "$@" -o direct.gguf Many
    same_file direct.gguf indirect.gguf "$promise gives the same bytes from a folder as from its BF16 conversion"
}

convert BF16 half.gguf Many
gguf-info --json half.gguf | jq -r '.tensors[] | "tensor \(.name) \(.type) \(.shape | join(","))"' |
    imatrix_skeleton | model imatrix.gguf
as_its_conversion 'a preset' -t Q4_K_M --verify
as_its_conversion 'an imatrix' -t IQ4_XS --imatrix imatrix.gguf
as_its_conversion 'a size target' --target-bpw 6
as_its_conversion pruning -t Q8_0 --prune-layers 0
as_its_conversion 'a copy' -t COPY

convert Q8_0 wanted.gguf Many
for options in --keep-split '--split-max-tensors 5'; do
    rm -rf shards && mkdir shards
    # shellcheck disable=SC2086 # an option and its value
    run gguf-convert -q -t Q8_0 $options -o shards/m.gguf Many
    convert COPY joined.gguf shards/m-00001-of-*.gguf
    same_file joined.gguf wanted.gguf "$options writes the same model in shards"
done

run gguf-convert -q -t Q8_0 -o listed.gguf --manifest manifest.json Many
is "$(jq -r '[.inputs[].name | sub("-0.*"; "")] | unique | join(" ")' manifest.json)" \
    'config.json model model.safetensors.index.json tokenizer.json' 'a manifest lists every file that was read'

resume() {
    run gguf-convert -q --json --resume -t Q8_0 -o resumed.gguf Changing
    printf '%s ' "$(json '.outputs[0].kept')"
}
cp -r Tiny-1B Changing
is "$(resume && resume && sed -i s/500000/400000/ Changing/config.json && resume)" 'false true false ' \
    '--resume keeps an output until the configuration changes'

# The hub's cache.
snapshot=models--acme--Many/snapshots/0123456789abcdef0123456789abcdef01234567
mkdir -p "$snapshot" models--acme--Many/blobs
for file in Many/*; do
    blob=$(cksum <"$file" | tr -d ' ')
    cp "$file" "models--acme--Many/blobs/$blob"
    ln -s "../../blobs/$blob" "$snapshot/${file#*/}"
done
convert Q8_0 cached.gguf --remove general.organization "$snapshot"
same_file cached.gguf wanted.gguf "a snapshot in the hub's cache gives the same file"
for target in "$snapshot/config.json" "$(realpath "$snapshot/tokenizer.json")" "$snapshot/model-00002-of-00003.safetensors"; do
    run gguf-convert -q --force -t BF16 -o "$target" "$snapshot"
    refused 'input' "no output replaces ${target##*Many/}"
done
run gguf-convert -q --force -t Q8_0 -o other.gguf --manifest Many/config.json Many
refused 'input' 'nor does a manifest'
for target in model.safetensors model-00001-of-00002.safetensors; do
    run gguf-convert -q --force -t F16 -o "$snapshot/../${snapshot##*/}/$target" "$snapshot"
    refused 'taken for the weights' "no output hides the shards as $target"
done
run gguf-convert -t BF16 -o model.safetensors "$snapshot"
like "$status $stderr" '^0 .*device cpu .*nothing is to be quantized' 'elsewhere that name is free, and copying starts no GPU'

mkdir unindexed
cp -r Many unindexed
rm unindexed/Many/*.index.json
convert Q8_0 unindexed.gguf unindexed/Many
same_file unindexed.gguf wanted.gguf 'shards are found by their numbers without an index'

tar cf folder.tar ./Many
tar czf Many.tar.gz -C Many .
tar cf two.tar Many Tiny-1B
for input in folder.tar Many.tar.gz '--member Many/ two.tar'; do
    # shellcheck disable=SC2086 # an option and its value
    convert Q8_0 unpacked.gguf $input
    same_file unpacked.gguf wanted.gguf "$input gives the same file"
done
gguf-convert -q -t Q8_0 -o piped.gguf - <folder.tar >/dev/null
same_file piped.gguf wanted.gguf 'so does standard input'
convert Q8_0 unpacked.gguf two.tar
refused 'more than one model.*--member' 'an archive of two folders needs --member'
tar czf both.tar.gz Many Tiny-1B-Q8_0.gguf
convert COPY unpacked.gguf both.tar.gz
same_file unpacked.gguf Tiny-1B-Q8_0.gguf 'a GGUF file in an archive comes before a folder'

# Qwen3 has no experts, and a reranker is known by its name.
make-folder Qwen3-Reranker llama 1 256 20000
cd Qwen3-Reranker || exit 2
sed -i s/LlamaFor/Qwen3For/ config.json
{
    gguf-info --json --arch any model.safetensors | jq -r '.tensors[] | "tensor \(.name) BF16 \(.shape | join(","))"'
    printf 'tensor model.layers.0.self_attn.%s_norm.weight BF16 32\n' q k
} >../skeleton
model model.safetensors <../skeleton
cd .. || exit 2
convert BF16 ranker.safetensors Qwen3-Reranker
rows ranker.safetensors cls.output.weight 0 1 >got
# shellcheck disable=SC2046 # two numbers
rows Qwen3-Reranker/model.safetensors lm_head.weight $(jq '.model.vocab | .yes, .no' Qwen3-Reranker/tokenizer.json) >wanted
same_file got wanted "a reranker's classifier is the head's rows for yes and no"

mkdir Changing/1_Pooling
echo '[{"type": "sentence_transformers.models.Pooling", "path": "1_Pooling"}]' >Changing/modules.json
echo '{"pooling_mode_mean_tokens": false, "pooling_mode_lasttoken": true}' >Changing/1_Pooling/config.json
run gguf-info --json --pre-tokenizer qwen2 Changing
is "$(json '[.metadata[] | select(.key | test("pooling_type|ggml.pre$")).value] | join(" ")')" '3 qwen2' \
    'the pooling of sentence-transformers and --pre-tokenizer become keys'

done_testing
