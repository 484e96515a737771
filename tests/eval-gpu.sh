#!/bin/sh
# Calibrating and scoring give on libllama's GPU what they give on the CPU.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"
# shellcheck source=tests/support/eval.sh
. "$srcdir/tests/support/eval.sh"

# Rounding must not be amplified, so the norms are 1.
perl -e 'print pack "f*", (1) x 256' >ones
tiny-llama 1 | sed 's/_norm.weight F32 256$/& ones/' | model model.gguf
gguf-convert -q -t Q2_K -o small.gguf model.gguf >/dev/null
words 100 1 >a.txt

score --json --device auto --tokens 128 --text a.txt model.gguf small.gguf
if matches "$(json .device)" '^cpu'; then
    echo '1..0 # SKIP libllama has no GPU'
    exit
fi
on_gpu=$(json '.files[0].kl_mean')
score --json --tokens 128 --text a.txt model.gguf small.gguf
holds "($on_gpu / $(json '.files[0].kl_mean') - 1) ^ 2 < 0.1 ^ 2" 'the divergence is the same'

calibrate --rank 256 --tokens 128 --text a.txt -o cpu.gguf model.gguf
for layers in 99 1; do
    calibrate --device auto --gpu-layers $layers --rank 256 --tokens 128 --text a.txt -o gpu-$layers.gguf model.gguf
    agree gpu-$layers.gguf cpu.gguf 0.02 0.02 "so is the calibration, with --gpu-layers $layers"
done

done_testing
