#!/bin/sh
# Each allocation, open, read, write, close and rename of a small job fails in turn. The job then ends with status 2
# and the cause, or does without and succeeds; each file is the earlier one or the whole new one; nothing leaks.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"
# shellcheck source=tests/support/sweep.sh
. "$srcdir/tests/support/sweep.sh"

printf '%s\n' 'kv general.architecture str llama' 'tensor blk.0.ffn_up.weight F16 256,4' \
    'tensor blk.0.ffn_down.weight F16 256,4' 'tensor blk.0.ffn_norm.weight F32 256' >skeleton
model in.gguf <skeleton
imatrix_skeleton <skeleton | model imatrix.gguf
gzip -k in.gguf

all='allocate open read write close rename'
set -- gguf-convert -q --force --device cpu --threads 2 --effort fast --imatrix imatrix.gguf
sweep 'a release' "$all" "$@" -t Q4_K_M --target-bpw 9.4 --types q4_k,q5_0,q8_0 --tensor-type up=q4_0 --split-max-tensors 2 \
    --verify --checksums out/sums --manifest out/manifest --card out/card --save-recipe 'out/{type}.txt' -o 'out/{type}.gguf' in.gguf
sweep 'gzip to an archive' "$all" "$@" -t Q4_0,Q8_0 -o 'out/{type}.tar.zst' in.gguf.gz
# Its head waits for its norm, and its rows outlast the first block of the stream.
printf '%s\n' 'kv general.architecture str llama' 'tensor output.weight F32 256,300' 'tensor blk.0.ffn_up.weight F16 256,4' \
    'tensor output_norm.weight F32 256' | model long.gguf
zstd -q long.gguf
sweep 'a stream' "$all" gguf-convert -q --force --device cpu --threads 2 -t Q8_0 --split-max-tensors 2 --checksums out/sums \
    -o out/model.gguf long.gguf.zst
sweep 'a stream that is checked' 'allocate read' gguf-info -q --check --device cpu --threads 2 long.gguf.zst
sweep 'a report' 'allocate open read' gguf-verify -q --device cpu --threads 1 --tap in.gguf in.gguf
sweep 'a description' allocate gguf-info --json in.gguf

done_testing
