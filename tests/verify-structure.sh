#!/bin/sh
# gguf-verify on tensors and keys that differ, and on what llama.cpp would not load.
# shellcheck disable=SC2016 # sed's last line
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

tiny-llama 1 >skeleton
model in.gguf <skeleton

# changed SED-SCRIPT [OPTION]...: verifies the model that the edited skeleton describes.
changed() {
    sed "$1" skeleton | model out.gguf
    shift
    verify "$@" in.gguf out.gguf
}

changed '$d'
failed '^out.gguf: tensor blk.0.ffn_down.weight: is missing$' 'a missing tensor fails'
changed '$a tensor extra F32 4'
failed 'tensor extra: is not in the reference$' 'an extra tensor fails'
changed '$s/256,256/128,512/'
failed "is 128 x 512, but the reference's is 256 x 256$" 'a reshaped tensor fails'
changed '$s/256,256/256,256,1/'
succeeded 'a trailing dimension of 1 changes nothing'
changed '$s/F16/I16/'
failed 'is I16, but should be F16$' 'floats may not become integers'
changed 's/head_count u32 4/head_count u32 8/'
failed 'key llama.attention.head_count: is u32 8, but the reference has u32 4$' 'a changed value fails'
changed 's/head_count u32/head_count u64/'
failed 'is u64 4, but the reference has u32 4$' 'so does a changed type'
changed 's/<0x41>/A/'
failed 'tokens: element 68 is "A", but the reference has "<0x41>"$' 'a changed token is named'
changed '/epsilon/d'
failed 'key llama.attention.layer_norm_rms_epsilon: is missing$' 'a missing key fails'
changed '1a kv general.name str new'
failed 'key general.name: is not in the reference$' 'an extra key fails'
changed '1a kv general.name str new' --ignore-key 'x' --ignore-key 'general.n*'
succeeded 'unless --ignore-key matches it'

changed 's/block_count u32/block_count u64/' --ignore-key '*'
failed 'block_count: llama.cpp cannot load it as u64, only as u32' 'a count of the wrong type is unloadable'
changed '$a tensor blk.1.attn_norm.weight F32 256'
failed 'blk.1.attn_norm.weight: llama.cpp cannot load .* past block_count' 'so is a layer too many'
craft nul.gguf 'start(2, 1); key("general.architecture", 8, "Q</a", "llama");
    tensor("t\0a", 0, 0, 8); tensor("t\0b", 0, 32, 8); pad(); zeros(64)'
verify nul.gguf
failed 'two names that agree up to a NUL' 'and so are names that it cannot tell apart'

long=$(printf 'n%.0s' $(seq 64))
changed "\$a tensor $long F32 4"
failed 'llama.cpp cannot load .* longer than 63 bytes' 'a long name is unloadable'
changed '$a tensor t F32 2,2,2,2,2'
failed 'llama.cpp cannot load .* more than 4 dimensions' 'so is a fifth dimension'
printf '%s\n' 'kv general.architecture str flux' "tensor $long F32 2,2,2,2,2" | model flux.gguf
verify flux.gguf
succeeded "a diffusion model is not held to llama.cpp's rules"
changed '$s/F16/IQ4_KS/'
like "$stderr" 'warning: only ik_llama.cpp loads weights in IQ4_KS' "ik_llama.cpp's types get a warning"
verify out.gguf
succeeded 'but pass'

tail -n +2 "$corpus/expected.tsv" >cases
while IFS=$(printf '\t') read -r file expect twin _ special; do
    case $file in
    ok/v1.*) cause='version 1' ;;
    ok/big-endian*) cause=big-endian ;;
    ok/out-of-order.* | ok/gaps.*) cause='out of order or after a gap' ;;
    ok/align-8.*) cause='alignment below 32' ;;
    ok/nested-arrays.*) cause='array of arrays' ;;
    *) cause= ;;
    esac
    verify "$corpus/$file"
    case $expect:$special in
    'ok:[list-only]'*) refused 'unknown type id' "$file cannot be verified" ;;
    ok:*'stray bytes'*) failed 'surplus bytes' "$file has its surplus named" ;;
    ok:*) if [ "$cause" ]; then failed "cannot load .*$cause" "$file is unloadable"; else succeeded "$file passes"; fi ;;
    *'[data] gzip'* | *'[data] zstd'*) refused 'download it again' "$file cannot be opened" ;;
    *'[data]'*) failed 'not finite' "$file fails" ;;
    *) is "$status" 2 "$file is trouble" ;;
    esac
    if [ "$twin" != - ]; then
        verify --json --exact "$corpus/$file" "$corpus/$twin"
        is "$(json '[.faults[].kind] - ["metadata"]')" '[]' "$file as a reference has the values of $twin"
    fi
done <cases

shards=$corpus/ok/shards
for number in 1 2 3; do cp "$shards/model-0000$number-of-00003.gguf" "part$number"; done
verify --json part2 part3 part1 "$shards"/*
is "$status $(json .reference)" '0 part1' 'renamed shards are a reference when all are named'
verify --json "$shards"/*
is "$status $(json .reference)" '0 null' 'one set of shards is one model'
verify in.gguf in.gguf in.gguf
refused 'whole models' 'a model that is named twice after the reference is refused'

done_testing
