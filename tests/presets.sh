#!/bin/sh
# What presets do where no recorded plan says: awkward shapes, other kinds of model, quantized sources.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

model ragged.gguf <<END
kv general.architecture str unheard-of
tensor a.weight F16 256,8
tensor b.weight F16 320,8
tensor c.weight F16 560,8
tensor d.weight I32 256,8
tensor e.weight IQ4_KS 256
END
while read -r preset wanted; do
    plan ragged.gguf "$preset"
    is "$(types .)" "$wanted I32 IQ4_KS" "$preset falls back to a type that fits"
done <<END
Q2_K Q2_K Q4_0 F16
Q8_0 Q8_0 Q8_0 F16
Q1_0 Q1_0 Q4_0 F16
Q2_0 Q2_0 Q2_0 F16
NVFP4 NVFP4 NVFP4 F16
END
plan --pure ragged.gguf q6_k
is "$(json '[.outputs[0].tensors[].fallback_from]')" '[null,"Q6_K","Q6_K",null,null]' 'so does --pure'
plan --tensor-type '^b=q4_k' ragged.gguf q8_0
like "$stderr" 'warning: tensor b.weight: rows of 320 do not fit the Q4_K' 'and a rule, with a warning'

tiny-llama | grep -v ' output.weight' | model tied.gguf
plan --pure tied.gguf nvfp4
is "$(types 'embd|0.attn_q.weight')" 'Q8_0 NVFP4' 'a tied embedding is never NVFP4'
plan --token-embedding-type nvfp4 tied.gguf q4_0
refused 'token_embd.weight: doubles as the output matrix' 'and asking for that is refused'

llama_model quantized.gguf
plan quantized.gguf q4_0
is "$status $(json '.warnings | map(test("requantizing"))')" '0 [true]' 'requantizing warns once'
for arguments in '--allow-requantize q4_0' f16 copy; do
    # shellcheck disable=SC2086 # split into arguments
    plan quantized.gguf $arguments
    is "$status:$stderr" 0: "'$arguments' does not warn"
done

model flux.gguf <<END
kv general.architecture str flux
tensor a.attn.qkv.weight BF16 256,8
tensor b.to_v.weight BF16 256,8
tensor c.experts.0.w2.weight BF16 256,8
tensor d.w2.weight BF16 256,8
tensor e.weight BF16 320,8
tensor f.conv.weight F32 256,2,2,2,2
tensor img_in.weight BF16 256,8
END
plan flux.gguf q4_k_m
is "$(types .)$stderr" 'Q5_K Q6_K Q6_K Q4_K Q5_0 F32 BF16' 'a diffusion model has its own upgrades and keep list'
plan flux.gguf iq2_xs
refused 'not a preset for diffusion models' 'and no IQ presets'

model clip.gguf <<END
kv general.architecture str clip
tensor a.conv1d.1.weight F32 32,8,8
tensor v.blk.0.ffn_down.weight F16 4304,8
tensor v.blk.0.ffn_up.weight F16 1152,8
tensor v.position_embd.weight F32 1152,8
END
plan clip.gguf q8_0
is "$(types .)" 'F32 F16 Q8_0 F32' "a projector's convolutions and positions stay as they are"

tiny-llama 16 | grep -v block_count | model --sparse depthless.gguf
tiny-llama 16 | model --sparse deep.gguf
plan deep.gguf q4_k_m
wanted=$(types .)
plan depthless.gguf q4_k_m
is "$(types .)" "$wanted" 'a model that does not state its depth has its layers counted'

done_testing
