#!/bin/sh
# Diffusion models: recognising them, what ComfyUI needs of their tensors, and checkpoints' conventions.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

# checkpoint LINE...: makes in.safetensors.
checkpoint() { printf '%s\n' "$@" | make-safetensors in.safetensors; }
matrices() { printf '%s BF16 64,256 803f00c0403f\n' "$@" | make-safetensors in.safetensors; }
names() { json '[.outputs[].tensors[].name] | join(" ")'; }
engines() { json '.engines | join(" ")'; }
key() { gguf-info --json out.gguf | jq -cr --arg key "$1" '.metadata[] | select(.key == $key).value'; }
hex() { printf %s "$1" | od -An -v -t x1 | tr -d ' \n'; }

while read -r wanted marks; do
    # shellcheck disable=SC2086 # split into names
    matrices $marks
    convert Q8_0 out.gguf in.safetensors
    is "$(key general.architecture)" "$wanted" "$wanted is recognised"
done <<'END'
aura double_layers.3.modX.1.weight
cosmos net.blocks.0.mlp.layer1.weight
flux model.diffusion_model.double_blocks.0.img_attn.proj.weight
hidream double_stream_blocks.0.block.ff_i.shared_experts.w3.weight
hyvid double_blocks.0.img_attn.proj.weight txt_in.individual_token_refiner.blocks.1.mlp.0.weight
ltxv adaln_single.linear.weight patchify_proj.weight transformer_blocks.0.attn1.to_q.weight
lumina2 cap_embedder.1.weight context_refiner.0.attention.qkv.weight
qwen_image transformer_blocks.0.attn.norm_added_k.weight transformer_blocks.0.img_mlp.net.2.weight
sd1 input_blocks.3.0.op.weight input_blocks.9.0.op.weight
sd3 joint_blocks.0.x_block.attn.qkv.weight
sdxl input_blocks.3.0.op.weight label_emb.0.0.weight
wan model.blocks.0.self_attn.norm_q.weight model.text_embedding.2.weight
END
plan in.safetensors q8_0
is "$(names)" 'blocks.0.self_attn.norm_q.weight text_embedding.2.weight' 'a prefix is stripped'
plan --arch flux in.safetensors q8_0
refused 'those of wan, not of flux' 'a wrong --arch is refused'
matrices model.layers.0.mlp.up_proj.weight lm_head.weight
plan in.safetensors q8_0
refused 'no diffusion model that is known.*--arch' 'a language model is not taken for one'
plan --arch llama in.safetensors q8_0
is "$(names)" 'lm_head.weight model.layers.0.mlp.up_proj.weight' 'and keeps its names'

matrices single_blocks.0.linear1.weight single_blocks.0.modulation.lin.weight
plan --arch flux in.safetensors q4_k_s
is "$(types .) $(engines)" 'Q4_K Q4_K ComfyUI' "Flux's modulation matrices are ordinary layers"
plan --arch flux --split-max-tensors 1 in.safetensors q4_k_s
like "$(engines):$stderr" '^:.*ComfyUI cannot load shards' 'ComfyUI is not named for shards'
plan --arch flux in.safetensors tq2_0
like "$(engines):$stderr" '^:.*no decoder' 'nor for a type that it has no decoder for'
matrices transformer_blocks.0.attn.to_q.weight single_transformer_blocks.0.proj_mlp.weight
convert Q8_0 out.gguf in.safetensors
like "$stderr" "diffusers' name" "nor for diffusers' names"
is "$(gguf-info --json out.gguf | jq -c .engines)" '[]' 'by gguf-info either'

checkpoint 'a.modulation F16 1,6,256 003c' 'b_pad_token BF16 1,3840 803f' 'c.weight BF16 3,2048 803f' \
    'd.weight F16 3,2048 003c' 'e_embedding.weight BF16 64,256 803f' 'f.conv.weight BF16 64,64,3 803f' \
    'g.weight BF16 64,2432 803f' 'h.weight BF16 64,256 803f'
plan --arch wan in.safetensors q4_k_m
is "$(types .)" 'F32 F32 F32 F16 F32 F32 Q5_0 Q4_K' 'what is read raw is F16 or F32, and rows fall back to blocks of 32'
plan --arch wan in.safetensors bf16
is "$(types .)" 'F32 F32 F32 F16 F32 F32 BF16 BF16' 'under BF16 too'
plan --arch wan in.safetensors copy
like "$(engines):$stderr" '^:.*reads the bytes raw, such as b_pad_token' 'and a copy warns'

checkpoint 'img_in.weight BF16 64,256 803f' 'proj_out.weight BF16 64,256 803f' \
    'transformer_blocks.0.attn.to_q.bias BF16 256 803f' 'transformer_blocks.0.attn.to_q.weight BF16 256,256 803f'
