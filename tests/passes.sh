#!/bin/sh
# --disk-budget, --each, and resuming a job whose files have been taken away.
# shellcheck disable=SC2016 # for another shell
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

tiny-llama 2 | model in.gguf
tiny-llama 2 | model --seed 2 other.gguf
printf '%s\n' Q8_0 'Q5_0 --split-max-tensors 12' Q5_1 Q4_0 Q4_1 >release

# It notes the bytes in the folder, counting those of deleted files that the job holds open.
cat >upload <<'END'
#!/bin/sh -e
case $1 in *"${FAIL_ON-none}"*) exit 3 ;; *"${KILL_ON-none}"*) kill -KILL "$PPID" && exit ;; esac
echo "uploading $*"
find out -name '*.gguf*' ! -path '*/.ggufkit/*' -printf '%s\n' | awk '{ sum += $1 } END { print sum }' >>used
find "/proc/$PPID/fd" -lname '*/out/*deleted*' >>held
basename "$1" | cut -c 1-4 >>log
mv "$@" hub
END
chmod +x upload

start() { rm -rf out hub log used held && mkdir hub && : >log; }
release() {
    run gguf-convert -q --json --effort fast --release release --disk-budget 1.2M --each ./upload \
        --checksums out/SHA256SUMS --manifest out/manifest.json --card out/README.md -o "${pattern-out/{type\}.gguf}" "$@"
}
sent() { sort log | paste -s -d ' ' && : >log; }
described() { cat out/SHA256SUMS out/manifest.json out/README.md | cksum; }

gguf-convert -q --effort fast --release release --checksums whole/SHA256SUMS -o 'whole/{type}.gguf' in.gguf
start
release in.gguf
is "$status $(sent)" '0 Q4_0 Q4_1 Q5_0 Q5_1 Q8_0' 'the command runs once for each output'
is "$(json '[([.presets[].pass] | max), all(.presets[]; .sent and .verify.passed)]')" '[3,true]' \
    'each is verified first, and what the command prints stays out of the JSON'
is "$(awk '$1 > 1200000 || $1 < 1' used)" '' 'the folder stays within the budget'
same_file out/SHA256SUMS whole/SHA256SUMS 'the checksums are those of one pass'
is "$(cd hub && sha256sum -c ../out/SHA256SUMS | grep -c OK)" 6 'and the command got every shard'
wanted=$(described)
release --resume in.gguf
is "$status $(sent) $(json '[.presets[].pass]') $(described)" "0  [0,0,0,0,0] $wanted" '--resume remembers what was taken away'
release --resume --set general.author=str:me in.gguf
is "$(sent)" 'Q4_0 Q4_1 Q5_0 Q5_1 Q8_0' 'but not after a change of options'
release --resume --set general.author=str:me other.gguf
is "$(sent)" 'Q4_0 Q4_1 Q5_0 Q5_1 Q8_0' 'nor of weights'
release in.gguf
is "$(sent)" 'Q4_0 Q4_1 Q5_0 Q5_1 Q8_0' 'and only if asked to'
run gguf-convert -q -t F16 --checksums out/SHA256SUMS -o out/more/F16.gguf in.gguf
is "$(wc -l <out/SHA256SUMS)" 7 'another job keeps the entries of files that were sent'

start
export FAIL_ON=Q4_0
release in.gguf
unset FAIL_ON
refused 'out/Q4_0.gguf: --each: ./upload failed with status 3' 'a command that fails stops the job'
same_file out/Q4_0.gguf whole/Q4_0.gguf 'and its file stays'
like "$(cat out/SHA256SUMS)" Q8_0 'the side files have what was finished'
inode=$(stat -c %i out/Q4_0.gguf)
release --resume in.gguf
is "$status $(sent) $(described)" "0 Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 $wanted" '--resume sends the rest, and nothing twice'
is "$(stat -c %i hub/Q4_0.gguf) $(awk '$1 > 1200000' used)" "$inode " 'the file that stayed goes first, as it was'

for type in Q8_0 Q5_0 Q4_1; do
    start
    export KILL_ON=$type
    release in.gguf
    unset KILL_ON
    killed=$status
    release --resume in.gguf
    is "$killed $status $(sent) $(described)" "137 0 Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 $wanted" "a job that is killed at $type ends as any other"
    is "$(json ".outputs | map(select(.type == \"$type\").kept) | unique")" '[true]' 'and does not make that file again'
done

start
pattern='out/{type}.gguf.zst' release in.gguf
is "$status $(cat held)" '0 ' 'the job holds no deleted file, which would keep its room'

start
set -- gguf-convert -q --resume -t Q8_0,Q4_0 --checksums out/SHA256SUMS -o 'out/{type}/m.gguf' in.gguf
run "$@" --each "sh -c 'echo \"\$1\" >>log && rm -r \"\${1%/*}\"' sh"
run "$@" --each false
is "$status $(sent) $(cut -c 67- out/SHA256SUMS | xargs) $(ls out)" '0 out/Q4_0/m.gguf out/Q8_0/m.gguf Q8_0/m.gguf Q4_0/m.gguf SHA256SUMS' \
    "the command may remove the output's folder too"

start
printf '#!/bin/sh\nprintf "%%s|" "$@" >>log\n' >note && chmod +x note
name='-a $(touch owned); b".gguf'
run gguf-convert -q --resume -t Q8_0 --each './note "two words"' -o "$name" in.gguf
is "$(cat log) $(echo owned*)" "two words|./$name| owned*" 'a path is one argument, and neither code nor an option'
run gguf-convert -q --resume -t Q8_0 --each './note "two words"' -o "$name" in.gguf
run gguf-convert -q --resume -t Q8_0 --each './note other' -o "$name" in.gguf
is "$(tr -cd '|' <log)" '||||' 'a file that is still there goes only to a command that has not had it'

: >log
with_faults bad-bit gguf-convert -q -t F16 --each ./note -o damaged.gguf in.gguf
is "$status $(cat log)" '1 ' 'a damaged output never reaches the command'

while IFS='@' read -r command message; do
    run gguf-convert -t Q8_0 --each "$command" -o refused.gguf in.gguf
    refused "$message" "--each '$command' is refused"
done <<'END'
./note && rm@no shell
./note "$1"@no shell
./note {}@no shell
./note 'a@quote is not closed
./absent@does not start with a program
@does not start with a program
END
run gguf-convert -t Q4_0,Q8_0 --disk-budget 600K -o 'refused-{type}.gguf' in.gguf
refused 'Q8_0 output alone needs' 'so is an output that exceeds the budget'
is "$(echo refused*)" 'refused*' 'all before any work'
run gguf-convert -q -t Q4_0,Q8_0 --disk-budget 1M -o 'stay/{type}.gguf' in.gguf
like "$status $stderr" '^0 .*warning: .*outgrows --disk-budget' 'files that stay are warned of'
run gguf-convert -q --json --resume -t Q4_0,Q8_0 -o 'stay/{type}.gguf' in.gguf
is "$(json '[.outputs[].kept]')" '[true,true]' 'a pass of one file can be resumed too'

# Taking the largest first would need three passes for 5, 4, 4, 3, 2 and 2 tenths.
printf 'tensor blk.%d.w.weight F16 250,200\n' 0 1 2 3 4 5 | model layers.gguf
number=0
for layers in 5 4 4 3 2 2; do
    echo "n$((number += 1)) -t COPY --prune-layers $(seq -s, $layers 5)"
done >tenths
plan --release tenths --disk-budget 1.01M layers.gguf
is "$(json '[.presets[].pass]')" '[1,2,2,1,1,2]' 'the passes are as few as can be'

done_testing
