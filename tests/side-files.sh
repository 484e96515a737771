#!/bin/sh
# Checksums, the manifest and the card describe the folder, and not only the last run.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

tiny-llama 2 | model in.gguf
tiny-llama 1 | model projector.gguf
echo '{{ messages }}' >template

add() {
    run gguf-convert --device cpu --checksums out/SHA256SUMS --manifest out/manifest.json --card out/README.md "$@"
}
preset() { add -o 'out/{type}.gguf' in.gguf -t "$@"; }
section() { sed -n '/ggufkit:begin/,/ggufkit:end/p' "$1"; }

# lists NAMES PROMISE: all three do, and their hashes are true.
lists() {
    is "$status $(cd out && sha256sum -c SHA256SUMS | sed 's/.gguf: OK//' | sort | xargs)
$(jq -r '.outputs[].files[].path' out/manifest.json | sed 's/.gguf//' | sort | xargs)
$(grep -o '([^()]*gguf)' out/README.md | sed 's/(//; s/.gguf)//' | sort | xargs)" "0 $1
$1
$1" "$2"
}

preset Q8_0,Q4_0
preset Q5_0 --set-file tokenizer.chat_template=template
lists 'Q4_0 Q5_0 Q8_0' "a second run keeps the first's entries"
is "$(jq -c '[.outputs[] | [.type, (.options | length), (.inputs | length)]]' out/manifest.json)" \
    '[["Q8_0",0,1],["Q4_0",0,1],["Q5_0",1,2]]' 'each with its own options and inputs'
is "$(jq -r '.inputs[] | "\(.sha256)  \(.name)"' out/manifest.json)" "$(sha256sum in.gguf template)" 'the template is hashed too'
preset Q4_0 --pure
lists 'Q4_0 Q5_0 Q8_0' 'a file that is written again is listed once'
add -t F16 -o out/projector.gguf projector.gguf
lists 'Q4_0 Q5_0 Q8_0 projector' 'another model may join them'
rm -r out/.ggufkit && cp -r out copy && rm -r out && mv copy out
preset Q4_1
lists 'Q4_0 Q4_1 Q5_0 Q8_0 projector' 'they outlast a copy without .ggufkit'

rm out/projector.gguf
cp -p out/Q5_0.gguf sound
printf x | dd of=out/Q5_0.gguf bs=1 seek=50000 conv=notrunc 2>/dev/null
touch -r sound out/Q5_0.gguf
preset Q4_1
lists 'Q4_0 Q4_1 Q8_0' 'a file that is gone or changed is dropped, whatever its time says'
like "$stderr" 'warning: out/Q5_0.gguf: has changed' 'a change is warned of'
like "$stderr" 'out/projector.gguf: is gone' 'and a loss is noted'
perl -pi -e 's/\n/\r\n/; s/  /  .\// if /Q4_1/; $_ .= " \r\n" if eof' out/SHA256SUMS
preset Q4_1
lists 'Q4_0 Q4_1 Q8_0' 'checksums may have been saved on Windows, or by sha256sum'

for type in Q5_1 Q6_K IQ4_NL; do
    gguf-convert -q --effort fast -t $type -o "race/$type.gguf" --checksums race/sums in.gguf &
done
wait
is "$(cd race && sha256sum -c sums | grep -c OK)" 3 'runs at the same time keep each other'

mkdir old && cp out/Q8_0.gguf old
jq --indent 1 '.outputs |= map(select(.type == "Q8_0") | del(.version, .options, .inputs, .preset)) |
    .version = "0.1.0" | .options = ["--pure"]' out/manifest.json >old/manifest.json
printf '%s\n' '| File | Type | Files | Size | Bits a weight | Weight error |' '|---|---|--:|--:|--:|--:|' \
    '| [Q8_0.gguf](Q8_0.gguf) | Q8_0 | 1 | 897.20 KiB | 8.54 | 0.53% |' >old/table.md
run gguf-convert -q -t Q4_0 -o old/Q4_0.gguf --manifest old/manifest.json --card old/table.md in.gguf
is "$(jq -c '.outputs[0] | [.version, .options]' old/manifest.json) $(grep -c 'Weight error' old/table.md)" \
    '["0.1.0",["--pure"]] 0' "0.1.0's manifest is carried on, and its table is replaced"

