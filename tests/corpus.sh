#!/bin/sh
# Every case of tests/data/corpus gets the result that expected.tsv gives it.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

# digest_tensors CASE LIST
digest_tensors() {
    convert f32 out.gguf "$corpus/$1"
    [ "$status" -eq 0 ] && read-output digests out.gguf >"$2"
}

check_sound() {
    rm -f case.list
    digest_tensors "$file" case.list
    verdict $? "$file converts to a well laid out file: $special" "$stderr"
    [ "$twin" != - ] || return
    twin_list=$(basename "$twin").list
    [ -e "$twin_list" ] || digest_tensors "$twin" "$twin_list"
    same_file case.list "$twin_list" "$file gives the tensors of $twin"
}

check_damaged() {
    convert f16 out.gguf "$corpus/$file"
    printf '%s\n' "$stderr" | sed "s|$corpus/[^ :]*||g" | grep -Eiq "$cause" && [ "$status" -eq 2 ] &&
        [ ! -e out.gguf ]
    verdict $? "$file is refused with its cause: $special" "status $status" "$stderr"
}

tail -n +2 "$corpus/expected.tsv" >cases
while IFS=$(printf '\t') read -r file expect twin cause special; do
    case $expect:$special in
    'ok:[list-only]'*)
        convert f16 out.gguf "$corpus/$file"
        refused 'unknown type id' "$file cannot be converted"
        ;;
    ok:*) check_sound ;;
    *) check_damaged ;;
    esac

    case $expect:$special in
    ok:*)
        run gguf-info --json "$corpus/$file"
        is "$status $(json '.tensors | type')" '0 array' "$file is described in JSON"
        ;;
    *'[data]'*)
        run gguf-info --check "$corpus/$file"
        is "$status" 1 "$file fails --check"
        ;;
    *)
        run gguf-info "$corpus/$file"
        is "$status" 2 "$file is trouble for gguf-info"
        ;;
    esac
done <cases

done_testing
