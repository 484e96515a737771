# shellcheck shell=sh
# What the benchmarks of KL divergence share. Models are F16 files, as gguf-convert -t F16 makes of a folder.
# The text is Debian's fortunes package: some of its subjects calibrate, and others evaluate.
# TOKENS sets how much is evaluated. CACHE names a folder that keeps what does not depend on gguf-convert.
# shellcheck source=tests/bench/common.sh
. "$(dirname "$0")/common.sh"

context=128
chunks=$((${TOKENS:-8192} / context))
cache=${CACHE:-$scratch}
mkdir -p "$cache"

# text BYTES SUBJECT...
text() {
    bytes=$1
    shift
    for subject; do head -c "$bytes" "/usr/share/games/fortunes/$subject"; done | grep -av '^%$'
}

text 7000 computers science cookie work law medicine sports food >"$scratch/calibration.txt"
text $((chunks * context * 5 / 8)) literature politics people education wisdom art songs-poems definitions >"$scratch/evaluation.txt"

# once FILE COMMAND...: for a command that writes FILE.new
once() {
    file=$1
    shift
    [ -s "$file" ] || { measure "$@" >/dev/null && mv "$file.new" "$file"; }
}

# take_model MODEL: sets name, imatrix and logits.
take_model() {
    name=$(basename "$1" .gguf)
    imatrix=$cache/$name.imatrix.gguf logits=$cache/$name.$chunks.logits
    once "$imatrix" llama-imatrix -m "$1" -f "$scratch/calibration.txt" -c 512 -b 512 --no-ppl -o "$imatrix.new"
    once "$logits" llama-perplexity -m "$1" -f "$scratch/evaluation.txt" -c "$context" -b 512 --chunks "$chunks" \
        --kl-divergence-base "$logits.new"
}

# Of $scratch/out.gguf: prints the mean and its standard error.
divergence() {
    llama-perplexity -m "$scratch/out.gguf" -c "$context" -b 512 --kl-divergence --kl-divergence-base "$logits" 2>&1 |
        awk '$1 == "Mean" && $2 == "KLD:" { print $3, $5; found = 1 } END { exit !found }'
}