# Only a file that has settled is known by its identity. A forged memory shows that it is not read again.
sleep 3
preset Q4_1
true_hash=$(sha256sum in.gguf | cut -c 1-64) forged=$(printf '%064d' 7)
grep -l "$true_hash" out/.ggufkit/* | xargs sed -i "s/$true_hash/$forged/"
source_hash() { jq -r '.outputs[-1].inputs[0].sha256' out/manifest.json; }
preset Q4_1
is "$(source_hash)" "$forged" 'an unchanged source is hashed once'
cp -p in.gguf same && cat same >in.gguf && touch -r same in.gguf
preset Q4_1
is "$(source_hash)" "$true_hash" 'and one that was written to, again'

card() { run gguf-convert -q -t Q8_0 -o cards/m.gguf --card "cards/$1" ${2+"$2"} in.gguf; }
mkdir cards
printf '\357\273\277---\r\nlicense: mit\r\n---\r\n  <!--GGUFKIT:begin--> \r\nold\r\n<!-- ggufkit:end -->\r\nThanks' >cards/README.md
sed '/^old/d' cards/README.md >wanted
card README.md --force
sed '/GGUFKIT:begin/,/ggufkit:end/{ /[tT]:\(begin\|end\)/!d }' cards/README.md >got
same_file got wanted 'every byte outside the marks stays, even under --force'
is "$(grep -c '^| \[m.gguf' cards/README.md) $(grep -c '^old' cards/README.md) $(grep -vc "$(printf '\r')" cards/README.md)" \
    '1 0 1' 'the table is between them, with the same line ends'
printf '# My model' >cards/plain.MD
card plain.MD --force && card plain.MD
is "$(head -n 3 cards/plain.MD | paste -s -d /) $(grep -c ggufkit: cards/plain.MD)" '# My model//<!-- ggufkit:begin --> 2' \
    'a card without marks gets them at its end, once'
while IFS='|' read -r marks message; do
    # shellcheck disable=SC2086 # split into arguments
    printf '<!-- ggufkit:%s -->\n' $marks | tee wanted >cards/bad.md
    card bad.md --force
    cmp -s wanted cards/bad.md || status=9
    refused "$message" "the marks '$marks' are refused"
done <<'END'
begin|no line <!-- ggufkit:end
end begin|line 1: is a mark too many
begin end begin end|line 3: is a mark too many
END
printf '# Mine\r<!-- ggufkit:begin -->\rold\r<!-- ggufkit:end -->\r' >cards/old-mac.md
card old-mac.md
refused 'end in CR alone' 'and so are marks on lines that end in CR alone'

# Scores are put into the card's entries, so that this needs no libllama.
rm -r out
preset Q8_0,Q5_1,Q5_0,Q4_1,Q4_0
perl -pi -e 'BEGIN { %kl = (Q8_0 => 0.001, Q5_1 => 0.05, Q5_0 => 0.02, Q4_1 => 0.04, Q4_0 => 0.3) }
    s/^\{"type":"(\w+)",/$&"score":{"kl_mean":$kl{$1},"kl_error":0.0005,"same_top":0.9,"context":512,"tokens":1024,"scored":510,"text":"a|<b>.txt","text_sha256":"t","reference":"r"},/' \
    out/README.md
run gguf-convert -q -t Q4_0,F16 -o 'out/{type}.gguf' --card out/README.md in.gguf
is "$(awk -F' *[|] *' '/^\| \[/ { print $3, $6, $8 }' out/README.md)" 'F16  not scored
Q8_0 0.00100 ± 0.00050 
Q5_1 0.0500 ± 0.0005 beaten by Q5_0
Q5_0 0.0200 ± 0.0005 
Q4_1 0.0400 ± 0.0005 
Q4_0 0.300 ± 0.001 ' 'the card goes by size, keeps scores, and marks a file that a smaller one beats'
like "$(grep '^| \[Q8_0' out/README.md)" "\\| $(wc -c <out/Q8_0.gguf | awk '{ printf "%.6f", $1 / 1e9 }') GB \\|" 'sizes are in GB'
is "$(section out/README.md | sed -n '/^<!-- gguf-convert/,$p' | grep -c '>') $(grep -c 'of a\\|\\<b\\>.txt' out/README.md)" '2 1' \
    "a text's name stays text"
is "$(grep -c '^!\[.*\](README-scores.svg)$' out/README.md) $(grep -c '<circle' out/README-scores.svg)" '1 5' 'the plot has each score'
is "$(sed -n 's/.*<circle.*fill="white".*>\(.*\)<\/text>/\1/p' out/README-scores.svg)" Q5_1 'the beaten one is hollow'
is "$(sed -n 's/.*<circle cx="[0-9.]*" cy="\([0-9.]*\)".*>\(.*\)<\/text>/\1 \2/p' out/README-scores.svg | sort -n | cut -d' ' -f2 | xargs)" \
    'Q4_0 Q5_1 Q4_1 Q5_0 Q8_0' 'and height is divergence'
sed -i '/"type":"Q5_0"/s/"text_sha256":"t"/"text_sha256":"u"/' out/README.md
run gguf-convert -t F16 -o out/F16.gguf --card out/README.md in.gguf
is "$(awk -F' *[|] *' '/^\| \[Q5/ { print $8 }' out/README.md)" 'beaten by Q4_1
not scored' 'a score from another text is not set beside the rest'
echo '<svg>mine</svg>' >out/README-scores.svg
run gguf-convert -t F16 -o out/F16.gguf --card out/README.md in.gguf
refused 'is not a plot that gguf-convert drew' "another's picture is not replaced"

done_testing
