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
words 1000 2 >long.txt

score --json --device auto --tokens 128 --text a.txt model.gguf small.gguf
if matches "$(json .device)" '^cpu'; then
    echo '1..0 # SKIP libllama has no GPU'
    exit
fi
on_gpu=$(json '.files[0].kl_mean')
score --json --tokens 128 --text a.txt model.gguf small.gguf
holds "($on_gpu / $(json '.files[0].kl_mean') - 1) ^ 2 < 0.1 ^ 2" 'the divergence is the same'

set -- --json --device auto --tokens 4096 --text long.txt model.gguf small.gguf model.gguf small.gguf
score --jobs 1 "$@"
alone=$stdout
score "$@"
is "$status $stdout" "0 $alone" 'files that share the GPU score as they do alone'

calibrate --rank 256 --tokens 128 --text a.txt -o cpu.gguf model.gguf
for layers in 99 1; do
    calibrate --device auto --gpu-layers $layers --rank 256 --tokens 128 --text a.txt -o gpu-$layers.gguf model.gguf
    agree gpu-$layers.gguf cpu.gguf 0.02 0.02 "so is the calibration, with --gpu-layers $layers"
done

# A token whose experts are nearly tied may choose others there, so here every token uses them all.
tiny-llama 1 2 | sed 's/_norm.weight F32 256$/& ones/' | model experts.gguf
calibrate --rank 256 --tokens 128 --text a.txt -o experts-cpu.gguf experts.gguf
calibrate --device auto --rank 256 --tokens 128 --text a.txt -o experts-gpu.gguf experts.gguf
agree experts-gpu.gguf experts-cpu.gguf 0.02 0.02 'and that of experts'

# More batches than one, so that the bases are refined.
calibrate --tokens 4096 --rank 256 --text long.txt -o long-cpu.gguf model.gguf
calibrate --device auto --tokens 4096 --rank 256 --text long.txt -o long-gpu.gguf model.gguf
agree long-gpu.gguf long-cpu.gguf 0.02 0.02 'and that of a longer text'

for name in model experts; do
    calibrate --tokens 2048 --text long.txt -o $name.cal $name.gguf
    for device in cpu auto; do
        convert Q2_K $name-$device.gguf --device $device --imatrix $name.cal --refine long.txt --refine-tokens 2k $name.gguf
    done
    score --json --text a.txt $name.gguf $name-cpu.gguf $name-auto.gguf
    holds "($(json '.files[1].kl_mean / .files[0].kl_mean') - 1) ^ 2 < 0.15 ^ 2" "refining $name.gguf there gains as much"
done

done_testing
