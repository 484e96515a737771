#!/bin/sh
# A piped or compressed GGUF file is converted as it arrives, to the bytes that the plain file gives.
# A job that is given --temp-dir nowhere would fail if it made a temporary file.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

# piped FILE COMMAND...
piped() { run sh -c 'cat "$0" | "$@"' "$@"; }

contents() { (cd "$1" && sha256sum ./*); }

# alike PROMISE FILE OPTION...: the outputs are under out/.
alike() {
    promise=$1 file=$2
    shift 2
    rm -rf out plain
    gguf-convert -q --effort fast "$@" "$file" 2>/dev/null && mv out plain
    piped "$file" gguf-convert --effort fast --temp-dir "${temp-nowhere}" "$@" -
    [ "$status" -eq 0 ] && [ "$(contents out)" = "$(contents plain)" ]
    verdict $? "$promise" "$stderr"
}

# The head comes last, behind its norm, and so the output has another order.
tiny-llama 4 | awk '/^tensor (output|token)/ { last = last $0 "\n"; next } 1; END { printf "%s", last }' >skeleton
model in.gguf <skeleton
imatrix_skeleton <skeleton | model imatrix.gguf
convert Q4_K_M wanted.gguf --effort fast in.gguf
convert F16 sorted.gguf in.gguf
size=$(wc -c <in.gguf)

for packer in 'gzip -1' 'zstd -q' 'xz -0'; do
    $packer -c in.gguf >packed
    convert Q4_K_M got.gguf --effort fast --temp-dir nowhere packed
    same_file got.gguf wanted.gguf "a file packed by $packer needs no temporary one"
    rm -f got.gguf
    piped packed gguf-convert -t Q4_K_M -o got.gguf --effort fast --temp-dir nowhere --threads 7 -
    same_file got.gguf wanted.gguf 'nor does it in a pipe'
done
gzip -1c in.gguf >in.gz

alike 'several outputs come from one pass, with their checksums' in.gguf -t Q4_0,Q8_0,BF16,COPY -o 'out/{type}.gguf' --checksums out/sums
alike 'so do shards' in.gguf -t Q4_0,Q8_0 -o 'out/{type}.gguf' --split-max-tensors 9 --checksums out/sums
alike 'a matrix waits for the norm that follows it' sorted.gguf -t Q4_K_M -o out/m.gguf
alike 'an imatrix is used' in.gguf -t IQ4_XS -o out/m.gguf --imatrix imatrix.gguf
alike 'layers are dropped' sorted.gguf -t Q4_0 -o out/m.gguf --prune-layers 0,3
alike 'a compressed output has its own order' in.gguf -t Q4_0 -o out/m.gguf.zst --checksums out/sums
alike 'and so has an archive of shards' in.gguf -t Q4_0 -o out/m.tar --split-max-tensors 9
alike 'NVFP4 finds its scales first' in.gguf -t NVFP4 -o out/m.gguf
cp out/m.gguf nvfp4.gguf
alike 'and they are folded in again' nvfp4.gguf -t F16 -o out/m.gguf
printf 'Q8_0\ntiled -t Q8_0 --layout mmq\n' >release
alike 'tiles are written beside rows' in.gguf --release release -o 'out/{type}.gguf'
cp out/tiled.gguf .
alike 'and are read' tiled.gguf -t F16 -o out/m.gguf
printf 'tensor %s\n' 'a.weight IQ4_KS 131072,20' 'b.weight F16 131072,20' | model wide.gguf
alike 'long rows are read in pieces' wide.gguf -t Q8_0 -o out/m.gguf
alike 'and tiled' wide.gguf -t Q8_0 -o out/m.gguf --layout mmq
# shellcheck disable=SC2016 # Perl's variables
craft backwards.gguf 'start(3, 0); tensor("t$_", 0, (2 - $_) * 2**21 + 4096, 512, 512) for 0 .. 2; pad(); zeros(4096);
    put("f<*", map { sin } 1 .. 2**19) for 1 .. 2; put("f<*", map { cos } 1 .. 2**18)'
alike 'the data may have gaps, and another order than the table' backwards.gguf -t COPY -o out/m.gguf
piped in.gz sh -c 'exec gguf-convert -t Q4_K_M --effort fast --temp-dir nowhere -o - - >got.gguf'
same_file got.gguf wanted.gguf 'standard output gets the model in order'
piped tiled.gguf gguf-repack -q --layout gguf --temp-dir nowhere -o back.gguf -
convert Q8_0 q8.gguf --effort fast in.gguf
same_file back.gguf q8.gguf 'gguf-repack streams too'

differing='' copies=0
for file in "$corpus"/ok/*.gguf; do
    case $file in *-of-*) continue ;; esac
    rm -f a.gguf b.gguf
    gguf-convert -q -t COPY -o a.gguf "$file" 2>/dev/null || continue
    piped "$file" gguf-convert -q -t COPY -o b.gguf --temp-dir nowhere -
    copies=$((copies + 1))
    cmp -s a.gguf b.gguf || differing="$differing ${file##*/}"
done
is "$differing $((copies > 20))" ' 1' 'every sound file of the corpus is copied alike'

# 34 MiB is too much to keep in memory, and the embedding is also the head.
printf '%s\n' 'kv general.architecture str llama' 'tensor token_embd.weight F32 256,34816' \
    'tensor blk.0.ffn_up.weight F16 256,8192' 'tensor output_norm.weight F32 256' | model tied.gguf
mkdir spool && temp=spool
alike 'a large tensor waits on the disk' tied.gguf -t Q8_0 --pure -o out/m.gguf
like "$stderr" 'up to 34 MiB wait in .* spool, since token_embd.weight comes before output_norm.weight' 'and a note says so'
piped tied.gguf env FAULTS=no-space LD_PRELOAD="$builddir/tests/support/faults.so" gguf-convert -t Q8_0 --pure -o - -
refused 'no space to unpack its 35651584 bytes' 'the room for it is checked first'
piped tied.gguf sh -c 'ulimit -f 30000 && exec gguf-convert -t Q8_0 --pure -o limited.gguf --temp-dir spool -'
refused 'exceeds the file size limit' 'and a write to it may fail'
is "$(ls -A spool)$(echo limited*)" 'limited*' 'which leaves nothing'

while IFS='|' read -r options reason; do
    # shellcheck disable=SC2086 # several words
    alike "$options gives the same" in.gguf $options
    is "$(echo "$stderr" | grep -c "unpacked to a temporary file in spool first, since $reason")" 1 'and says why it spools'
done <<'END'
-t Q8_0 -o out/m.gguf --verify|--verify reads it again
--target-bpw 7 --types q8_0,q4_0 -o out/m.gguf|a size target
-t Q8_0,Q4_0 -o out/{type}.gguf --disk-budget 2M|each of the job's passes
-t Q8_0 -o out/m.gguf --split-max-tensors 9 --only-shard 2|--only-shard
END
run gguf-convert -t Q8_0 -o resumed.gguf --resume --temp-dir spool in.gz
like "$status $stderr" 'since --resume' 'so does --resume'
cp sorted.gguf earlier.gguf
for options in '-t Q8_0' '-t COPY --prune-layers 1'; do
    # shellcheck disable=SC2086 # several words
    piped earlier.gguf gguf-convert $options -o earlier.gguf --temp-dir nowhere -
    refused 'may be the file that is being piped in' "$options does not replace the file that feeds its pipe"
done
cp wanted.gguf only.gguf
piped only.gguf gguf-convert -t Q2_K -o only.gguf --temp-dir nowhere -
refused 'may be the file that is being piped in' 'nor a quantized one'
run gguf-convert --in-place --set general.name=new --temp-dir nowhere in.gz
refused 'cannot be edited in place' '--in-place refuses a compressed file without unpacking it'
piped in.gguf gguf-convert -t F16 -o earlier.gguf --temp-dir spool -
like "$status $stderr" '^0 .*since it is compared with a file that the job would replace' 'writing a float model again spools too'
tiny-llama 4 | model --seed 7 original.gguf
piped in.gguf gguf-convert -t F16 -o original.gguf --temp-dir spool -
refused 'cannot be made from the input' 'which is kept if it is another'
convert Q8_0 set.gguf.gz --split-max-tensors 30 in.gguf
run gguf-convert -t COPY -o merged.gguf --temp-dir spool set-00001-of-00002.gguf.gz
like "$status $stderr" '^0 .*since it is one of several shards' 'a set of shards is spooled'
run gguf-verify --temp-dir spool in.gz
like "$status $stderr" '^0 .*first, since it has to be read out of order' 'a tool that always spools says why too'

{ cat in.gguf && printf 'stray'; } >stray.gguf
gzip -1c stray.gguf >stray.gz
inputs() { jq -r '.inputs[] | "\(.bytes) \(.sha256)"' manifest && rm manifest; }
piped stray.gz gguf-convert -t Q8_0 -o m.gguf --manifest manifest --temp-dir nowhere -
is "$(inputs)" "$((size + 5)) $(sha256sum <stray.gguf | cut -c-64)" 'a pipe is hashed as it passes'
piped stray.gz gguf-convert -t Q8_0 -o m.gguf --manifest manifest --verify --temp-dir spool -
is "$(inputs)" "$((size + 5)) $(sha256sum <stray.gguf | cut -c-64)" 'or as it is spooled'
run gguf-convert -t Q8_0 -o m.gguf --manifest manifest --temp-dir nowhere stray.gz
is "$(inputs)" "$(wc -c <stray.gz) $(sha256sum <stray.gz | cut -c-64)" 'a compressed file is hashed as it is stored'

described=$(gguf-info --json stray.gguf | jq -c 'del(.files[].path)')
piped stray.gz gguf-info --json --temp-dir nowhere -
is "$(json 'del(.files[].path)')" "$described" 'gguf-info describes a stream without storing it'
piped backwards.gguf gguf-info -q --check --temp-dir nowhere -
succeeded 'and checks one'
head -c 300000 in.gguf >start
piped start gguf-convert -n --json -t Q4_K_M --temp-dir nowhere -
is "$(json '.outputs[0].bytes')" "$(wc -c <wanted.gguf)" 'a dry run reads only the header'

# Each of these is sound until near its end.
head -c $((size - 100)) in.gguf >cut.gguf
head -c -4 in.gz >cut.gz
{ head -c -8 in.gz && printf 'crc?' && tail -c 4 in.gz; } >crc.gz
{ zstd -qc in.gguf | head -c -4 && printf 'xxh?'; } >sum.zst
{ head -c $((size - 30001)) in.gguf && head -c 30001 /dev/zero; } >unfilled.gguf
{ cat in.gguf && head -c 2000 in.gguf; } >surplus.gguf
{ cat in.gguf && head -c 17000000 /dev/zero; } | gzip -1 >endless.gz
set -- --force --effort fast -t Q4_0,Q8_0 --split-max-tensors 9 --checksums out/sums -o 'out/{type}.gguf'
rm -rf out && gguf-convert -q "$@" --set general.name=earlier in.gguf
before=$(ls -A out && contents out)
while IFS='|' read -r file message; do
    piped "$file" gguf-convert -q "$@" -
    refused "$message" "$file is refused"
    is "$(ls -A out && contents out)" "$before" 'and the earlier shards are as they were'
    run gguf-convert -q -t Q8_0 --split-max-tensors 9 -o 'new/m.gguf' "$file"
    is "$status $(find . -path './new/*')" '2 ' 'nor is any new shard left'
    piped "$file" sh -c 'exec gguf-convert -t Q8_0 --prune-layers 3 -o - - >part.gguf'
    run gguf-info part.gguf
    is "$status" 2 'and standard output gets no whole model'
done <<'END'
cut.gguf|tensor output.weight: the file is truncated
cut.gz|gzip data is truncated
crc.gz|fails its CRC
sum.zst|checksum
unfilled.gguf|tensor output.weight: ends in zeros
surplus.gguf|has 2000 surplus bytes
endless.gz|what follows its data exceeds
END
with_faults fills-up gguf-convert -q -t Q8_0 -o out/whole.gguf in.gz
refused 'No space' 'a full disk stops the stream'
with_faults kill gguf-convert -q "$@" in.gz
is "$status $(ls -A out && contents out)" "137 $before" 'after that, or a kill, the earlier shards are as they were'
piped crc.gz gguf-info -
refused 'fails its CRC' 'gguf-info reads to the end too'
piped cut.gguf gguf-info -
refused 'the file is truncated' 'and misses no bytes'

# blank FILE FROM COUNT
blank() { head -c "$3" /dev/zero | dd of="$1" bs=64k seek="$2" oflag=seek_bytes conv=notrunc status=none; }
verdict_on() { gguf-info -q --check --threads 1 "$@" 2>&1 >/dev/null | sed 's/.*: tensor //'; }
differing='' refusals=0
for hole in $(perl -e 'srand 2; for (1 .. 24) { $size = int 2 ** (9 + rand 12.5);
    printf "%d:%d ", $_ % 4 ? 9000 + rand $ARGV[0] - $size - 9000 : $ARGV[0] - $size, $size }' "$size"); do
    cp in.gguf holed.gguf && blank holed.gguf "${hole%:*}" "${hole#*:}"
    stored=$(verdict_on holed.gguf)
    [ -z "$stored" ] || refusals=$((refusals + 1))
    # shellcheck disable=SC2002 # a file on standard input is read in place
    [ "$(cat holed.gguf | verdict_on -)" = "$stored" ] || differing="$differing $hole"
done
is "$differing $((refusals > 8))" ' 1' 'zeros of any length are judged as in a stored file'
echo 'tensor t.weight F16 256,4096' | model one.gguf
{ head -c 900 one.gguf && cat one.gguf; } >again.gguf
piped again.gguf gguf-convert -t Q8_0 -o again-out.gguf -
refused 'starts again at byte 900' 'a download that was restarted early is known'

# stalled SIGNAL OPTION...: the pipe stays open, and brings nothing more.
stalled() {
    signal=$1
    shift
    rm -f pipe && mkfifo pipe
    perl -e '$SIG{INT} = "DEFAULT"; exec @ARGV' gguf-convert -q "$@" pipe 2>/dev/null &
    exec 3<>pipe
    timeout 60 head -c $((size - 1000)) in.gguf >&3
    kill "-$signal" $!
    wait $! 2>/dev/null
    status=$?
    exec 3>&-
}
for case in INT:130: TERM:143:--verify KILL:137:; do
    # shellcheck disable=SC2086 # none or one word
    stalled "${case%%:*}" "$@" --temp-dir spool ${case##*:}
    is "$status $(ls -A spool)$(ls out && contents out)" "$(echo "$case" | cut -d: -f2) $(echo "$before" | grep -v '^\.ggufkit')" \
        "SIG${case%%:*} ends a job whose pipe has stalled, and nothing is lost"
done

done_testing
