#!/bin/sh
# What gguf-calibrate and gguf-score read and replace, and how they stop.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"
# shellcheck source=tests/support/eval.sh
. "$srcdir/tests/support/eval.sh"

tiny-llama 1 | lively | model model.gguf
words 100 1 >a.txt
calibrate --text a.txt -o a.gguf model.gguf

# same_as FILE TEXT PROMISE
same_as() {
    calibrate --text "$2" -o out.gguf model.gguf
    agree out.gguf "$1" 0 0 "$3"
    rm -f out.gguf
}

{ printf '\357\273\277' && sed 's/$/\r/' a.txt; } >windows.txt
same_as a.gguf windows.txt 'a byte order mark and CRLF change nothing'
gguf-calibrate -q --device cpu --threads 1 --context 64 --text - -o piped.gguf model.gguf <a.txt >/dev/null 2>&1
agree piped.gguf a.gguf 0 0 'nor does standard input'

printf '{"text": "%s"}\n' 'a first text' 'and a second one' >clean.jsonl
calibrate --json --text clean.jsonl -o clean.gguf model.gguf
is "$(json '.imatrix | [.chunks, .tokens]')" '[2,46]' 'each line of JSON Lines is a window of its own'
printf '\357\273\277\r\n{"id": 99999999999999999999, "text": "a first text"}\r\n\r\n"and a second one"' >untidy
same_as clean.gguf untidy 'they are known under any name, with blank lines and bare strings'

# The tokenizer sees a long text in pieces, and puts a space before each.
words 9000 3 >long.txt
calibrate --json --rank 0 --context 8 --tokens 24 --text long.txt --text a.txt -o turns.gguf model.gguf
is "$(json '.imatrix | [.tokens, .datasets]')" '[24,["long.txt","a.txt"]]' '--tokens draws on every text'
tiny-llama 1 | sed 's/length u32 256/length u32 32/; /context/s/32$/256/; s/ 256,64/ 32,8/; s/ 256,256/ 32,32/; s/\(F[0-9]*\) 256/\1 32/' | model small.gguf
calibrate --rank 0 --text long.txt -o long.gguf small.gguf
llama-imatrix -m small.gguf -f long.txt -o theirs.gguf -c 64 -b 512 -t 1 -dev none --no-ppl --output-frequency 9999 >log 2>&1
agree long.gguf theirs.gguf 1e-3 -1 "a long text gives llama.cpp's own tokens"

make-folder folder llama 1
gguf-convert -q -t BF16 -o folder.gguf folder >/dev/null
calibrate --tokens 128 --text a.txt -o of-folder.gguf folder
calibrate --tokens 128 --text a.txt -o of-file.gguf folder.gguf
agree of-folder.gguf of-file.gguf 0 0 'a Hugging Face folder is calibrated as its conversion is'
score --json --tokens 128 --text a.txt folder folder.gguf
holds "$(json '.files[0] | .kl_mean < 1e-6 and .same_top > 0.99 | if . then 1 else 0 end')" 'and is a reference to score against'

# bad_text FILE PATTERN PROMISE
bad_text() {
    calibrate --text "$1" -o out.gguf model.gguf
    refused "^gguf-calibrate: $1: $2" "$3"
}

printf ' \n\n' >blank.txt
bad_text blank.txt 'has no text' 'a blank text is refused'
iconv -t UTF-16 a.txt >wide.txt
bad_text wide.txt '.*UTF-16' 'so is UTF-16'
{ cat clean.jsonl && echo '{"text": "cut'; } >cut.JSONL
bad_text cut.JSONL 'line 3: ' 'and broken JSON, by its line'
echo '{"prompt": "hello"}' >other.jsonl
bad_text other.jsonl 'line 1: has neither' 'and a record of another form'
{ printf '"' && head -c 68000000 /dev/zero | tr '\0' a; } >huge.jsonl
bad_text huge.jsonl 'line 1: is longer than 64 MiB' 'and a line past the limit'
printf 'caf\351 au lait' >latin.txt
calibrate --text latin.txt -o latin.gguf model.gguf
like "$stderr" 'warning: latin.txt: is not all UTF-8' 'another encoding is warned of'
calibrate --device cuda:99 --text a.txt -o out.gguf model.gguf
refused 'cuda:99: this libllama has no such GPU' 'a GPU that is not there is an error'
damage model.gguf nan.gguf blk.0.attn_v.weight 'put(0, "\xff\x7f")'
calibrate --text a.txt -o out.gguf nan.gguf
refused 'tensor blk.0.attn_output.weight: its inputs are not finite' 'so is a model that gives NaN'
if has_sanitizer; then
    skip 'a sanitizer needs all the address space'
else
    confined 3000 'gguf-calibrate --device cpu --threads 1 --context 1M --text a.txt -o out.gguf --rank 0 model.gguf'
    refused 'model.gguf: out of memory; lower --context' 'out of memory names the option to lower'
fi
is "$(find . -name 'out.gguf*' -o -name '.ggufkit*')" '' 'none of those leaves a file'

