#!/bin/sh
# gguf-convert --verify publishes only what reads back right.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

llama-skeleton BF16 3 512 1024 | make-model in.gguf
convert q4_0 plain.gguf in.gguf
convert q4_0 out.gguf --verify --json in.gguf
is "$status $(json .verify)" '0 {"passed":true,"faults":[]}' 'a sound conversion passes'
same_file plain.gguf out.gguf 'and has the same bytes as without the check'

convert q4_0 out.gguf --verify --prune-layers 0 --override-kv general.name=str:new --override-kv extra=int:1 in.gguf
succeeded 'pruned layers and overridden keys are expected'
convert q8_0 split --verify --keep-split "$corpus"/ok/shards/*
is "$status $(echo split*)" '0 split-00001-of-00003.gguf split-00002-of-00003.gguf split-00003-of-00003.gguf' \
    'shards are verified as one model'
packed 'f<' 0.25 >scale
printf '%s\n' 'tensor blk.0.a F32 4' 'tensor blk.1.a.weight NVFP4 256,8' 'tensor blk.1.a.scale F32 1 scale' | model nvfp4.gguf
convert q8_0 out.gguf --verify --prune-layers 0 nvfp4.gguf
succeeded 'so is a folded scale'
convert f16 out.gguf --verify "$corpus/ok/big-endian-mixed.gguf"
succeeded "only the output is held to llama.cpp's rules"
convert f16 out.gguf --verify --override-kv general.architecture=str:llama "$corpus/ok/long-names.gguf"
failed 'out.gguf: tensor .*llama.cpp cannot load' 'an output that breaks them fails'

mkdir folder
# sabotaged FAULTS PATTERN PROMISE [OPTION]...
sabotaged() {
    faults=$1 pattern=$2 promise=$3
    shift 3
    echo precious >folder/out.gguf
    with_faults "$faults" gguf-convert --force -q --verify -t q4_0 -o folder/out.gguf "$@" in.gguf
    failed "^gguf-convert: folder/out[-0-9of]*.gguf: $pattern" "$promise"
    is "$(ls -A folder) $(cat folder/out.gguf)" 'out.gguf precious' 'nothing is published, and nothing is left'
}

sabotaged lost-sector 'tensor .*: row [0-9]+: the block at column' 'a lost sector fails'
like "$stderr" 'failed verification, so it was not written$' 'and the last line says what came of it'
sabotaged bad-bit 'tensor .*: does not read back as it was encoded' 'so does one bit, far within the limits'
sabotaged bad-header 'tensor .* truncated' 'and a header that makes no sense'
sabotaged no-tmpfile,lost-sector 'tensor .*: row' 'also under a hidden name'
sabotaged lost-sector 'tensor .*: row' 'and with --keep-split and --json' --keep-split --json
is "$(json '[.verify.passed, .verify.faults[0].kind]')" '[false,"values"]' 'which lists the faults'

with_faults no-tmpfile gguf-convert -q --force --verify -t q4_0 -o folder/out.gguf in.gguf
same_file plain.gguf folder/out.gguf 'a sound output passes under a hidden name'
run gguf-convert --verify -t q4_0 -o out.gguf in.gguf
like "$stdout" 'written and verified in' 'the summary says that it was verified'

done_testing
