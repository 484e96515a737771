#!/bin/sh
# gguf-convert --score gives gguf-score's figures, in passes and after a stop.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"
# shellcheck source=tests/support/eval.sh
. "$srcdir/tests/support/eval.sh"

tiny-llama 2 | lively | model in.gguf
words 60 1 >a.txt
words 60 2 >b.txt
printf '%s\n' Q8_0 'Q4_0 --split-max-tensors 12' Q2_K Q6_0 >release
cat >upload <<'END'
#!/bin/sh
case $1 in *"${FAIL_ON-none}"*) exit 1 ;; esac
mkdir -p hub && mv "$@" hub
END
chmod +x upload

release() {
    run gguf-convert --json --device cpu --threads 1 --effort fast --release release --resume --disk-budget 1M \
        --score-context 64 --card out/README.md --manifest out/manifest.json -o 'out/{type}.gguf' in.gguf "$@"
}
references() { echo "$stderr" | grep -c '^gguf-score: device'; }
figures='map([.kl_mean, .kl_error, .same_top, .perplexity])'

release --score a.txt --each ./upload
is "$status $(references) $(json '[.presets[].pass] | max')" '0 1 3' 'the reference runs once for all the passes'
like "$stderr" 'the Q6_0 output is not scored' 'a type that llama.cpp lacks is passed over'
ours=$(json "[.presets[].score | values] | $figures")
is "$(jq -c "[.outputs[].score | values] | $figures" out/manifest.json)" "$ours" 'the manifest has the scores'
score --json --text a.txt in.gguf hub/Q8_0.gguf hub/Q4_0-00001-of-00002.gguf hub/Q2_K.gguf
is "$(json ".files | $figures")" "$ours" "they are gguf-score's"
is "$(grep -c '^| \[.* ± .*% |' out/README.md) $(grep -c '<circle' out/README-scores.svg)" '3 3' 'and the card and its plot have them'
cp out/README.md wanted.md

release --score a.txt --each ./upload
is "$status $(references)" '0 0' 'a finished job runs no model again'
release --score b.txt --each ./upload
is "$status $(json '[.presets[].pass > 0]')" '0 [true,true,true,false]' 'another text needs the files again'
is "$(grep -c 'tokens of b.txt' out/README.md) $(grep -c '^| \[.* ± ' out/README.md)" '1 3' 'and the card is then of that'

rm -r out hub
export FAIL_ON=Q4_0
release --score a.txt --each ./upload
unset FAIL_ON
release --score a.txt --each ./upload
same_file out/README.md wanted.md 'a job that was stopped ends with the same card'

rm -r out hub
release --score a.txt
release --score a.txt
is "$status $(references)" '0 0' 'files that are kept keep their scores'
release --score a.txt --score-tokens 128
is "$status $(json '[.presets[].score.tokens | values] | unique')" '0 [128]' 'but not for other tokens'
run gguf-convert --threads 1 -t Q8_0,Q4_0 --score a.txt --score-context 64 -o 'table/{type}.gguf' in.gguf
like "$stdout" '^Q4_0 +[0-9.]+ KiB +[0-9.]+ +0\.[0-9]{5} +[0-9.]+% +written +table/Q4_0.gguf$' 'the table has them too'

rm -r out
: >empty.txt
release --score empty.txt
is "$status $(echo out*)" '2 out*' 'a text that cannot be scored on costs no work'
release --score absent.txt
refused 'absent.txt: No such file' 'a missing one is named'
run gguf-convert -q --threads 1 -t Q8_0 --set llama.attention.head_count=u32:7 --score a.txt --score-context 64 \
    --each ./upload -o broken.gguf in.gguf
is "$status $(echo hub*)" '1 hub*' 'an output that llama.cpp cannot run is not sent'

printf '%s\0' table/Q8_0.gguf '' a.txt table/Q4_0.gguf |
    gguf-score -q --stream --jobs 2 --threads 1 --context 64 --text a.txt in.gguf >lines 2>/dev/null
is "$? $(jq -sc 'map(.passed // .context)' lines)" '1 [64,true,null,true]' 'gguf-score --stream answers each name with a line'

done_testing
