#!/bin/sh
# A set of shards is one model, however it is named.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

cp "$corpus"/ok/shards/* .
convert f16 first.gguf model-00001-of-00003.gguf
unlike "$(read-output keys first.gguf)" '^split\.' 'no split key is left'
convert f16 out.gguf "$corpus/ok/merged.gguf"
unlike "$(read-output keys out.gguf)" '^split\.' 'nor is one left from an earlier merge'

convert f16 out.gguf model-00003-of-00003.gguf
same_file out.gguf first.gguf 'any shard names the set'
convert f16 out.gguf model-*.gguf
same_file out.gguf first.gguf 'so does a glob'
run gguf-info --json model-00002-of-00003.gguf
is "$(json '[.files[].path[6:11]]')" '["00001","00002","00003"]' 'gguf-info lists the shards in order'

cp model-00002-of-00003.gguf b
run gguf-convert -t f16 -o model-00002-of-00003.gguf model-00001-of-00003.gguf
refused 'same file as an input' 'a shard that was not named cannot be the output'
same_file b model-00002-of-00003.gguf 'and it is untouched'

cp model-00001-of-00003.gguf c
cp model-00003-of-00003.gguf a
convert f16 out.gguf a b c
same_file out.gguf first.gguf 'renamed shards are put in order by what they hold'
convert f16 out.gguf a c
refused 'shard 2 of 3 is missing.*name every shard' 'renamed shards must all be named'
cp a model-00002-of-00003.gguf
convert f16 out.gguf model-00001-of-00003.gguf
refused 'does not match its name' 'a shard under the name of another is refused'
convert f16 out.gguf "$corpus/ok/base.gguf" "$corpus/ok/mixed.gguf"
refused 'whole models' 'two models are not taken for shards'

craft many-00001-of-00400.gguf "shard(0, 400);
    next_file(sprintf 'many-%05d-of-00400.gguf', \$_ + 1), shard(\$_, 400) for 1 .. 399"
run sh -c 'ulimit -n 128 && exec gguf-convert -t f32 --threads 4 -o many.gguf many-00200-of-00400.gguf'
succeeded 'a set may have more shards than can be open at once'
is "$(read-output data many.gguf t399 | od -An -tf4 -N4 | tr -d ' ')" 399 'and its last shard is read'
run sh -c 'ulimit -n 32 && exec gguf-verify --threads 300 many-00001-of-00400.gguf many-00001-of-00400.gguf'
succeeded 'more threads than can each hold a file read it too'

gzip -1k many-0*.gguf
for command in 'gguf-info --check' gguf-verify 'gguf-repack -o many.gguf'; do
    for first in many-00001-of-00400.gguf 'many-0*.gguf.gz'; do
        run sh -c "ulimit -n 256 && exec $command $first"
        succeeded "${command%% *} reads $first within the limit"
    done
done

split -n 300 -a 3 --numeric-suffixes=1 --additional-suffix=of300 first.gguf cut.gguf.part
run sh -c 'ulimit -n 256 && exec gguf-convert -t f16 --manifest manifest.json -o joined.gguf cut.gguf.part*'
same_file joined.gguf first.gguf 'a file may have more parts than can be open at once'

done_testing
