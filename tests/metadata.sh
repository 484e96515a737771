#!/bin/sh
# --set, --set-file and --remove.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

tiny-llama 1 | model in.gguf

edit() { convert COPY out.gguf "$@" in.gguf; }
shown() { gguf-info --json out.gguf | jq -c --arg key "$1" '[.metadata[] | select(.key == $key) | .type, .value]'; }

while read -r given wanted; do
    edit --set "k=$given"
    is "$(shown k)" "$wanted" "--set k=$given"
done <<'END'
u8:255 ["u8",255]
I8:-128 ["i8",-128]
i32:-7 ["i32",-7]
u64:4294967296 ["u64",4294967296]
f32:0.5 ["f32",0.5]
bool:TRUE ["bool",true]
str:a=b:c ["string","a=b:c"]
string: ["string",""]
END
for given in u8:256 u8:-1 i8:128 i8:-129 u64:18446744073709551616 u32:1x u32: f32:1e99 f64:nan bool:2 text:a 5; do
    edit --set "k=$given"
    refused 'key k' "--set k=$given is refused"
done
edit --set "k=str:$(seq 20000 | paste -sd,)"
is "$(grep -ac ',19999,20000' out.gguf)" 1 'a long value is kept whole'

printf '{{ a }}\n\n\303\251\n' >plain
printf '\357\273\277{{ a }}\r\n\r\n\303\251\r\n' >windows
for file in plain windows; do
    edit --set-file "tokenizer.chat_template=$file"
    is "$(shown tokenizer.chat_template)" "$(jq -cRs '["string", .]' plain)" "--set-file reads $file text"
done
printf '\377\376a\0' >wide
printf 'caf\351' >latin
for file in wide latin; do
    edit --set-file "k=$file"
    refused 'UTF-8' "--set-file refuses $file text"
done
: >empty
edit --set-file k=empty
refused 'is empty' '--set-file refuses an empty file, as a failed download leaves'

edit --remove 'tokenizer.*' --set tokenizer.ggml.model=str:none
is "$(gguf-info --json out.gguf | jq -c '[.metadata[].key | select(test("^tokenizer"))]')" '["tokenizer.ggml.model"]' \
    '--remove takes a pattern, and spares what is set'
edit --remove no.such.key
like "$stderr" 'no.such.key' 'a pattern that removes nothing is named'

done_testing