plan --strict in.safetensors q4_k_m
is "$(types .)" 'BF16 BF16 F32 Q4_K' 'qwen_image keeps its way in and out'

unnamed() { printf 'tensor model.diffusion_model.%s.weight F16 256,256\n' "$@" | model in.gguf; }
unnamed double_blocks.0.img_attn.proj final_layer.linear img_in
plan in.gguf q4_k_m
is "$(types .)$stderr" 'Q4_K F16 F16' 'so does a GGUF file that names no architecture'
unnamed novel.0.linear
plan in.gguf q4_k_m
like "$stderr" 'of no known architecture' 'or the user is told'

printf '%s\n' 'transformer_blocks.0.attn1.to_q.weight BF16 64,256 803f' |
    make-safetensors in.safetensors '{"format":"pt","config":"{\"layers\":1}","license":"free","general.alignment":"7"}'
convert Q8_0 out.gguf --arch ltxv --verify in.safetensors
is "$(key config) $(key license) $(key format)$(key general.alignment)" '{"layers":1} free ' 'metadata is carried'
convert F16 back.safetensors out.gguf
is "$(grep -ac '"config":"{\\"layers\\":1}"' back.safetensors)" 1 'and the config comes back'

conv=input_blocks.9.0.op.weight
checkpoint "$conv F16 32,32,3,3 003c00c0003a0038003d" 'input_blocks.0.0.weight F16 64,4,3,3 003c' \
    'middle_block.1.to_q.weight F16 320,320 003c00c0003a'
run gguf-convert -q --strict --verify -t F16,Q4_K_M,Q8_0 -o '{type}.gguf' in.safetensors
for preset in F16 Q8_0 Q4_K_M; do
    convert "$preset" out.gguf in.safetensors
    same_file out.gguf "$preset.gguf" "SD1 in $preset is the same alone as with other presets"
done
is "$(gguf-info --json out.gguf | jq -r '[.tensors[] | "\(.type):\(.shape | join(","))"] | join(" ")')" \
    'F16:3,3,4,64 Q4_K:256,36 Q4_K:256,400' 'its convolutions are recut into rows of 256'
is "$(key "comfy.gguf.orig_shape.$conv")" '[32,32,3,3]' 'with their shape on record'
convert Q4_K_M out.gguf --save-recipe recipe in.safetensors
convert COPY again.gguf --strict --tensor-type-file recipe in.safetensors
same_file again.gguf out.gguf 'a saved recipe recuts them too'
verify in.safetensors out.gguf
succeeded 'gguf-verify compares them with the checkpoint'
rm back.safetensors
convert F16 back.safetensors --verify out.gguf
like "$(head -c 400 back.safetensors | tail -c +9 | tr -d '\0')" '"shape":\[32,32,3,3\]' 'safetensors gets the shape back'
convert COPY less.gguf --remove 'comfy.*' out.gguf
refused 'does not work without it' 'and the record cannot be removed'

# columns TENSOR: the first weight of each row of 32, in out.gguf.
columns() { read-output data out.gguf "$1" | od -An -v -t f4 -w128 | awk '{ print $1 }' | xargs; }
scaled() {
    checkpoint "$@"
    convert F32 out.gguf --arch flux in.safetensors
}
note() { echo "a.comfy_quant U8 ${#1} $(hex "$1")"; }
scaled 'a.weight I8 3,32 fd' 'a.weight_scale F32 3,1 0000803f000000400000003f' "$(note '{"format":"int8"}')"
is "$(columns a.weight) $(gguf-info --json out.gguf | jq '.tensors | length')" '-3 -6 -1.5 1' \
    "INT8's scales are folded in, and its note is passed by"
scaled 'a.weight F8_E4M3 2,32 38' 'a.scale_weight BF16 2 40400040'
is "$(columns a.weight)" '3 2' "so are FP8's scales for each row"
scaled 'a.weight I8 32,32 01' 'a.weight_scale F32 1,32 0000803f'
refused 'a.weight_scale: only' 'scales for each column are refused'
scaled 'a.weight I8 3,32 01' 'a.SCB F32 3 0000803f'
refused 'a.weight: only' 'and INT8 with scales that are not known'
scaled 'a.weight I8 3,32 01' 'a.weight_scale F32 - 0000803f' "$(note '{"convrot":true}')"
refused 'rotated' 'and rotated weights'
scaled 'a.weight U8 3,32 01'
refused 'no type for U8' 'and packed ones'
scaled 'model.diffusion_model.a.weight F16 1,32 003c' 'text_encoders.spiece_model U8 9000 01' 'vae.w I8 3,32 01'
is "$(columns a.weight)" 1 'but not in a part that is left out'

done_testing
