#!/bin/sh
# What the tests of tokenizers and cards share. They work on the folder m.
# shellcheck disable=SC2154 # tap.sh sets status and stderr

start() { rm -rf m && tiny-tokenizer "$1" m; }

# edit FILE FILTER: a file that is not there starts as an empty object.
edit() {
    [ -f "m/$1" ] || echo '{}' >"m/$1"
    jq "$2" "m/$1" >edited || bail_out "jq $2 failed"
    mv edited "m/$1"
}

# read_folder [OPTION]... FOLDER
read_folder() {
    rm -f out.gguf
    run make-vocabulary "$@" out.gguf
}

# keys PREFIX NAME...: their values in the last output, as JSON, with null for those it lacks.
keys() {
    gguf-info --json out.gguf | jq -jc '(.metadata | map({(.key): .value}) | add) as $keys | $ARGS.positional |
        .[0] as $prefix | .[1:] | map($keys[$prefix + .] | tojson) | join(" ")' --args "$@"
}

vocab() { keys tokenizer.ggml. "$@"; }

# warned PATTERN PROMISE
warned() {
    test "$status" -eq 0 && test -s out.gguf && matches "$stderr" "$1"
    verdict $? "$2" "status $status" "$stderr" "wanted status 0 and a match of: $1"
}

# as_windows FILE...: with a byte order mark and CRLF.
as_windows() { perl -pi -e 's/\n/\r\n/; s/^/\xef\xbb\xbf/ if $. == 1; close ARGV if eof' "$@"; }
