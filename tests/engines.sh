#!/bin/sh
# Each kind of model, under each kind of preset, gives in llama.cpp nearly what its source gives.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

if ! command -v llama-mtmd-cli >/dev/null || ! command -v llama-perplexity >/dev/null; then
    [ -z "${REQUIRE_LLAMA_CPP-}" ] || bail_out 'llama.cpp was not found'
    echo '1..0 # SKIP llama.cpp is not on PATH'
    exit
fi

# With norms as small as the other weights, no layer would have any effect.
perl -e 'print pack "f<*", (1) x 256' >ones
lively() { sed -E '/(norm|ln[12]?)\.weight F32/s/$/ ones/'; }

tiny-llama 2 | lively >dense.txt
tiny-llama 2 4 | lively >expert.txt
for kind in hybrid encoder projector adapter; do tiny-models "$kind" | lively >"$kind.txt"; done
model text.gguf <dense.txt
seq 200 >text
perl -e 'print "P6 56 56 255\n", map { chr($_ * 37 % 251) } 1 .. 56 * 56 * 3' >image.ppm

# After a header and 32 tokens, each row has a step, the least value, and a count of steps for each token.
log_probabilities() {
    rm -f logits
    llama-perplexity -f text -c 32 -b 32 --chunks 1 -t 1 -ngl 0 --no-warmup --save-all-logits logits "$@" >log 2>&1 &&
        perl -e 'read STDIN, $_, 148; while (read STDIN, $_, 528) {
            my ($step, $least, @counts) = unpack "f<f<v259";
            my $mean = 0;
            $mean += $_ / 259 for @counts;
            print $step * ($_ - $mean), "\n" for @counts }' <logits
}

# outputs KIND FILE: what llama.cpp computes with it, as numbers.
outputs() {
    case $1 in
    adapter) log_probabilities -m text.gguf --lora "$2" ;;
    encoder)
        rm -rf saved
        llama-debug -m "$2" -p 'a few words' -t 1 -ngl 0 --embedding --save-logits --logits-output-dir saved \
            >log 2>&1 && cut -d ' ' -f 2 saved/*-embeddings.txt
        ;;
    projector)
        # The text that follows gives the log time to be written out.
        MTMD_DEBUG_EMBEDDINGS=1 llama-mtmd-cli -m text.gguf --mmproj "$2" --image image.ppm -p what -n 100 \
            --ignore-eos -c 256 --chat-template chatml -t 1 -ngl 0 --no-warmup -v >/dev/null 2>log &&
            sed -n '/Token 0 (first/,/Stats/p' log | grep -v Stats | grep -Eo -- '-?[0-9]+\.[0-9]{6}\b'
        ;;
    *) log_probabilities -m "$2" ;;
    esac </dev/null
}

# The error of the numbers in "got", as a percentage of those in "wanted"; 999 unless both have as many.
distance() {
    perl -e 'my ($got, $wanted) = map { local (@ARGV, $/) = $_; [ split " ", <> // "" ] } @ARGV;
        my ($error, $norm) = (0, 0);
        $error += ($$got[$_] - $$wanted[$_])**2, $norm += $$wanted[$_]**2 for 0 .. $#$wanted;
        printf "%d", @$got == @$wanted && $norm > 0 && $error < 99 * $norm ? 100 * sqrt($error / $norm) : 999' \
        got wanted
}

for kind in dense expert hybrid encoder projector adapter; do
    model "$kind.gguf" <"$kind.txt"
    outputs "$kind" "$kind.gguf" >wanted
    model --seed 2 other.gguf <"$kind.txt"
    outputs "$kind" other.gguf >got
    test "$(distance)" -gt 60 && test "$(distance)" -lt 999
    verdict $? "$kind: other weights give other outputs" "$(distance)%" "$(tail log)"

    for limit in BF16:3 Q5_0:25 Q4_K_M:35 IQ4_XS:35; do
        preset=${limit%:*}
        convert "$preset" out.gguf --strict --verify "$kind.gguf"
        outputs "$kind" out.gguf >got
        test "$status" -eq 0 && test "$(distance)" -lt "${limit#*:}"
        verdict $? "$kind: $preset is within ${limit#*:}% of its source" "$stderr" "$(distance)%" "$(tail log)"
    done
done

tiny-models hybrid 4 2 1 | lively | model deep.gguf
for layers in 4 0,1 2,3,4; do
    convert Q8_0 out.gguf --strict --verify --prune-layers "$layers" deep.gguf
    is "$(outputs hybrid out.gguf | wc -l)" $((15 * 259)) "a hybrid runs without layers $layers"
done
convert COPY out.gguf --override-kv llama.rope.freq_base=int:500000 --set llama.context_length=i64:128 dense.gguf
is "$(outputs dense out.gguf | wc -l)" $((15 * 259)) 'a model runs with keys that were given in other types'

done_testing
