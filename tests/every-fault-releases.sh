#!/bin/sh
# As every-fault.sh, for calibration files and release files, and with a full disk and a kill too.
# A sample of the calls fails. MOST_RUNS=0 fails them all.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"
# shellcheck source=tests/support/sweep.sh
. "$srcdir/tests/support/sweep.sh"

export MOST_RUNS="${MOST_RUNS:-60}"
printf '%s\n' 'kv general.architecture str llama' 'tensor blk.0.ffn_up.weight F16 256,4' \
    'tensor blk.0.ffn_gate.weight F16 256,4' 'tensor blk.0.ffn_norm.weight F32 256' >skeleton
model in.gguf <skeleton
perl -e 'srand 1; print pack "S<*", map { 0x2800 + rand(0xa00) + (rand > 0.5) * 0x8000 } 1 .. 256 * 8' >vectors
packed 'f<' 1e5 >seen
{
    echo 'kv ggufkit.calibration.version u32 1'
    echo 'kv ggufkit.calibration.same_input.blk.0.ffn_gate.weight str blk.0.ffn_up.weight'
    imatrix_skeleton <skeleton
    printf 'tensor blk.0.ffn_up.weight.%s\n' 'in_corr F16 256,8 vectors' 'in_seen F32 1 seen'
} | model calibration.gguf
cp calibration.gguf second.gguf

set -- gguf-convert -q --force --device cpu --threads 2 --effort fast --imatrix calibration.gguf
sweep 'two calibration files' 'allocate open read' "$@" --imatrix second.gguf -t Q3_K_M,Q4_0 -o 'out/{type}.gguf' in.gguf

printf '%s\n' '# The lineup' Q4_K_M 'own -t Q8_0 --tensor-type "up=q4_0" --set general.name=own' 'small --target-bpw 9' >lineup
sweep 'a release file' 'allocate open read write close rename fill kill' "$@" --release lineup --verify \
    --checksums out/sums --manifest out/manifest --card out/card -o 'out/{type}/model.gguf' in.gguf

if [ -x "$builddir/gguf-calibrate" ]; then
    sweep 'merging calibration files' 'allocate open read write close rename fill kill' \
        gguf-calibrate -q --force --merge -o out/merged.gguf calibration.gguf second.gguf
else
    skip 'gguf-calibrate was built without libllama'
fi

done_testing
