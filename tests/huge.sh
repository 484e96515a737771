#!/bin/sh
# A tensor of more than 2^31 weights, from a sparse file.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

rows=$((524288 + 8))
if [ "$(df -Pk . | awk 'NR == 2 { print $4 }')" -lt 5000000 ]; then
    skip 'needs 5 GB in TMPDIR'
    done_testing
    exit
fi

# The known answer's 4096 weights are the last row.
vector=$srcdir/tests/data/vectors/Q1_0.bin
craft huge.gguf "start(1, 0); tensor('t.weight', 41, 0, 4096, $rows); pad(); zeros(($rows - 1) * 576)"
cat "$vector" >>huge.gguf
cp "$vector" row.bin
echo 'tensor t.weight Q1_0 4096,1 row.bin' | model row.gguf
convert bf16 out.gguf row.gguf
{
    head -c 8192 /dev/zero
    read-output data out.gguf t.weight
} >wanted

check_last_rows() {
    convert bf16 out.gguf --device "$1" huge.gguf
    is "$(read-output tensors out.gguf)" "t.weight BF16 4096,$rows" "$1: the output has its full size"
    # Zero blocks of Q1_0 decode to negative zeros.
    tail -c 16384 out.gguf | perl -0777 -pe 'substr($_, 0, 8192) =~ s/\0\x80/\0\0/g' >got
    same_file got wanted "$1: the last rows are right"
}

check_last_rows cpu
sum=$(cksum <out.gguf)
rm out.gguf
confined 400 'gguf-convert -q --device cpu --threads 2 -t bf16 -o - huge.gguf | cksum'
is "$stdout" "$sum" 'a tensor ten times the memory cap is streamed, with the same bytes'
if has_gpu; then check_last_rows cuda; else skip 'no GPU, to convert it there'; fi

craft bad.gguf "start(1, 0); tensor('t.weight', 41, 0, 4096, $rows); pad(); zeros(($rows - 1) * 576);
    put('v x574', 0x7e00)"
run gguf-info --check bad.gguf
like "$stderr" "row $((rows - 1)), column 0: .*NaN" 'a NaN in the last row is found, and placed'
verify --kernel dmmv --batch 1 huge.gguf bad.gguf
failed "row $((rows - 1)), column 0: .*NaN" 'by gguf-verify too'

done_testing
