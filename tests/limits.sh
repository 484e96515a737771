#!/bin/sh
# Each stated limit, just at it and just past it.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

# limit WHAT N CODE: CODE crafts a file that has N of WHAT.
limit() {
    craft at.gguf "sub N() { $2 } $3"
    run gguf-info at.gguf
    succeeded "$2 $1 are read"
    craft past.gguf "sub N() { $2 + 1 } $3"
    run gguf-info past.gguf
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
    put("Q<", N - 90 - (3 << 28)); zeros(N - 90 - (3 << 28))'

craft m-00001-of-65535.gguf 'shard(0, 65535)'
run gguf-info m-00001-of-65535.gguf
refused 'shard 2 of 65535 is missing' 'a set of 65535 shards is looked for'
craft m-00001-of-65536.gguf 'shard(0, 65536)'
run gguf-info m-00001-of-65536.gguf
refused 'exceeds the limit of 65535' 'one more is refused, with the limit'

craft claim.gguf 'start(0, 1); key("k", 9, "VQ<", 10, 1 << 26)'
run sh -c 'ulimit -v 200000 && exec gguf-info claim.gguf'
refused truncated 'no memory is taken for an array that the file does not hold'

done_testing