# The rule for replacing files. kept FILE PATTERN PROMISE: the last run refused, and left FILE as FILE.old is.
kept() {
    cmp -s "$1" "$1.old" || status=99
    refused "$2" "$3"
}

echo precious >notes
tiny-llama 2 | lively | model deeper.gguf
calibrate --tokens 64 --text a.txt -o deeper-a.gguf deeper.gguf
for file in notes model.gguf deeper.gguf deeper-a.gguf theirs.gguf a.txt a.gguf; do cp $file $file.old; done
calibrate --text a.txt -o notes model.gguf
kept notes 'notes: is there already, and is not a calibration file' 'a calibration file does not replace just any file'
calibrate --text a.txt -o deeper.gguf model.gguf
kept deeper.gguf 'is not a calibration file' 'or a model'
calibrate --text a.txt -o theirs.gguf small.gguf
kept theirs.gguf 'that this gguf-calibrate did not write' "or llama-imatrix's file"
calibrate --text a.txt -o deeper-a.gguf model.gguf
kept deeper-a.gguf "is another model's calibration" "or another model's"
for file in model.gguf a.txt; do
    calibrate --force --text a.txt -o $file model.gguf
    kept $file 'is an input' "or even by force its input $file"
done
run gguf-calibrate --force --merge -o a.gguf a.gguf clean.gguf
kept a.gguf 'is an input' 'or a file that it merges'
calibrate --text a.txt -o clean.gguf model.gguf
same_file clean.gguf a.gguf 'it replaces an earlier one of its model'
calibrate --force --text a.txt -o deeper-a.gguf model.gguf
same_file deeper-a.gguf a.gguf 'and by force any other'

cp model.gguf 'a|b.gguf'
score --text a.txt --card notes model.gguf model.gguf
kept notes 'is not a table as gguf-score wrote it' 'a table of scores does not replace just any file'
for file in model.gguf a.txt; do
    score --force --text a.txt --card $file model.gguf model.gguf
    kept $file 'is a text or a model' "or even by force $file"
done
score --text a.txt --card card.md model.gguf model.gguf
score --text a.txt --card card.md model.gguf 'a|b.gguf'
like "$(tail -n 1 card.md)" '^\| \[a\\\|b.gguf\]\(a%7Cb.gguf\) \| .* \| 0.00000 ± 0.00000 \| 0.0000 \| 100.0% \|' 'it replaces its own'
echo 'My remark.' >>card.md && cp card.md card.md.old
score --text a.txt --card card.md model.gguf model.gguf
kept card.md 'is not a table as' 'unless that was added to'

# The manual's examples, as they are written.
mkdir manual && cd manual || exit 2
{ echo 'kv tokenizer.chat_template str <|im_start|>' && tiny-llama 1; } | model model-BF16.gguf
cp ../a.txt prose.txt && words 100 2 >test.txt && tiny-llama 1 | imatrix_skeleton | model imatrix.gguf
echo '{"messages": [{"role": "user", "content": "A question?"}]}' >chats.jsonl
for name in gguf-calibrate gguf-score; do
    sed -n '/^\.Sh EXAMPLES/,/^\.Sh SEE/{ /^\.Bd/,/^\.Ed/{ /^\./d; p; }; s/^\.Dl //p; }' "$srcdir/man/$name.1" |
        sed 's/\\e/\\/' >examples
    $name --help | sed -n '/^Examples:/,/^$/s/^    //p' >more-examples
    run sh -ec "grep -q $name examples; grep -q $name more-examples; . ./examples; . ./more-examples"
    succeeded "the examples of $name(1) and of its --help work"
done
cd .. || exit 2

# stop SIGNAL COMMAND...: signals it once libllama has the model. The text has no end.
stop() {
    signal=$1
    shift
    rm -f endless && mkfifo endless && : >log
    yes 'more text' >endless &
    "$@" --device cpu --threads 1 --text endless 2>log >/dev/null &
    until grep -q device log || ! kill -0 $!; do sleep 0.1; done
    kill "-$signal" $!
    wait $! 2>/dev/null
    status=$?
    # The writer ends only when no process is left to read.
    wait
}

stop TERM env FAULTS=no-tmpfile LD_PRELOAD="$builddir/tests/support/faults.so" gguf-calibrate -o a.gguf model.gguf
is "$status $(find . -name '.ggufkit*')" '143 ' 'a signal stops calibrating, and leaves nothing'
stop KILL gguf-calibrate -o a.gguf model.gguf
is "$status $(find . -name '.ggufkit*')" '137 ' 'even a kill, which ends its child process too'
same_file a.gguf a.gguf.old 'and the earlier file is as it was'
stop TERM gguf-score model.gguf model.gguf
is "$status" 143 'a signal stops scoring'
with_faults fills-up gguf-calibrate --device cpu --threads 1 --rank 256 --text a.txt -o a.gguf deeper.gguf
kept a.gguf 'a.gguf: cannot write: No space' 'a full disk is an error, and the earlier file stays'
with_faults no-space gguf-calibrate --device cpu --threads 1 --text long.txt -o a.gguf model.gguf
kept a.gguf 'a.gguf: no space for it: it needs' 'one that is full already is found out at the start'

done_testing
