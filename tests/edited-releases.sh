#!/bin/sh
# --in-place keeps the checksums, the manifest and the card of a release true.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

{ tiny-llama 4 && echo 'kv tokenizer.ggml.eos_token_id u32 2'; } | model in.gguf
printf 'Q8_0\nQ4_0 --split-max-tensors 20\n' >release
mkdir published && echo 'Written by hand.' >published/README.md
gguf-convert -q --effort fast --release release -o 'published/{type}/m.gguf' --checksums published/sums \
    --manifest published/made.json --card published/README.md in.gguf || bail_out 'the release failed'
seq 20000 >template

start() { rm -rf r && cp -r published r; }
edit() { run gguf-convert --in-place "$@"; }

# Prints what is wrong in each side file.
untruths() (
    cd r && sha256sum --quiet -c sums 2>/dev/null
    { jq -c '.outputs[]' made.json && grep '^{' README.md; } | jq -r '.files[] | "\(.bytes) \(.sha256)  \(.path)"' |
        while read -r bytes rest; do
            [ "$bytes $rest" = "$(wc -c <"${rest#*  }") $(sha256sum "${rest#*  }")" ] || echo "$rest"
        done
)
edits() { jq -c "[.outputs[].edits | $1]" r/made.json; }

start
edit --dry-run --set tokenizer.ggml.eos_token_id=1 r
is "$(echo "$stdout" | grep -c 'would be updated')$(diff -r published r)" 3 'a dry run names the side files, and changes none'
edit --json --set tokenizer.ggml.eos_token_id=1 r
is "$(json '.side_files | sort | join(" ")')$(untruths)" 'r/README.md r/made.json r/sums' 'a patch renews all three'
edit --set-file tokenizer.chat_template=template r/Q8_0/m.gguf
is "$status$(untruths)" 0 'so does rewriting a file that is named alone, a folder below them'
is "$(edits 'map(.keys[])')" '[["tokenizer.ggml.eos_token_id","tokenizer.chat_template"],["tokenizer.ggml.eos_token_id"]]' \
    'the manifest has the edits of each output'
is "$(edits '.[1].inputs[0].sha256 // empty')" "[\"$(sha256sum <template | cut -c-64)\"]" 'with the hash of a template'
is "$(head -n 1 r/README.md)" 'Written by hand.' 'the rest of the card stays'
run gguf-convert -t Q5_0 -o r/more.gguf --checksums r/sums --manifest r/made.json --card r/README.md in.gguf
is "$(grep -c . r/sums) $(edits length)$(untruths)" '4 [2,1,0]' 'a later conversion keeps the edited entries'

start
(cd r && sha256sum -b Q8_0/m.gguf ../in.gguf | sed 's/$/\r/' >theirs)
tagged() (cd r && printf '# By hand\n\n' && sha256sum --tag Q8_0/m.gguf && sha256sum Q4_0/* | tr -s ' ')
tagged >r/tagged
sha256sum r/Q8_0/m.gguf | tee before >private
edit --set general.name=new r
same_file private before 'a private list outside the release is left alone'
is "$(cat r/theirs)" "$(cd r && sha256sum -b Q8_0/m.gguf ../in.gguf | sed 's/$/\r/')" "another program's list changes only in that hash"
is "$(cat r/tagged)" "$(tagged)" 'also with comments, tags and single spaces'

start
set -- gguf-convert -q --effort fast --release release -o 'r/{type}/m.gguf' --checksums r/sums --resume in.gguf
edit --set general.name=mended --remove tokenizer.ggml.eos_token_id r
cp r/sums edited
run "$@"
refused 'Q8_0/m.gguf: its key general.name was edited in place' "the release's command does not undo an edit"
run "$@" --set general.name=mended
refused 'its key tokenizer.ggml.eos_token_id was edited' 'nor a removal'
run "$@" --set general.name=earlier --remove tokenizer.ggml.eos_token_id
refused 'its key general.name was edited' 'nor does it put its own value back'
is "$(cmp r/sums edited)$(untruths)" '' 'and nothing has changed'
run "$@" --set general.name=mended --remove tokenizer.ggml.eos_token_id
succeeded "with the edit's options it goes ahead"
edit --set general.name=again r
run "$@" --force
is "$status $(cmp r/sums published/sums)" '0 ' 'and --force undoes an edit'

mkdir lone && gguf-convert -q -t Q8_0 -o lone/m.gguf in.gguf
edit --set general.name=mended lone/m.gguf
run gguf-convert -t Q8_0 -o lone/m.gguf in.gguf
refused 'its key general.name was edited' 'a file that had no stamp keeps its edit too'

start
printf x | dd of=r/Q8_0/m.gguf bs=1 seek=500001 conv=notrunc status=none
cp r/Q8_0/m.gguf damaged.gguf
edit --strict --set general.name=new r
refused 'Q8_0/m.gguf: differs already' '--strict refuses a file that does not match its entry'
same_file r/Q8_0/m.gguf damaged.gguf 'before it changes'
edit --set general.name=new r
like "$status $stderr" '^0 .*differs already from what r/.* lists' 'otherwise that is a warning'
is "$(grep Q8_0 r/sums) $(untruths | grep -c Q8_0) $(untruths | grep -c Q4_0)" "$(grep Q8_0 published/sums) 3 0" \
    'and the damaged file is not vouched for'

start
jq '.outputs[].score = {kl_mean: 0.5}' published/made.json >r/made.json
edit --set general.name=new r
is "$(jq -c '[.outputs[].score.kl_mean]' r/made.json)" '[0.5,0.5]' 'a new name keeps the scores'
edit --set llama.rope.freq_base=5e5 r/Q8_0/m.gguf
is "$(jq -c '[.outputs[].score.kl_mean]' r/made.json)" '[null,0.5]' 'a key that changes what the model computes does not'

if ! has_sanitizer; then
    set -- gguf-convert -q --in-place --set general.name=longer r/Q8_0/m.gguf
    for calls in rename write; do
        wrong='' nth=0 said=fired
        while matches "$said" '^fired'; do
            nth=$((nth + 1))
            start
            run env LD_PRELOAD="$builddir/tests/support/nth-fault.so" CALLS=$calls NTH=$nth "$@"
            said=$stderr
            { [ "$status" = 2 ] || [ -z "$(untruths)" ]; } && ! matches "$said" ^leaked && "$@" &&
                [ "$(untruths)$(edits length)$(find r -name '*.edits')" = '[1,0]' ] || wrong="$wrong $nth"
        done
        is "$wrong $((nth > 4))" ' 1' "whichever call to $calls fails, the same command makes all true again"
    done
fi

done_testing
