#!/bin/sh
# gguf-info and gguf-verify on several models, and on a release folder.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

tiny-llama 1 | model in.gguf
mkdir -p r/big r/.hidden
convert Q4_0 r/a.gguf in.gguf
convert Q5_0 r/b.GGUF in.gguf
convert Q8_0 r/big/c.gguf --split-max-tensors 5 in.gguf
tiny-llama 1 | imatrix_skeleton | model r/imatrix.gguf
echo '{}' >r/config.json
echo junk | tee r/.hidden/x.gguf r/a.gguf.sha256 >r/README.md
first=r/big/c-00001-of-00003.gguf

columns() { echo "$stdout" | awk "/^r\\// { printf \"%s; \", $1 }"; }

run gguf-info r
# shellcheck disable=SC2016 # Awk's fields
is "$status $(columns '$1 " " $5 " " $NF')" "0 r/a.gguf 1 Q4_0; r/b.GGUF 1 Q5_0; $first 3 Q8_0; r/imatrix.gguf 1 F32; " \
    'a folder gets a line for each model'
run gguf-info --json r/big/* r/a.gguf r/a.gguf
is "$(json '[.models[] | .file, (.files | length)]')" "[\"$first\",3,\"r/a.gguf\",1]" 'shards and repeats count once'
is "$(json '.models[1] | del(.file)')" "$(gguf-info --json r/a.gguf | jq -c .)" 'the JSON of each is what it gives alone'
run gguf-info --json r/big/*
is "$(json '.files | length')" 3 'all the shards of one model are still one model'
for number in 1 2 3; do cp r/big/c-0000$number-* "renamed$number"; done
run gguf-info --json renamed2 renamed1 renamed3 r/a.gguf
is "$(json '[.models[].files | length]')" '[3,1]' 'renamed shards are one model among others'
run gguf-info --get general.file_type r
# shellcheck disable=SC2016
is "$status $(columns '$2')" '1 2; 8; 7; (absent); ' '--get lists the value of each'
make-folder hf llama 1 && cp r/a.gguf hf
is "$(gguf-info --json hf | jq -r '.files[0].format')" safetensors 'a Hugging Face folder with a GGUF file in it is one model'

run gguf-verify in.gguf r
# shellcheck disable=SC2016
is "$status $(columns '$1 " " $NF')" "0 r/a.gguf passed; r/b.GGUF passed; $first passed; " 'a folder is verified against a reference'
error=$(gguf-verify in.gguf r/a.gguf 2>&1 | sed -n 's/.* \([0-9.]*%\) from the reference.*/\1/p')
like "$stdout" "^r/a.gguf .* ${error:-none} " 'with the error that each has alone'
run gguf-verify --json r/a.gguf r/big/*
is "$(json '[.reference, .file]')" "[\"r/a.gguf\",\"$first\"]" 'two models are still a reference and a model'
run gguf-verify --json --no-reference r/a.gguf r/big/*
is "$(json '[.models[] | .reference, .passed]')" '[null,true,null,true]' '--no-reference checks both'
run gguf-verify --json r
is "$(json '[.models[].reference]')" '[null,null,null]' 'and a folder is never the reference'
verify in.gguf r
is "$status $stdout$stderr" '0 ' '--quiet prints nothing if all pass'

tiny-llama 1 | model --seed 7 r/a2.gguf
run gguf-verify in.gguf r
failed '^r/a2.gguf .*FAILED' 'one model of other weights fails the run'
like "$stdout" '^3 of 4 passed' 'and the rest are still checked'
rm r/big/c-00002-*
run gguf-verify --tap in.gguf r
is "$status $(echo "$stdout" | grep -v '^#' | cut -d- -f1 | tr -d '\n')" '2 ok 1 not ok 2 ok 3 not ok 4 1..4' \
    'a missing shard is trouble, and fails one test'
run gguf-info --json --check r
is "$status $(json '[.models[] | .check.passed // (.error | test("shard 2 of 3"))]')" '2 [true,true,true,true,true]' \
    'gguf-info goes on past it too'

done_testing
