#!/bin/sh
# llama.cpp runs what every preset writes, and llama-quantize's own file differs only in its weights.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

needs_llama_cpp

tiny-llama 1 | model dense.gguf
tiny-llama 1 | imatrix_skeleton | sed 's|/home/me/||' | model imatrix.gguf
tiny-llama 2 4 | model experts.gguf
tiny-llama 1 | grep -v ' output.weight' | model tied.gguf
seq 200 >text

# runs FILE PROMISE: judged by the saved logits, since llama.cpp can exit before its log is written out.
# After a header and 32 tokens, they start with a step and the least log-probability.
runs() {
    rm -f logits
    run llama-perplexity -m "$1" -f text -c 32 -b 32 --chunks 1 -t 1 -ngl 0 --no-warmup --save-all-logits logits
    test "$status" -eq 0 && matches "$(od -An -t f4 -j 148 -N 8 logits)" '^ +[0-9.e-]+ +-[0-9.]+$'
    verdict $? "$2" "status $status" "$stderr"
}

run gguf-convert -q -t Q8_0 -o set.gguf --split-max-tensors 5 dense.gguf
runs set-00001-of-00003.gguf 'llama.cpp runs a set of shards'

describe() {
    wc -c <"$1" && read-output keys "$1" && gguf-info --json "$1" | jq -c '.tensors[] | [.name, .type, .shape]'
}

# like_theirs INPUT PRESET [OPTION]...
like_theirs() {
    input=$1 preset=$2
    shift 2
    rm -f ours.gguf theirs.gguf
    run gguf-convert -q "$@" "$input" ours.gguf "$preset"
    llama-quantize "$@" "$input" theirs.gguf "$preset" >/dev/null 2>&1
    describe ours.gguf >ours && describe theirs.gguf >theirs
    same_file ours theirs "$preset $*: the types, size and keys are llama-quantize's"
    runs ours.gguf "$preset $*: llama.cpp runs it"
}

for name in $(gguf-convert --help | sed -n '/^Presets/,/^$/p' | sed 's/.*://'); do
    case $name in
    F64 | Q2_0 | NVFP4) ;; # not among b9222's presets
    Q6_0 | Q8_KV | IQ?_K* | IQ?_BN) ;; # ik_llama.cpp's
    F32 | F16 | BF16 | COPY) like_theirs dense.gguf "$name" ;; # no imatrix is used, so ours would not record it
    Q[2456]_K_L | Q3_K_XL) ;; # publishers' names
    MXFP4_MOE) ;; # a dense model is not given that label
    *) like_theirs dense.gguf "$name" --imatrix imatrix.gguf ;;
    esac
done
like_theirs experts.gguf MXFP4_MOE
like_theirs experts.gguf Q4_K_M --prune-layers 0 --override-kv general.name=str:pruned

for bits in 2 3.3 5; do
    run gguf-convert -q --imatrix imatrix.gguf --target-bpw "$bits" --save-recipe recipe -o ours.gguf dense.gguf
    runs ours.gguf "llama.cpp runs a target of $bits bits"
    llama-quantize --imatrix imatrix.gguf --tensor-type-file recipe dense.gguf theirs.gguf Q4_K_M >/dev/null 2>&1
    describe ours.gguf | grep '^\[' >ours && describe theirs.gguf | grep '^\[' >theirs
    same_file ours theirs 'and llama-quantize makes the same types from its recipe'
done

convert nvfp4 ours.gguf dense.gguf
runs ours.gguf 'llama.cpp runs NVFP4'
convert nvfp4 ours.gguf --pure tied.gguf
runs ours.gguf 'and pure NVFP4 with a tied embedding'

for alignment in 8 4096; do
    { echo "kv general.alignment u32 $alignment" && tiny-llama 1; } | model aligned.gguf
    convert q4_k_m ours.gguf aligned.gguf
    runs ours.gguf "llama.cpp runs what was aligned to $alignment"
done

convert q4_k_m ours.gguf --layout mmq dense.gguf
run llama-perplexity -m ours.gguf -f text -c 32 -b 32 --chunks 1 -t 1 -ngl 0 --no-warmup
is "$status" 1 'llama.cpp refuses a tiled file'
run llama-quantize --allow-requantize ours.gguf theirs.gguf F16
like "$stderr" 'invalid ggml type 10000' 'and names the type id'
run gguf-repack -q --layout gguf -o untiled.gguf ours.gguf
runs untiled.gguf 'it runs the file that comes back'

llama-gguf-split --split-max-tensors 5 dense.gguf in >/dev/null 2>&1
run gguf-convert -q --keep-split in-*.gguf out.gguf q4_k_m
runs out-00001-of-00003.gguf 'llama.cpp runs our shards'

done_testing
