#!/bin/sh
# What ggufkit 0.1.0 wrote still opens, and a program that was compiled against its header still works.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

old=$srcdir/tests/data/0.1.0
cp "$old"/*.gguf . && chmod u+w ./*.gguf

verify source.gguf tiled.gguf
succeeded 'a tiled file passes against its source'
run gguf-repack -q --layout gguf -o untiled.gguf tiled.gguf
same_file untiled.gguf quantized.gguf 'and gives back the file that it was made from'
run gguf-repack -q -o again.gguf quantized.gguf
same_file again.gguf tiled.gguf 'which is still tiled to the same bytes'

# That stamp knows its source only by name, size and time.
mkdir .ggufkit && cp "$old/stamp.json" .ggufkit/quantized.gguf
touch -d @1700000000 source.gguf
touch -d "@$(jq -r '.claim.modified | "\(.[0]).\("00000000\(.[1])"[-9:])"' "$old/stamp.json")" quantized.gguf
set -- gguf-convert -q --json --resume -t Q4_0 --tensor-type-file "$old/rules" -o quantized.gguf source.gguf
run "$@"
is "$status $(json .outputs[0].kept)" '0 false' 'a job with an old stamp is done again'
same_file quantized.gguf "$old/quantized.gguf" 'to the same bytes'
run "$@"
is "$(json .outputs[0].kept)" true 'and can be resumed from then on'

run "$builddir/tests/support/old-program" source.gguf
is "$stdout" 'source.gguf 3 llama; blk.0.ffn_down.weight F16 512 20; Q8_0 10880 1; 0 faults, 1' 'an old program works'

grep -v '^typedef' "$old/ggufkit.h" | grep -Eo '^[a-z].*\bgk_[a-z0-9_]+\(' | sed 's/.*[ *]//; s/($//' | sort >declared
sed -n '/^GGUFKIT_0.1 /,/^}/s/^ *\(gk_.*\);/\1/p' "$srcdir/lib/ggufkit.map" | sort >exported
same_file declared exported 'its functions keep their symbol version'

done_testing
