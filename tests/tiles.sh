#!/bin/sh
# The tile layout is what gguf-tile(5) says, for every type and shape, and every tool reads it.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

quantized() { type_table | awk '$1 == "MAINLINE" || $1 == "IK"'; }

# data FILE TENSOR: its bytes.
data() {
    [ -f "$1.places" ] || gguf-info --json "$1" | jq -r '.tensors[] | "\(.name) \(.offset) \(.bytes)"' >"$1.places"
    grep "^$2 " "$1.places" | { read -r _ offset bytes && tail -c "+$((offset + 1))" "$1" | head -c "$bytes"; }
}

# Short bands, narrow tiles of each width, and stacks whose matrices start out of line.
quantized | awk '{
    print "tensor", $2 ".a", $2, 512 + $4 ",35,3"
    for (cols = $4; cols <= 256; cols += $4)
        print "tensor", $2 "." cols, $2, cols ",17"
}' | model all.gguf
run gguf-repack -q --device cpu -o tiled.gguf all.gguf
succeeded 'a model of every type is tiled'

quantized >table
while read -r _ type _ weights _ header; do
    {
        data all.gguf "$type.a" | tile-by-manual "$type" "$weights" "$header" $((512 + weights)) 35
        for cols in $(seq "$weights" "$weights" 256); do
            data all.gguf "$type.$cols" | tile-by-manual "$type" "$weights" "$header" "$cols" 17
        done
    } >wanted
    for name in a $(seq "$weights" "$weights" 256); do data tiled.gguf "$type.$name"; done >got
    same_file got wanted "$type is tiled as the manual says"
done <table

# Rows of which a slot holds no band, on a CPU and on a GPU; and rows that are read in pieces.
model long.gguf <<END
tensor wide Q8_0 40000,35
tensor headed IQ4_KS 131328,18
tensor stack IQ1_BN 65600,17,2
END
gguf-repack -q --device cpu -o long-tiled.gguf long.gguf
{
    data long.gguf wide | tile-by-manual Q8_0 32 0 40000 35
    data long.gguf headed | tile-by-manual IQ4_KS 256 4 131328 18
    data long.gguf stack | tile-by-manual IQ1_BN 64 2 65600 17
} >wanted
for name in wide headed stack; do data long-tiled.gguf $name; done >got
same_file got wanted 'and so are very long rows'

# round_trips DEVICE PLAIN TILED
round_trips() {
    rm -f out.gguf
    run gguf-repack -q --device "$1" -o out.gguf "$2"
    same_file out.gguf "$3" "$1: $2: the tiles are the same bytes"
    run gguf-repack -q --device "$1" --layout gguf -o out.gguf "$3"
    same_file out.gguf "$2" "$1: $2: every byte comes back"
    convert f32 plain-f32.gguf --device "$1" "$2"
    convert f32 tiled-f32.gguf --device "$1" "$3"
    same_file tiled-f32.gguf plain-f32.gguf "$1: $2: its tiles decode to the same file"
    verify --device "$1" --exact "$2" "$3"
    succeeded "$1: $2: gguf-verify --exact passes the tiles"
    verify --device "$1" --exact --kernel auto --batch 33 "$3" "$2"
    succeeded "$1: $2: and with the tiles as the reference"
    run gguf-info -q --device "$1" --check "$3"
    succeeded "$1: $2: gguf-info --check reads them"
}

# one_pass DEVICE
one_pass() {
    convert q4_k_m plain.gguf --device "$1" floats.gguf
    gguf-repack -q --device cpu -o two.gguf plain.gguf
    convert q4_k_m one.gguf --device "$1" --layout mmq --verify floats.gguf
    same_file one.gguf two.gguf "$1: quantizing to tiles gives what quantizing and then tiling does"
}

{
    llama-skeleton BF16 1 512 300
    printf 'tensor\t%s\t%s\t%s\n' wide.weight F32 17408,20 longer.weight F16 66048,17
} | make-model floats.gguf

for device in cpu cuda; do
    if [ $device = cuda ] && ! has_gpu; then
        skip 'no GPU'
        break
    fi
    round_trips $device all.gguf tiled.gguf
    round_trips $device long.gguf long-tiled.gguf
    one_pass $device
done

# This file was written by the first version of the layout, and must never be made again.
fixture=$srcdir/tests/data/tiles/version-1.gguf
rm out.gguf
run gguf-repack -q --layout gguf -o out.gguf "$fixture"
is "$(sha256sum <out.gguf)" "28ef607fb42f90e3d6e19ac5f31183bd90fd282a9f5dc8d03be6b4e03b540f6b  -" 'a version 1 file of every type opens, whole'
run gguf-repack -q -o again.gguf out.gguf
same_file again.gguf "$fixture" 'and is what this version writes'

done_testing
