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

resume() { shards resumed --split-max-tensors 10 --resume "$@"; }
shards resumed --split-max-tensors 10 --only-shard 2 in.gguf
resume in.gguf
is "$(kept) $(sums resumed)" "wkww $(sums counted)" '--resume writes what is missing'
rm resumed/m-00001-*
printf x | dd of=resumed/m-00003-of-00004.gguf bs=1 seek=9000 conv=notrunc 2>/dev/null
resume in.gguf
is "$(kept) $(sums resumed)" "wkwk $(sums counted)" 'and what has changed since'
echo '{' >resumed/.ggufkit/m-00004-of-00004.gguf
resume in.gguf
is "$(kept)" kkkw 'and what has a damaged stamp'
tiny-llama 4 | imatrix_skeleton | model imatrix.gguf
for option in --effort=fast --set=a=u8:1 --tensor-type=ffn_up=F16 --imatrix=imatrix.gguf --layout=mmq; do
    resume in.gguf
    resume "$option" in.gguf
    is "$(kept)" wwww "nothing is kept after $option"
done
resume in.gguf
touch -d yesterday in.gguf
resume in.gguf
is "$(kept)" wwww 'nothing is kept after the input changed'

cp -p resumed/m-00002-of-00004.gguf unharmed
dd if=/dev/zero of=resumed/m-00002-of-00004.gguf bs=4096 seek=8 count=8 conv=notrunc 2>/dev/null
touch -r unharmed resumed/m-00002-of-00004.gguf
resume --verify in.gguf
failed 'without --resume' '--verify finds rot in a shard that was kept'

mkdir base chat
cp in.gguf base/m.gguf && cp in.gguf chat/m.gguf && tar -czf both.tgz base chat
shards members --resume --member base/m.gguf both.tgz
shards members --resume --member chat/m.gguf --manifest manifest.json both.tgz
is "$(kept) $(jq -r .member manifest.json)" 'w chat/m.gguf' 'nothing is kept of another member'

shards members --split-max-tensors 20 in.gguf
like "$stderr" 'warning: members/m.gguf: is left' 'a whole file beside its shards is pointed out'
rm members/m.gguf
shards members --split-max-tensors 20 --strict in.gguf
succeeded 'but not the shards that are replaced'
for count in 10 100; do
    shards members --split-max-tensors "$count" --strict in.gguf
    refused 'of-00002.gguf: is left' "shards of 20 tensors are pointed out beside those of $count"
done

mkdir killed
with_faults kill gguf-convert -q --threads 1 -t Q8_0 -o killed/m.gguf --split-max-tensors 1 in.gguf
left=$(find killed -maxdepth 1 -name '*.gguf' | wc -l)
shards killed --split-max-tensors 1 --resume in.gguf
is "$((left > 0 && left < 39)) $(kept | tr -d 'w\n' | wc -c)" "1 $left" 'the shards that a killed run finished are kept'
convert COPY merged.gguf killed/m-00001-of-00039.gguf
same_file merged.gguf whole.gguf 'and the model is whole'

done_testing
