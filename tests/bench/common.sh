# shellcheck shell=sh
# What the benchmark scripts share. They run from the build folder after `make bench`, and work in a
# scratch folder under $BENCH_DIR (default /dev/shm). llama.cpp's tools are taken from the PATH.
set -eu

bench=$(cd "$(dirname "$0")" && pwd)
PATH=$PWD:$PWD/tests/support:$PWD/tests/bench:$bench/../support:$PATH
scratch=$(mktemp -d "${BENCH_DIR:-/dev/shm}/ggufkit-bench.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
trap 'exit 2' INT TERM HUP

# llama-perplexity and llama-imatrix load a separate back end only if they are given a device.
[ -z "${GGML_BACKEND_PATH-}" ] || export LLAMA_ARG_DEVICE="${LLAMA_ARG_DEVICE:-CUDA0}"

# timed LABEL RUNS COMMAND...
# Prints the median run of a command that writes $scratch/out.gguf, and leaves its time in $seconds.
timed() {
    label=$1 runs=$2
    shift 2
    : >"$scratch/times"
    for _ in $(seq "$runs"); do
        rm -f "$scratch/out.gguf"
        measure "$@" >>"$scratch/times"
    done
    seconds=$(sort -n "$scratch/times" | sed -n "$(((runs + 1) / 2))s/ .*//p")
    printf '%-44s %7s s %6s MiB   (%s)\n' "$label" "$seconds" \
        "$(cut -d' ' -f2 "$scratch/times" | sort -n | tail -n 1)" "$(cut -d' ' -f1 "$scratch/times" | paste -sd' ')"
}

# refusal WHAT COMMAND: a line of shell, with 2.1 GiB of address space
refusal() { timed "refuse $1" 3 sh -c "ulimit -v 2200000; $2; [ \$? = 2 ]"; }

weights() { gguf-info "$1" | sed -n 's/^parameters .*(\(.*\))$/\1/p'; }

# ratio LABEL A B
ratio() {
    awk -v label="$1" -v a="$2" -v b="$3" 'BEGIN { printf "%-44s %7.2f x\n", label, a / b }'
}

# device_memory COMMAND...
# Prints the most GPU memory in use while the command ran, the driver's own share included.
device_memory() {
    rm -f "$scratch/out.gguf"
    nvidia-smi --query-gpu=memory.used --format=csv,noheader,nounits --id=0 --loop-ms=50 >"$scratch/memory" &
    measure "$@" >/dev/null
    kill $!
    wait $! || :
    printf '%-44s %16s MiB\n' 'peak memory on the device' "$(sort -n "$scratch/memory" | tail -n 1)"
}
