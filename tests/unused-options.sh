#!/bin/sh
# No option does nothing in silence. It is refused if the result would not be what was asked for.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

tiny-llama 2 | model in.gguf
tiny-llama 2 | grep -v ' output.weight' | model tied.gguf
tiny-llama 2 | imatrix_skeleton | model a.gguf
cp a.gguf b.gguf
echo 'tensor blk.0.w.weight F16 576,2' | model narrow.gguf
echo 'tensor blk.0.w.weight F16 100,2' | model odd.gguf
convert q4_0 q4.gguf in.gguf

while IFS='|' read -r command message; do
    # shellcheck disable=SC2086 # split into arguments
    run $command
    refused "$message" "$command is refused"
done <<END
gguf-convert -t q4_0 -o out.gguf --prune-layers 99 in.gguf|there is no layer 99
gguf-convert -t q4_0 -o out.gguf --prune-layers 1,2 in.gguf|there is no layer 2
gguf-convert -t q4_0 -o out.gguf --output out2.gguf in.gguf|--output is given twice
gguf-convert -t q4_0 -o out.gguf --checksums out1 --checksums out2 in.gguf|--checksums is given twice
gguf-convert -t q4_0 -o out.gguf --split-max-tensors 5 --only-shard 1 --only-shard 2 in.gguf|--only-shard is given twice
gguf-convert -t q4_0 -o - --sync in.gguf|--sync cannot
gguf-repack -o out.gguf -o out2.gguf q4.gguf|--output is given twice
gguf-verify --imatrix a.gguf --imatrix b.gguf in.gguf q4.gguf|--imatrix is given twice
gguf-verify --kernel mmq --kernel mmvq q4.gguf|--kernel is given twice
END
is "$(echo out*)" 'out*' 'none of those wrote a file'

while IFS='|' read -r arguments message; do
    # shellcheck disable=SC2086 # split into arguments
    plan $arguments
    like "$status $(json '.warnings | join(" ")')" "^0 .*$message" "'$arguments' draws a warning"
    # shellcheck disable=SC2086 # split into arguments
    plan --strict $arguments
    refused "$message.*--strict" 'which --strict makes an error'
done <<END
-t f16 --imatrix a.gguf in.gguf|--imatrix changes nothing
-t q4_0 --imatrix a.gguf q4.gguf|--imatrix changes nothing
-t q4_0 --imatrix a.gguf --exclude-weights fnn in.gguf|'fnn' matches none
-t q4_0 --imatrix a.gguf --include-weights attn --include-weights fnn in.gguf|'fnn' matches none
-t q4_0 --imatrix a.gguf --exclude-weights blk in.gguf|leave none of its entries
-t f16 --effort max in.gguf|--effort changes nothing
-t copy --pure in.gguf|--pure changes nothing
-t f16 --layout mmq in.gguf|--layout mmq changes nothing
-t q4_0 --tile-embeddings in.gguf|--tile-embeddings changes nothing
-t q4_0 --layout mmq --tile-embeddings --token-embedding-type f16 in.gguf|--tile-embeddings changes nothing
-t q4_0 --leave-output-tensor tied.gguf|--leave-output-tensor changes nothing
-t q4_0 --custom-q= in.gguf|--custom-q changes nothing
-t q4_0 --set k=u8:1 --override-kv k=int:2 in.gguf|key k: is set twice
-t q4_0 --remove nothing in.gguf|'nothing' matches no key
-t f16 --set k=u8:1 -o out.safetensors in.gguf|safetensors has no keys
-t q4_k_s narrow.gguf|Q4_K_S only in name.* rows of 576
-t q8_0 odd.gguf|Q8_0 only in name.* rows of 100
END

plan --strict -t f16,q4_0 --imatrix a.gguf --effort max --layout mmq --tile-embeddings in.gguf
succeeded 'an option that bears on one output of several draws no warning'
plan --strict -t q4_0 --imatrix a.gguf --imatrix a.gguf --set k=u8:1 --set k=u8:1 in.gguf
succeeded 'nor does the same value twice'
{ tiny-llama 2 && echo 'tensor blk.0.w.weight F16 576,2'; } | model mostly.gguf
plan --strict -t q4_k_m mostly.gguf
succeeded 'nor a preset from which only some weights fall back'

while IFS='|' read -r command message; do
    # shellcheck disable=SC2086 # split into arguments
    run $command
    like "$status $(echo "$stderr" | paste -s)" "^0 .*$message" "$command works, and says so"
done <<END
gguf-convert -n --strict -t q4_0 --effort max --effort fast in.gguf|--effort fast overrides the earlier max
gguf-convert -n --threads 1 in.gguf q4_0 2|2 after the type overrides --threads 1
gguf-info --threads 2 in.gguf|warning: .* without --check
gguf-repack -n in.gguf|warning: the model is only copied
gguf-repack -n --layout gguf --tile-embeddings q4.gguf|warning: --tile-embeddings changes nothing
gguf-verify --ignore-key k q4.gguf|warning: --ignore-key changes nothing
gguf-verify --batch 3 in.gguf|warning: --batch changes nothing
END

done_testing
