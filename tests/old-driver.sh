#!/bin/sh
# A driver that is too old for the build is named as the reason for using the CPU. See support/old-driver.c.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

if ! grep -q '^NVCC = .' "$builddir/Makefile"; then
    echo '1..0 # SKIP this build has no CUDA back end'
    exit
fi

ln -s "$builddir/tests/support/old-driver.so" libcuda.so.1
export LD_LIBRARY_PATH="$PWD${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
reason='the NVIDIA driver is too old: it supports CUDA 11\.4, and this build needs 1[2-9]\.0; update it'
echo 'tensor t.weight F16 256,16' | model in.gguf

run gguf-convert -t q8_0 -o out.gguf in.gguf
succeeded 'the job runs all the same'
like "$stderr" "^gguf-convert: device cpu .*: $reason\$" 'and says why it is on the CPU'

run gguf-convert --device cuda -t q8_0 -o demanded.gguf in.gguf
is "$status" 2 'a job that demands the GPU fails'
like "$stderr" "$reason" 'for the same reason'

done_testing
