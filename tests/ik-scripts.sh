#!/bin/sh
# ik_llama.cpp's options and imatrices, and its newer rows.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

tiny-llama 1 | model dense.gguf
tiny-llama 1 4 | model experts.gguf

for part in attn-q attn-k attn-v attn-output ffn-gate ffn-up ffn-down; do
    plan --strict "--$part-type" q5_1 experts.gguf q4_0
    like "$(json '[.outputs[].tensors[] | select(.type == "Q5_1").name] | join(" ")')" \
        "^blk.0.$(echo "$part" | tr - _)(_exps)?.weight$" "--$part-type sets that tensor alone"
done
plan --ffn-gate-inp-type q8_0 experts.gguf q4_0
is "$(types ffn_gate)" 'Q4_0 Q8_0' '--ffn-gate-inp-type reaches the router'
plan --attn-v-type q5_1 --custom-q attn_v=q8_0 dense.gguf q4_0
like "$(types attn_v) $stderr" '^Q8_0 .*--attn-v-type changes nothing' 'a rule beats such an option'
plan --attn-qkv-type nonsense dense.gguf q4_0
refused "attn-qkv-type: 'nonsense'" 'a bad type names the option'
plan --strict --ignore-imatrix-rules --max-buffer-size 512 dense.gguf iq2_xs
succeeded '--ignore-imatrix-rules and --max-buffer-size are taken'
plan --max-buffer-size lots dense.gguf q4_0
refused 'number of MiB' 'but not any value'

# Both have the same importances for gate as for up, and for keys and values as for queries.
perl -e 'print pack "f<*", map { 1 + $_ % 7 } 1 .. 1024' >shared
for name in dense experts; do
    gguf-info --json "$name.gguf" | jq -r '.tensors[] | "tensor \(.name) \(.type) \(.shape | join(","))"' |
        imatrix_skeleton | sed 's/importance$/shared/' >entries
    model whole.gguf <entries
    mkdir -p ik && grep -Ev 'ffn_gate|attn_[kv]' entries | model ik/whole.gguf
    convert IQ4_XS wanted.gguf --remove '*entries_count' --imatrix whole.gguf "$name.gguf"
    convert IQ4_XS got.gguf --remove '*entries_count' --strict --verify --imatrix ik/whole.gguf "$name.gguf"
    same_file got.gguf wanted.gguf "$name: an entry serves the tensors that share its input"
done
tiny-llama 1 4 | sed '/ffn_up/d; s/ffn_gate_exps/ffn_gate_up_exps/' | model fused.gguf
plan --strict --imatrix ik/whole.gguf fused.gguf iq2_xs
succeeded 'and a fused one'
plan --imatrix ik/whole.gguf --exclude-weights ffn_up experts.gguf q4_0
is "$(json '[.outputs[].tensors[] | select(.name | test("exps")).imatrix]')" '[true,false,false]' \
    'an excluded entry is not lent'

for type in IQ3_KT IQ4_KT; do
    echo "tensor t.weight $type 768,2" | model whole.gguf
    perl -0777 -pe 's/\x00\x03\0{6}/\x80\x02\0\0\0\0\0\0/' whole.gguf >tails.gguf
    run gguf-info tails.gguf
    refused "$type with rows of 640 is a newer layout" "$type in blocks of 32 is not called damaged"
done

done_testing
