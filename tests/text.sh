#!/bin/sh
# Names and metadata from a file stay text wherever they are shown.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

# nasty FILE WEIGHT: its names have escape codes of both sizes, line ends, TAP, Markdown, a path, invalid UTF-8
# and invisible characters.
nasty() {
    # shellcheck disable=SC2016 # Perl's variable
    craft "$1" 'my $text = "../\e[31m\xc2\x9b\r\nnot ok # SKIP|<b>\xff\xe2\x80\xae\xe2\x80\xa8\xef\xbb\xbf"; start(1, 3);
        key("general.architecture", 8, "Q</a", "llama"); key("general.name", 8, "Q</a", $text); key($text, 8, "Q</a", $text);
        tensor("$text.weight", 0, 0, 32, 2); pad(); put("f<*", map { sin } 1 .. 63); put("f<", '"$2"')'
}
nasty in.gguf 1
nasty bad.gguf '"nan"'

# shows_text COMMAND...: it names the tensor, in printable UTF-8, and starts no line with its words.
shows_text() {
    run "$@"
    printf '%s\n' "$stdout" "$stderr" | perl -MEncode -0777 -ne '$_ = decode "UTF-8", $_, Encode::FB_CROAK;
        exit(!/31m/ || /[\0-\x09\x0b-\x1f\x7f-\x9f\p{Cf}\p{Zl}]/ || /^not ok # SKIP/m)'
    verdict $? "$*" "$stdout" "$stderr"
}

shows_text gguf-info --all in.gguf
shows_text gguf-info --check bad.gguf
shows_text gguf-convert -n -t q4_0 in.gguf
shows_text gguf-convert -t q4_0 -o out.gguf in.gguf
shows_text gguf-convert -t q4_0 -o no.gguf bad.gguf
shows_text gguf-repack -n out.gguf
shows_text gguf-verify in.gguf out.gguf
shows_text gguf-verify in.gguf bad.gguf
for command in 'gguf-info --json in.gguf' 'gguf-convert -n --json -t q4_0 in.gguf' 'gguf-verify --json in.gguf bad.gguf'; do
    # shellcheck disable=SC2086 # several words
    shows_text $command
    is "$(json '[.. | strings | select(startswith("../\u001b[31m"))] | length > 0')" true 'and its JSON has the name'
done
shows_text gguf-verify --tap in.gguf bad.gguf
is "$(printf '%s\n' "$stdout" | perl -MTAP::Parser -0777 -ne '$tap = TAP::Parser->new({ tap => $_ }); $tap->run;
    print join " ", map { scalar $tap->$_ } qw(failed skipped parse_errors)')" '1 0 0' 'TAP has one failure, and no skip'

# shellcheck disable=SC2016 # Perl's variables
craft hidden.gguf 'my $text = join "", grep { /[\p{Cf}\p{Zl}\p{Zp}\p{DI}]/ } map { chr } 0 .. 0xe0fff; utf8::encode($text);
    start(0, 1); key("general.name", 8, "Q</a", "$text\xc3\xa9\xe6\xa8\xa1")'
run gguf-info hidden.gguf
is "$(printf '%s' "$stdout" | tr -d '\n -~')" 'é模' 'every invisible character is escaped, and no letter is'

mkdir out
run gguf-convert -q -t q4_0 -o 'out/{name}.gguf' --card out/card.md --save-recipe recipe in.gguf
like "$(echo out/*.gguf)" '^out/[A-Za-z0-9][A-Za-z0-9._+-]*$' '{name} is one plain name'
is "$(awk -F'|' 'NF > 1 { print NF }' out/card.md | paste -sd' ')" '6 6 6' 'the card keeps its rows and columns'
is "$(wc -l <recipe) $(tr -d '[:graph:]\n' <recipe)" '1 ' 'a recipe keeps its one word'

done_testing
