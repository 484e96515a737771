#!/bin/sh
# An output appears only when it is complete, and never harms another file.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

llama_model in.gguf
cp in.gguf copy.gguf
convert f16 good.gguf in.gguf

ln in.gguf hard.gguf
ln -s in.gguf soft.gguf
for name in in.gguf ./in.gguf hard.gguf soft.gguf; do
    run gguf-convert -t f16 -o "$name" in.gguf
    refused 'same file as an input' "the input cannot be the output, as $name"
done
same_file in.gguf copy.gguf 'the input is untouched'

run gguf-convert -t f16 -o in.gguf/below/out.gguf in.gguf
refused 'cannot create the folder in.gguf/below: Not a directory' 'a folder that cannot be made is named'
mkdir out
run gguf-convert -t f16 -o out in.gguf
refused 'is a directory' 'a directory is not replaced'
mkfifo pipe
run gguf-convert -t f16 -o pipe in.gguf
refused 'not a regular file' 'nor is a pipe'

folder_state() { echo "$(ls -A out) $(head -c 20 out/model.gguf)"; }
nothing_changed() { is "$(folder_state)" 'model.gguf precious' "$1: the earlier file is intact, with no litter"; }
attempt() {
    echo precious >out/model.gguf
    with_faults "$@" gguf-convert -q --force -t f16 -o out/model.gguf in.gguf
}

for system in '' no-tmpfile; do
    where=${system:+, without O_TMPFILE}
    attempt "$system"
    same_file out/model.gguf good.gguf "a conversion replaces the earlier file$where"
    is "$(ls -A out)" model.gguf 'and leaves nothing else'

    attempt "$system no-space bad-read"
    refused 'no space for it: it needs [0-9]+ bytes' "free space is checked before reading$where"
    nothing_changed 'no space'
    attempt "$system fills-up"
    refused 'No space left' "a disk that fills up midway is reported$where"
    nothing_changed 'a full disk'
    attempt "$system bad-read"
    refused 'in.gguf: cannot read: Input/output error' "a failed read is reported$where"
    nothing_changed 'a failed read'
    attempt "$system" sh -c 'ulimit -f 1000 && exec "$@"' sh
    refused 'File too large' "a file size limit is reported$where"
    nothing_changed 'a file size limit'
    attempt "$system term"
    is "$status" 143 "SIGTERM midway ends the tool by that signal$where"
    nothing_changed SIGTERM
done

attempt shrink
refused 'in.gguf: (was truncated|changed) while it was being read' 'an input that shrinks midway is reported'
nothing_changed 'an input that shrank'
cp copy.gguf in.gguf

# while_stalled OPTION...: starts a conversion, and returns when that is halfway. resume_stalled lets it finish.
while_stalled() {
    FAULTS=stall LD_PRELOAD="$builddir/tests/support/faults.so" gguf-convert -q --force -t f16 "$@" in.gguf &
    until [ -e stalled ] || ! kill -0 $! 2>/dev/null; do sleep 0.05; done
}
resume_stalled() { rm stalled && wait $!; }

while_stalled -o out/model.gguf
run gguf-convert --force -t bf16 -o ./out/../out/model.gguf in.gguf
refused 'model.gguf: another run is writing it' 'a second run with the same output is refused'
ln -s out/model.gguf alias.gguf
run gguf-convert --force -t bf16 -o alias.gguf in.gguf
refused 'another run is writing it' 'also through a link'
nothing_changed 'two runs'
run gguf-convert -t bf16 -o out/other.gguf in.gguf
succeeded 'one with another output in that folder is not'
resume_stalled
same_file out/model.gguf good.gguf 'and the first run finishes'
rm out/other.gguf

while_stalled -o late.gguf
echo precious >late.gguf
resume_stalled
is "$? $(cat late.gguf)" '2 precious' 'a file that appears under the name during the job is not replaced'

mkdir tight
with_faults small-disk gguf-convert -q -t f16 -o tight/alone.gguf in.gguf
succeeded 'one output fits a small disk'
with_faults 'small-disk bad-read' gguf-convert -q -t f16,bf16 -o 'tight/{type}.gguf' in.gguf
refused 'no space for it and the other outputs' 'free space is summed over the outputs, before reading'
with_faults 'small-disk bad-read' gguf-convert -q -t f32 -o tight/m.tar in.gguf
refused 'no space for it' "and an archive's is checked too"

mkdir set
set -- --split-max-tensors 12 -o set/m.gguf
while_stalled "$@" --only-shard 2
run gguf-convert -t f16 "$@" --only-shard 1 in.gguf
succeeded 'two runs may write different shards of a set'
run gguf-convert -t f16 "$@" --only-shard 2 in.gguf
refused 'another run' 'but not the same one'
run gguf-convert -t f16 "$@" in.gguf
refused 'another run' 'nor may one write all of them'
resume_stalled

attempt term sh -c 'trap "" TERM && exec "$@"' sh
same_file out/model.gguf good.gguf 'a signal that the caller ignores stays ignored'

attempt kill
is "$status" 137 'SIGKILL arrives midway'
if perl -e 'sysopen my $file, "out", 020000002 | do { require Fcntl; Fcntl::O_DIRECTORY() } or exit 1'; then
    nothing_changed SIGKILL
else
    skip 'this file system has no O_TMPFILE, so SIGKILL leaves a hidden file'
    rm -f out/.ggufkit-*
fi
attempt 'no-tmpfile kill'
like "$(folder_state | xargs)" '^\.ggufkit-[0-9a-f]+\.partial model.gguf precious$' \
    'without O_TMPFILE, SIGKILL leaves the earlier file and a hidden one'
run gguf-info out/.ggufkit-*
refused 'unfinished' 'which cannot be taken for a model'
rm out/.ggufkit-*

attempt trace
is "$stderr" 'sync-file rename ' 'a file is synced before it replaces another'
rm out/model.gguf
with_faults trace gguf-convert -q -t f16 -o out/model.gguf in.gguf
is "$stderr" 'rename ' 'and otherwise not unless asked'
with_faults trace gguf-convert -q --sync -t f16 -o out/model.gguf in.gguf
is "$stderr" 'sync-file rename sync-folder ' '--sync syncs the file, names it, then syncs its folder'
echo precious >out/model.gguf
with_faults bad-sync gguf-convert --force -t f16 -o out/model.gguf in.gguf
refused 'cannot sync' 'a failed sync is reported'
nothing_changed 'a failed sync'

chmod 640 out/model.gguf
ln -s out/model.gguf link.gguf
run gguf-convert --force -t f16 -o link.gguf in.gguf
same_file out/model.gguf good.gguf 'a symbolic link is written through'
is "$(stat -c %a out/model.gguf)" 640 'a replaced file keeps its mode'

done_testing
