#!/bin/sh
# Reading checkpoints, and writing safetensors.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

# values TENSOR: its first four in out.gguf, which is F32.
values() { read-output data out.gguf "$1" | od -An -t f4 -N 16 | xargs; }
listed() { gguf-info --json "$1" | jq -r '.tensors[] | "\(.name) \(.type) \(.shape | join(","))"' | sort; }

make-safetensors fp8.safetensors <<'END'
a.weight F8_E4M3 32,64 38c07e01
b.weight F8_E5M2 32,64 3cc07b01
c.weight F8_E4M3 32,64 38c07e01
c.scale_weight F32 - 00004040
END
for names in x.weight:x.weight_scale x.weight:x.scale in_proj_weight:in_proj_weight_scale up:up_scale_inv; do
    printf '%s\n' "${names%:*} F8_E4M3 32,64 38" "${names#*:} BF16 1 4040" | make-safetensors scaled.safetensors
    convert F32 out.gguf --arch flux scaled.safetensors
    is "$(values "${names%:*}")" '3 3 3 3' "${names#*:} is a scale"
done
convert F32 out.gguf fp8.safetensors
refused 'safetensors.*--arch' 'without --arch, it says what to do'
convert F32 out.gguf --arch flux fp8.safetensors
is "$(values a.weight)" '1 -2 448 0.001953125' 'E4M3 is read, to its largest and its least'
is "$(values b.weight)" '1 -2 57344 1.5258789e-05' 'and E5M2'
is "$(values c.weight) $(listed out.gguf | wc -l)" '3 -6 1344 0.005859375 3' 'a scale is folded into its weights'

printf '%s\n' 'a.weight F8_E4M3 32,64 38' 'a.weight_scale_inv F32 2,2 00004040' | make-safetensors blocks.safetensors
convert F32 out.gguf --arch flux blocks.safetensors
refused 'a.weight_scale_inv' 'scales by the block are refused'
echo 'a.weight F8_E4M3 32,64 387f' | make-safetensors nan.safetensors
convert F32 out.gguf --arch flux nan.safetensors
refused 'NaN|finite' "E4M3's NaN is not taken for a number"

cat >first <<'END'
model.diffusion_model.blocks.0.ffn.0.weight BF16 64,256 803f00c0403f
model.diffusion_model.blocks.0.ffn.0.bias BF16 64 803f
END
cat >second <<'END'
model.diffusion_model.patch_embedding.weight BF16 64,16,1,2,2 803f00c0
vae.decoder.weight F16 64,256 003c
END
cat first second | make-safetensors wan.safetensors
convert Q8_0 wan.gguf --arch wan --verify wan.safetensors
is "$(listed wan.gguf)" 'blocks.0.ffn.0.bias F32 64
blocks.0.ffn.0.weight Q8_0 256,64
patch_embedding.weight F32 2,2,1,16,64' 'a diffusion checkpoint is converted in one step, five axes and all'

make-safetensors w-00001-of-00002.safetensors <first
make-safetensors w-00002-of-00002.safetensors <second
awk '{ print $1, "w-0000" (FILENAME == "first" ? 1 : 2) "-of-00002.safetensors" }' first second |
    jq -Rn '{weight_map: [inputs | split(" ") | {(.[0]): .[1]}] | add}' >w.safetensors.index.json
for input in w.safetensors.index.json w-00002-of-00002.safetensors; do
    convert Q8_0 set.gguf --arch wan "$input"
    same_file set.gguf wan.gguf "$input gives the whole set"
done
cp w.safetensors.index.json index
run gguf-convert -q --arch wan w-0000* w.safetensors.index.json Q8_0
same_file w.safetensors.index.json index "a glob's last file is not taken for the output"
same_file ggml-model-Q8_0.gguf wan.gguf 'but for an input'
for input in w.safetensors.index.json w-00001-of-00002.safetensors; do
    convert Q8_0 set.gguf --arch wan "$input" fp8.safetensors
    refused 'not (of the|shards of one) model' "another model is not merged into $input"
done
jq '.weight_map.lost = "w-00001-of-00002.safetensors"' w.safetensors.index.json >lost.json
convert Q8_0 set.gguf --arch wan lost.json
refused 'lost' 'a tensor that the index promises must be there'
head -c -1 wan.safetensors >short.safetensors
convert Q8_0 set.gguf --arch wan short.safetensors
refused 'truncated|cut short' 'a file cut short is refused'

tiny-llama 1 | model dense.gguf
convert F16 out.safetensors dense.gguf
is "$(grep -ao '"dtype":"[A-Z0-9]*"' out.safetensors | sort -u)" '"dtype":"F16"' 'norms get the type too'

printf 'tensor %s\n' 'b.weight Q4_K 256,3' 'a.weight Q8_0 32,5,3' 'c.weight F16 7,3' | model in.gguf
for type in F16 BF16 F32; do
    convert "$type" out.gguf --tensor-type ".=$type" in.gguf
    convert "$type" out.safetensors --verify in.gguf
    size=$(od -An -t u8 -N 8 out.safetensors | xargs)
    tail -c +9 out.safetensors | head -c "$size" | jq 'del(.__metadata__)' >header
    is "$(jq -r 'to_entries[] | "\(.key) \(.value.dtype) \(.value.shape | reverse | join(","))"' header | sort)" \
        "$(listed out.gguf)" "$type: names, types and shapes are the GGUF file's"
    jq -r 'to_entries | sort_by(.value.data_offsets)[].key' header | xargs -n 1 read-output data out.gguf >wanted
    tail -c +$((size + 9)) out.safetensors >got
    same_file got wanted "$type: and so is the data, with no gaps"
done
convert Q8_0 out.safetensors in.gguf
refused 'safetensors' 'quantized types do not go into safetensors'

# with_table JSON: a file of eight bytes of data.
with_table() { packed 'Q</a* f<2' "$1" 1 2 >nul.safetensors; }
entry='{"dtype":"F32","shape":[2],"data_offsets":[0,8]}'
with_table '{"__metadata__":{"a\u0000":"b\u0000"},"t\\u0000":'"$entry}"
run gguf-info --json --arch flux nul.safetensors
is "$(json '.tensors[].name')" 't\u0000' 'metadata may have NULs, and a name may look as if it had one'
with_table '{"t\u0000":'"$entry}"
run gguf-info --arch flux nul.safetensors
refused 'U\+0000' "a NUL in a tensor's name is named"

done_testing
