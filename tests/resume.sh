#!/bin/sh
# --resume keeps a file if this job would write the same bytes there, whatever names and times say.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

tiny-llama 4 | model in.gguf
tiny-llama 4 | model --seed 2 other.gguf
tiny-llama 4 | imatrix_skeleton >skeleton
model imatrix.gguf <skeleton

# shards FOLDER ARGUMENT...
shards() {
    mkdir -p "$1"
    folder=$1
    shift
    run gguf-convert -q --json -t Q8_0 -o "$folder/m.gguf" --split-max-tensors 10 "$@"
}
resume() { shards out --resume "$@"; }
sums() { (cd "$1" && cksum ./*.gguf); }
kept() { json '[.outputs[] | if .kept then "k" else "w" end] | add'; }

# flip FILE OFFSET: changes a bit, and leaves the size and the time.
flip() {
    touch -r "$1" time
    perl -e 'open my $f, "+<", shift or die; seek $f, $ARGV[0], 0; read $f, my $b, 1; seek $f, $ARGV[0], 0; print $f $b ^ "\1"' "$@"
    touch -r time "$1"
}

shards wanted in.gguf
shards wanted-other other.gguf
shards out --only-shard 2 in.gguf
resume in.gguf
is "$(kept) $(sums out)" "wkww $(sums wanted)" '--resume writes what is missing'
rm out/m-00001-*
flip out/m-00003-of-00004.gguf 9000
resume in.gguf
is "$(kept) $(sums out)" "wkwk $(sums wanted)" 'and what has rotted since'
echo '{' >out/.ggufkit/m-00004-of-00004.gguf
resume in.gguf
is "$(kept)" kkkw 'and what has a damaged stamp'
for option in --effort=fast --set=a=u8:1 --tensor-type=ffn_up=F16 --imatrix=imatrix.gguf --layout=mmq; do
    resume in.gguf
    resume "$option" in.gguf
    is "$(kept)" wwww "nothing is kept after $option"
done
resume --imatrix imatrix.gguf in.gguf
flip imatrix.gguf $(($(wc -c <imatrix.gguf) - 64))
resume --imatrix imatrix.gguf in.gguf
is "$(kept)" wwww 'nor after the content of the imatrix changed'

resume in.gguf
cp -r out copied && cp in.gguf renamed.gguf
touch -d '2020-01-01' copied/*.gguf renamed.gguf
shards copied --resume renamed.gguf
is "$(kept)" kkkk 'everything is kept after a copy that changes the times and the name of the input'
flip renamed.gguf $(($(wc -c <in.gguf) - 100))
shards copied --resume renamed.gguf
is "$(kept)" kkkw 'one changed weight costs only its own shard'

# Only a source that has settled is known by its identity.
cp -p in.gguf source.gguf
sleep 3
resume source.gguf
with_faults bad-read gguf-convert -q --json -t Q8_0 -o out/m.gguf --split-max-tensors 10 --resume source.gguf
is "$status $(kept)" '0 kkkk' 'files that are untouched are not read again'
cat other.gguf >source.gguf && touch -r in.gguf source.gguf
resume source.gguf
is "$(kept) $(sums out)" "wwww $(sums wanted-other)" 'another model with the same name, size and time is not taken for the first'

mkdir base chat
cp in.gguf base/m.gguf && cp other.gguf chat/m.gguf && tar -czf both.tgz base chat
resume --member base/m.gguf both.tgz
resume --member chat/m.gguf --manifest manifest.json both.tgz
is "$(kept) $(jq -r .member manifest.json)" 'wwww chat/m.gguf' 'nothing is kept of another member'

for name in m.gguf.gz m.tar; do
    gguf-convert -q --resume -t Q8_0 -o $name in.gguf
    touch -d yesterday $name
    run gguf-convert -q --json --resume -t Q8_0 -o $name in.gguf
    is "$(kept)" k "$name is known by its content too"
done

mkdir shared
echo "another user's" >shared/.ggufkit
shards shared in.gguf
is "$status $(sums shared)" "0 $(sums wanted)" 'a .ggufkit that cannot be written to stops no job'
shards shared --resume in.gguf
is "$(kept)" kkkk 'and that job can be resumed'

mkdir killed
with_faults kill gguf-convert -q --threads 1 -t Q8_0 -o killed/m.gguf --split-max-tensors 1 in.gguf
left=$(find killed -maxdepth 1 -name '*.gguf' | wc -l)
run gguf-convert -q --json -t Q8_0 -o killed/m.gguf --split-max-tensors 1 --resume in.gguf
is "$((left > 0 && left < 39)) $(kept | tr -d 'w\n' | wc -c)" "1 $left" 'the shards that a killed run finished are kept'
convert COPY merged.gguf killed/m-00001-of-00039.gguf
convert Q8_0 whole.gguf in.gguf
same_file merged.gguf whole.gguf 'and the model is whole'

done_testing
