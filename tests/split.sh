#!/bin/sh
# Writing shards: by size and by count, one at a time, and after a stop.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

tiny-llama 4 | model in.gguf
convert Q8_0 whole.gguf in.gguf

# shards FOLDER ARGUMENT...
shards() {
    mkdir -p "$1"
    folder=$1
    shift
    run gguf-convert -q --json -t Q8_0 -o "$folder/m.gguf" "$@"
}
sums() { (cd "$1" && cksum ./*.gguf); }
kept() { json '[.outputs[] | if .kept then "k" else "w" end] | add'; }

shards counted --split-max-tensors 10 in.gguf
is "$(json '[.outputs[].tensors | length]')" '[10,10,10,9]' 'shards are filled to the count'
is "$(echo counted/*4-of*)" counted/m-00004-of-00004.gguf "and named in llama.cpp's way"
convert COPY merged.gguf counted/m-00001-of-00004.gguf
same_file merged.gguf whole.gguf 'COPY merges them into what a single file would be'

shards sized --split-max-size 1M in.gguf
is "$status $(find sized -name '*.gguf' -size +1000000c)" '0 ' 'no shard is over the size'
mkdir again
run gguf-convert -q -t COPY -o again/m.gguf --split-max-size 1m counted/m-00001-of-00004.gguf
is "$(sums again)" "$(sums sized)" 'COPY splits anew'
shards one --split-max-size 1GiB in.gguf
same_file one/m.gguf whole.gguf 'a model that fits stays one plain file'
{ echo 'kv general.architecture str llama' && seq 700 | sed 's/.*/tensor t& F32 4096,5000/'; } | model --sparse vast.gguf
for case in 0.5G:6 500M:6 48GiB:629; do
    plan -t COPY --split-max-size "${case%:*}" vast.gguf
    is "$(json '.outputs[0].tensors | length')" "${case#*:}" "a shard of ${case%:*} takes ${case#*:} tensors of 81.92 MB"
done
for size in 0 -1 1X 1.5.2G 99999999999T ''; do
    shards bad --split-max-size "$size" in.gguf
    refused 'split-max-size' "a size of '$size' is refused"
done

if command -v parallel >/dev/null; then
    mkdir spread
    run env PARALLEL_HOME="$scratch" parallel -j 4 \
        gguf-convert -q -t Q8_0 -o spread/m.gguf --split-max-tensors 10 --only-shard {} in.gguf ::: 3 1 4 2
    is "$status $(sums spread)" "0 $(sums counted)" "GNU parallel's shards equal a single run's"
else
    skip 'GNU parallel was not found'
fi
shards bad --split-max-tensors 10 --only-shard 5 in.gguf
refused 'only-shard' 'a shard past the last is refused'

# The first tensor starts within the first MiB, where the fault spares reads.
mkdir lean
with_faults bad-read gguf-convert -q -t Q8_0 -o lean/m.gguf --split-max-tensors 1 --only-shard 1 in.gguf
is "$status $(echo lean/*)" '0 lean/m-00001-of-00039.gguf' 'one shard reads only its own tensors'

seq 300 | sed 's/.*/tensor t&.weight F16 32,2/' | model many.gguf
for options in '' --verify; do
    mkdir -p crowd
    confined 4000 "ulimit -n 256 && gguf-convert -q --device cpu $options -t Q8_0 -o crowd/m.gguf --split-max-tensors 1 many.gguf"
    is "$status $(find crowd -maxdepth 1 -type f | wc -l)" '0 300' "300 shards are written with 256 descriptors${options:+, and replaced}"
done

gguf-convert -q -t Q8_0 -o crowd/z.gguf.gz --split-max-tensors 1 many.gguf
confined 4000 'ulimit -n 256 && gguf-convert -q --device cpu -t Q8_0 -o crowd/z.gguf.gz --split-max-tensors 1 many.gguf'
succeeded 'compressed ones too'

# A retrained model, whose shards have the same headers.
tiny-llama 4 | model --seed 2 new.gguf
shards fresh --split-max-tensors 10 new.gguf
old_set() { rm -rf set && shards set --split-max-tensors 10 in.gguf; }
listing() { (cd set && find . -maxdepth 1 -type f | sed 's/.*m-0*//; s/-of-0*/:/; s/.gguf//' | sort | xargs); }
renew() { with_faults "$@" -t Q8_0 -o set/m.gguf --split-max-tensors 10 new.gguf; }

old_set
renew bad-rename gguf-convert -q
is "$status $(listing) $(sums set)" "2 1:4 2:4 3:4 4:4 $(sums counted)" 'after a failed rename the old set is whole'
renew die-naming gguf-convert -q
run gguf-info set/m-00001-of-00004.gguf
refused 'is missing' 'a kill while renaming leaves no set that loads'
old_set
renew '' gguf-convert -q --only-shard 1
is "$status $(listing)" '0 1:4' "one new shard removes the old set's others"
renew bad-read gguf-convert -q --only-shard 4
renew '' gguf-convert -q --only-shard 3
is "$(listing)" '1:4 3:4' "but not its own job's"
rm -r set/.ggufkit
renew '' gguf-convert -q --only-shard 2
renew '' gguf-convert -q --only-shard 4
is "$(sums set)" "$(sums fresh)" 'even those that have no stamps'
old_set
renew bad-read gguf-convert -q --only-shard 4
is "$status $(sums set)" "2 $(sums counted)" 'a shard that fails leaves the old set whole'
pids=
for shard in 1 2 3 4; do
    gguf-convert -q -t Q8_0 -o set/m.gguf --split-max-tensors 10 --only-shard $shard new.gguf &
    pids="$pids $!"
done
statuses=
for pid in $pids; do
    wait "$pid"
    statuses=$statuses$?
done
is "$statuses $(listing) $(sums set)" "0000 1:4 2:4 3:4 4:4 $(sums fresh)" 'runs side by side replace an old set'

run gguf-convert -n -t Q8_0 -o set/m.gguf --split-max-tensors 20 in.gguf
like "$stderr" 'are removed once it is complete: set/m-00001-of-00004.gguf .4 in all' 'a dry run tells of shards that would go'
shards set --split-max-tensors 20 --strict in.gguf
is "$status $(listing)" '0 1:2 2:2' 'shards of another count are removed'
shards set --split-max-tensors 15 --only-shard 2 in.gguf
is "$status $(listing)" '0 2:3' 'by a single shard too'
shards set in.gguf
like "$status $stderr $(listing)" '^0 .*is left.* 2:3$' 'but never by a job that does not split'
shards set --split-max-tensors 100 in.gguf
is "$status $(echo set/*)" '0 set/m.gguf' 'though one that does may come out as one file'
shards set --split-max-tensors 20 in.gguf
like "$stderr" 'warning: set/m.gguf: is left' 'a whole file beside shards is only pointed out'
rm set/m.gguf
run gguf-convert -q -t COPY -o set/m.gguf --split-max-tensors 10 set/m-00001-of-00002.gguf
is "$status $(listing)" '0 1:2 1:4 2:2 2:4 3:4 4:4' 'shards that are the input are never removed'

rm -r set && mkdir set
gguf-convert -q -t COPY -o set/m.gguf --split-max-tensors 20 new.gguf
shards set --split-max-tensors 10 in.gguf
refused 'm-00001-of-00002.gguf: is a float model' "an original's shards are not removed for new ones"
shards set --force --split-max-tensors 100 in.gguf
like "$status $stderr $(listing)" '^0 .*is left.* 1:2 2:2$' 'and beside a whole file they stay, even under --force'

old_set
mkdir links && ln -s ../set/m-00002-of-00004.gguf links
shards links --split-max-tensors 10 new.gguf
refused 'is a symbolic link' 'one shard is not written through a link into another set'
ln -sf "$PWD"/set/*.gguf links
shards links --split-max-tensors 10 --only-shard 2 new.gguf
is "$status $(sums set)" "2 $(sums counted)" 'even if all are links'
shards links --split-max-tensors 10 new.gguf
is "$(sums set)" "$(sums fresh)" 'but a whole set is'

done_testing
