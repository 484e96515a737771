#!/bin/sh
# ik_llama.cpp's types as presets, in rules and as candidates.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

tiny-llama 1 | model in.gguf
tiny-llama 1 | imatrix_skeleton | model imatrix.gguf
file_type() { gguf-info --json "$1" | jq '.metadata[] | select(.key == "general.file_type").value'; }

for pair in Q6_0:135 IQ1_BN:136 IQ2_BN:137 IQ2_K:138 IQ3_K:139 IQ4_K:140 IQ5_K:141 IQ6_K:142 IQ4_KS:145 IQ2_KS:147 \
    IQ4_KSS:148 Q8_KV:149 IQ5_KS:150 IQ2_KT:151 IQ3_KT:152 IQ4_KT:153 IQ3_KS:154 IQ2_KL:155 IQ1_KT:156; do
    type=${pair%:*}
    convert "$type" out.gguf --json --strict --verify --effort fast --imatrix imatrix.gguf in.gguf
    is "$status $(types ffn_up) $(file_type out.gguf) $(json .engines)" "0 $type ${pair#*:} [\"ik_llama.cpp\"]" \
        "$type is written with its file type, and passes verification"
done

plan -t iq2_ks in.gguf
is "$(types '^output.w|token|attn_v')" 'IQ5_K IQ3_K IQ4_K' 'the output, the embedding and the values get more bits'
run gguf-convert -n -t iq4_k,q4_k_m in.gguf
is "$(echo "$stderr" | grep 'needs ik_llama.cpp' | grep -o 'I*Q4_K[_M]*')" IQ4_K 'one line says which output needs ik_llama.cpp'
convert iq2_kt out.gguf in.gguf
refused 'IQ2_KT needs an imatrix' 'the smallest trellis types need an imatrix'

printf 'tensor blk.0.%s.weight F16 %s\n' a 96,2 b 65792,2 c 40,2 | model ragged.gguf
for pair in 'IQ5_KS:Q6_0 Q6_0 F16' 'IQ4_K:Q5_0 IQ4_K F16' 'IQ3_KT:IQ4_NL IQ4_NL F16' 'Q8_KV:Q8_KV Q8_0 F16'; do
    convert "${pair%:*}" out.gguf --json --verify ragged.gguf
    is "$status $(types .)" "0 ${pair#*:}" "${pair%:*} falls back for ragged rows, and under a row's scale for endless ones"
done

echo 'tensor blk.0.a.weight F16 0,3' | model hollow.gguf
convert q8_0 out.gguf --json --verify --tensor-type .=iq4_ks hollow.gguf
is "$status $(types .)" '0 IQ4_NL' 'rows of no weights get no scale'
for id in 36 144; do
    craft hollow.gguf "start(1, 0); tensor('t', $id, 0, 0, 8); pad(); zeros(32)"
    run gguf-info hollow.gguf
    refused 'scales for rows of no weights' "and are refused with one, in type $id"
done

plan -t q8_0 --custom-q 'blk\.[0-9]{1,2}\.ffn_(up|gate)=iq2_ks,attn_q=IQ6_K,' --custom-q "$(printf 'ffn=iq4_kt,\r\n attn_k=q6_0')" in.gguf
is "$(types 'attn_[kq]|ffn_[dgu]')" 'Q6_0 IQ6_K IQ4_KT IQ2_KS IQ2_KS' '--custom-q takes lists of rules, and the first match wins'
plan -t q8_0 --custom-q 'ffn=iq2_ks,attn' in.gguf
refused "--custom-q: 'attn' is not a rule" 'a piece that is no rule is named'

plan --target-bpw 3.5 --types ik --effort fast --imatrix imatrix.gguf in.gguf
is "$(json '[.engines, (.bits_per_weight | . <= 3.5 and . >= 3.43)]')" '[["ik_llama.cpp"],true]' '--types ik meets a target'
plan --target-bpw 3.5 --effort fast --imatrix imatrix.gguf in.gguf
is "$(json '.engines[0]')" llama.cpp 'without it, llama.cpp can run the result'

# engines PROMISE WANTED ARGUMENT...
engines() {
    rm -f out.gguf
    promise=$1 wanted=$2
    shift 2
    run gguf-convert -q --effort fast -o out.gguf "$@" in.gguf
    is "$(gguf-info --json out.gguf | jq -r '.engines | join(" ")')" "$wanted" "$promise"
}
engines 'both engines load Q4_K_M' 'llama.cpp ik_llama.cpp' -t q4_k_m
engines 'only llama.cpp loads TQ2_0' llama.cpp -t tq2_0
engines 'neither loads a mix of both' '' -t tq2_0 --tensor-type ffn=iq4_k
engines 'tiles are for the Python package' ggufkit.load_model -t q4_0 --layout mmq
engines 'which loads no diffusion model' '' -t q4_0 --layout mmq --set general.architecture=str:flux
engines 'a diffusion model is for ComfyUI' ComfyUI -t q4_0 --set general.architecture=str:flux

done_testing
