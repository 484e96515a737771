#!/bin/sh
# Each stated limit, just at it and just past it.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

# limit WHAT N CODE [MIB]: CODE crafts a file that has N of WHAT. Refusing one more takes little memory.
limit() {
    craft at.gguf "sub N() { $2 } $3"
    run gguf-info at.gguf
    succeeded "$2 $1 are read"
    craft past.gguf "sub N() { $2 + 1 } $3"
    confined "${4:-200}" 'gguf-info past.gguf'
    refused "exceeds the limit of $2" 'one more is refused, with the limit'
}

limit tensors 1000000 "start(N, 0); tensor(\$_, 0, 0, 0) for 1 .. N"
limit keys 65536 "start(0, N); key(\$_, 0, 'C', 1) for 1 .. N"
limit 'array elements' 67108864 'start(0, 1); key("k", 9, "VQ<", 0, N); zeros(N)'
limit 'bytes in a string' 268435456 'start(0, 1); key("k", 8, "Q<", N); zeros(N)'
limit "bytes in a key's name" 1024 'start(0, 1); key("k" x N, 0, "C", 1)'
limit "bytes in a tensor's name" 1024 'start(1, 0); tensor("t" x N, 0, 0, 8); pad(); zeros(32)'
limit 'levels of arrays' 16 'start(0, 1); key("k", 9, "(VQ<)*", (9, 1) x (N - 1), 0, 0)'
limit dimensions 8 'start(1, 0); tensor("t", 0, 0, (1) x N); pad(); zeros(32)'
limit 'bytes of header' 1073741824 'start(0, 2); key("a", 9, "VQ<", 10, 1 << 26); zeros(1 << 29);
    key("b", 9, "VQ<", 8, 2); put("Q<", 1 << 28); zeros(1 << 28);
    put("Q<", N - 90 - (3 << 28)); zeros(N - 90 - (3 << 28))' 2200

craft m-00001-of-65535.gguf 'shard(0, 65535)'
run gguf-info m-00001-of-65535.gguf
refused 'shard 2 of 65535 is missing' 'a set of 65535 shards is looked for'
craft m-00001-of-65536.gguf 'shard(0, 65536)'
confined 200 'gguf-info m-00001-of-65536.gguf'
refused 'exceeds the limit of 65535' 'one more is refused, with the limit'

craft claim.gguf 'start(0, 1); key("k", 9, "VQ<", 10, 1 << 26)'
confined 200 'gguf-info claim.gguf'
refused truncated 'no memory is taken for an array that the file does not hold'

craft weights.gguf 'start(1, 0); tensor("t", 0, 0, 1 << 30, (1 << 29) + 1)'
confined 200 'gguf-info weights.gguf'
refused 'its shape is too large' 'a tensor of more than 2^59 weights is refused'
craft table.safetensors 'put("Q< a", (1 << 30) + 1, "{"); zeros(1 << 30)'
confined 200 'gguf-info --arch flux table.safetensors'
refused 'exceeds the limit of' 'so is too large a table of safetensors'

echo 'tensor t Q1_0 128,8' | model small.gguf
confined 200 'gzip <small.gguf | zstd | gzip | gzip >4.gz && gguf-info 4.gz'
succeeded 'four layers of wrapping are read'
confined 200 'gzip <4.gz >5.gz && gguf-info 5.gz'
refused 'wrapped more than 4 times' 'one more is refused, with the limit'
confined 200 'yes "# no rule" | gguf-convert -n -t q4_0 --tensor-type-file /dev/stdin small.gguf'
refused 'exceeds the limit of 16777216 bytes' 'rules without end are refused'
confined 1000 'yes | gguf-convert -n -t q4_0 --set-file k=/dev/stdin small.gguf'
refused 'exceeds the limit of 268435456 bytes' "so is a key's text"

printf 'GGUF\0\0\0\0{' >both.gguf
run gguf-info both.gguf
refused 'both.gguf: .*version' 'a start that is also like safetensors is taken for GGUF'

# endless PATTERN PROMISE START [OPTION]...: START is followed by zeros for ever, as they are and compressed.
reader=gguf-info
endless() {
    pattern=$1 promise=$2 start=$3
    shift 3
    for wrapper in cat 'gzip -1' 'zstd -1'; do
        confined 400 "cat $start /dev/zero | $wrapper | (ulimit -f 400000 && exec timeout 60 $reader $* -)"
        refused "$pattern" "$promise ($wrapper)"
    done
}
endless 'exceeds the limit of 16777216 bytes' 'a model that expands without end is refused' small.gguf
tar cf small.tar small.gguf
endless 'exceeds the limit of 16777216 bytes' 'so is an archive' small.tar
echo 't F32 8 00' | make-safetensors small.safetensors
endless 'exceeds the limit of 16777216 bytes' 'and safetensors' small.safetensors --arch flux
craft vast.gguf 'start(1, 0); tensor("t", 0, 0, 1 << 20, 1 << 35)'
reader='gguf-convert -t COPY -o vast-copy.gguf --verify'
endless 'no space to unpack its [0-9]{18} bytes' 'a model that no disk would hold is not unpacked' vast.gguf
craft many.gguf 'start(1 << 40, 0)'
endless 'tensors exceeds the limit' 'nor is one whose header is past a limit' many.gguf
craft large.gguf 'start(1, 1); key("k", 8, "Q<", 40 << 20); zeros(40 << 20); tensor("t", 0, 0, 1 << 24); pad(); zeros(1 << 26)'
run sh -c 'zstd -1 -c large.gguf | gguf-info -'
succeeded 'a large header and large data are unpacked'

done_testing
