#!/bin/sh
# Tensors that llama.cpp reads raw, models that are not known, adapters, and what a file is labelled.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

# of ARCHITECTURE TENSOR...: makes in.gguf, with one layer.
of() {
    printf 'kv %s\n' "general.architecture str $1" "$1.block_count u32 1" >skeleton
    shift
    printf 'tensor %s\n' "$@" | cat skeleton - | model --sparse in.gguf
}
label() { gguf-info --json out.gguf | jq '.metadata[] | select(.key == "general.file_type").value'; }

of clip 'a.blk.0.conv_dw.weight F32 5,256' 'a.blk.1.conv_dw.weight F32 32,256' 'a.blk.2.kernel.weight F32 9,256' \
    'a.blk.3.conv_pw1.weight F16 256,256' 'mm.input_projection.weight F16 256,256' \
    'v.sam.blk.0.attn.pos_h.weight F32 64,27'
plan in.gguf q8_0
is "$(types .)" 'F32 F32 F32 Q8_0 F16 F32' "a projector's kernels, tables and transposed matrix stay"
plan in.gguf f16
is "$(types conv_dw)" 'F32 F32' 'under a float preset too'
tiny-models projector | sed 's/str gemma3/str gemma4v/' | model --sparse in.gguf
plan in.gguf q8_0
is "$(types input_projection)" Q8_0 'Gemma 4 does not transpose that matrix'

of gemma3 'blk.0.attn_v.weight F16 256,256' 'mm.mm_input_projection.weight F16 256,256' \
    'v.blk.0.attn_v.weight F16 256,256' 'v.position_embedding.weight F16 256,256'
plan in.gguf q4_k_m
is "$(types .)" 'F16 F16 F16 Q6_K' "Ollama's vision tower stays, and does not count in the text's mix"

of unheard-of 'blk.0.a_table.weight F16 1024,24' 'blk.0.b_kernel.weight F16 256,256,3' \
    'blk.0.c_gate.weight F32 256,256' 'blk.0.d_matrix.weight F16 256,256' 'blk.0.ffn_up_exps.weight F16 256,256,4'
plan in.gguf q8_0
is "$(types .)" 'F16 F16 F32 Q8_0 Q8_0' 'in an unknown model, what is small, oddly shaped or F32 stays'
like "$stderr" 'unheard-of is not known.* 3 of them' 'and the user is told'
plan --tensor-type 'blk.0.a_table.weight=q8_0' in.gguf q8_0
is "$(types table)" Q8_0 'unless a rule spells it out'

of glm5-next 'blk.0.attn_k_b.weight BF16 256,256,2' 'blk.0.attn_q_b.weight BF16 256,256' \
    'blk.0.ffn_up.weight BF16 256,256' 'blk.0.hc_attn_fn.weight F32 1024,24' \
    'blk.0.indexer_compressor_ape.weight F32 128,4'
plan in.gguf q4_k_m
is "$(types .)$stderr" 'BF16 Q8_0 Q4_K F32 F32' "GLM-5's tensors get llama-quantize's types"

of deepseek2 'blk.0.attn_k_b.weight F16 256,8,4' 'blk.0.ffn_up_exps.weight F16 256,8,4'
plan in.gguf mxfp4_moe
is "$(types .)" 'Q8_0 MXFP4' 'MXFP4_MOE is for experts, and not for heads'

of gemma4 'per_layer_token_embd.weight F16 256,8' 'token_embd.weight F16 256,8'
plan --token-embedding-type q8_0 in.gguf q4_0
is "$(types .)" 'Q8_0 Q8_0' 'per_layer_token_embd follows --token-embedding-type'
plan --token-embedding-type q8_0 --tensor-type 'embd=q5_0' in.gguf q4_0
is "$(types .)" 'Q5_0 Q8_0' 'unless a rule matches it'

tiny-models adapter 32 | model in.gguf
plan in.gguf q4_0
is "$(types .)$stderr" 'Q4_0 Q4_0 Q4_0 Q4_0' "an adapter's matrices get the type"
tiny-models adapter 16 | model in.gguf
plan in.gguf q8_0
like "$(types .) $stderr" '^Q8_0 F16 Q8_0 F16 .*only partly Q8_0' 'or the user is told that its rank is too low'

of llama 'blk.0.ffn_down.weight F16 560,64' 'blk.0.ffn_up.weight F16 256,64'
convert Q2_K out.gguf --strict in.gguf
refused 'most of its weights fall back' '--strict refuses a preset from which most weights fall back'

tiny-llama 1 | model in.gguf
convert F16 out.gguf --tensor-type ffn_up=q8_0 in.gguf
like "$(label) $stderr" '^1 .*preset is F16, but an option quantizes' 'a rule that quantizes a float preset warns'
convert F16 out.gguf --tensor-type 'blk=q8_0' in.gguf
is "$(label)" 7 'and if it takes most weights, it names the file'
convert MXFP4_MOE out.gguf in.gguf
is "$(label)" 7 'a dense model is not labelled MXFP4_MOE'
convert Q4_K_M out.gguf --tensor-type '.=q5_0' in.gguf
is "$(label)" 8 'nor any with a type that rules have left nothing of'

convert F16 out.safetensors in.gguf
like "$status $stderr" "^0 .*llama.cpp's names.*transformers" 'a language model as safetensors comes with a warning'

done_testing
