#!/bin/sh
# Each CUDA call of a small job fails in turn, and the GPU is short of memory. See support/fail-cuda.c.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

if ! has_gpu; then
    echo '1..0 # SKIP no GPU'
    exit
fi

layers() {
    echo 'kv general.architecture str llama'
    seq 0 $(($1 - 1)) | sed 's/.*/tensor blk.&.ffn_up.weight F16 256,16/'
}
layers 2 | model in.gguf
layers 32 | model many.gguf
layers 32 | imatrix_skeleton | model imatrix.gguf
convert q4_0 quantized.gguf in.gguf
echo 'tensor t.weight Q8_0 4096,8192' | model --sparse large.gguf

fail-cuda
