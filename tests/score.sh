#!/bin/sh
# gguf-score agrees with llama-perplexity, and a bad file fails alone.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"
# shellcheck source=tests/support/eval.sh
. "$srcdir/tests/support/eval.sh"

# libllama knows ChatML by this mark.
{ echo 'kv tokenizer.chat_template str <|im_start|>' && tiny-llama 1; } | lively | model f16.gguf
gguf-convert -q -t Q8_0,Q4_0,Q2_K -o '{type}.gguf' f16.gguf >/dev/null
cp Q4_0.gguf twin.gguf
words 200 1 >a.txt

score --json --text a.txt f16.gguf Q4_0.gguf Q2_K.gguf twin.gguf f16.gguf
succeeded 'files are scored'
is "$(json '.files[3] | [.path, .kl_mean, .same_top]')" '["f16.gguf",0,1]' 'the reference does not diverge from itself'
is "$(json '[.files[].not_different_from]')" '[["twin.gguf"],[],["Q4_0.gguf"],[]]' 'only equal files do not differ significantly'
ours=$stdout
score --json --jobs 3 --text a.txt f16.gguf Q4_0.gguf Q2_K.gguf twin.gguf f16.gguf
is "$stdout" "$ours" 'files that run at once get the same scores'

# llama.cpp can exit before its log is written out.
llama-perplexity -m f16.gguf -f a.txt -c 64 -b 512 -t 1 -dev none --kl-divergence-base logits >log 2>&1
for index in 0 1; do
    stdout=$ours
    path=$(json ".files[$index].path")
    for _ in 1 2 3 4 5; do
        llama-perplexity -m "$path" -c 64 -b 512 -t 1 -dev none --kl-divergence --kl-divergence-base logits >log 2>&1
        ! grep -q 'Same top p:' log || break
    done
    for pair in 'kl_mean=Mean *KLD' 'kl_error=Mean *KLD.*±' 'kl_p99=99.0% *KLD' 'perplexity=Mean PPL(Q) ' 'same_top*100=Same top p'; do
        their=$(sed -n "s/^${pair#*=}[: ]*\([0-9.]*\).*/\1/p" log)
        holds "($(json ".files[$index].${pair%%=*}") / $their - 1) ^ 2 < 0.02 ^ 2" "$path: ${pair%%[*=]*} is llama-perplexity's"
    done
done

limit=$(json '.files[0].kl_mean * 2')
score --text a.txt --max-kl "$limit" f16.gguf Q4_0.gguf Q2_K.gguf twin.gguf
failed '^Q2_K.gguf: its mean KL divergence is .* above' '--max-kl fails a file'
like "$stdout" '^failed: 1 of 3$' 'and only that one'
like "$stdout" '^Q4_0.gguf and twin.gguf do not differ significantly$' 'the table says which are alike'
score --text a.txt --tokens 64 f16.gguf Q4_0.gguf
like "$stderr" 'warning: 64 tokens are too few: .* needs about [0-9]+$' 'too little text is warned of, with the amount'

score --json --tokens 64 --text a.txt Q4_0.gguf f16.gguf Q8_0.gguf twin.gguf Q2_K.gguf
is "$status $(json '[.files[] | .kl_mean != null]')" '1 [false,false,true,true]' 'files larger than a quantized reference fail'
score --tokens 64 --text a.txt Q4_0.gguf f16.gguf
failed 'f16.gguf: is larger than the reference.*name the original first' 'since the names may be swapped'
score --force --tokens 64 --text a.txt Q4_0.gguf f16.gguf
succeeded 'which --force allows'

# Files that llama.cpp refuses, that crash it, and that cannot be compared.
gguf-repack -q -o tiled.gguf Q4_0.gguf >/dev/null
head -c 100000 Q4_0.gguf >cut.gguf
{ tiny-llama 1 && echo 'kv llama.rope.dimension_count u32 64'; } | sed 's/head_count u32 4/head_count u32 3/' | model refused.gguf
tiny-llama 1 4 | sed 's/expert_used_count u32 2/expert_used_count u32 5/' | model 'crash #1.gguf'
tiny-llama 1 | sed 's/<0x61>,<0x62>/<0x62>,<0x61>/' | model foreign.gguf
tiny-llama 1 | sed 's/<unk>/<other>/' | model padded.gguf
damage f16.gguf nan.gguf output.weight 'put(0, "\xff\x7f")'
score --tap --tokens 128 --text a.txt f16.gguf tiled.gguf cut.gguf refused.gguf 'crash #1.gguf' foreign.gguf nan.gguf padded.gguf
failed '^1\.\.7$' 'bad files are failed checks'
like "$stdout" '^# refused.gguf: llama.cpp cannot load it: .' "with llama.cpp's reason"
like "$stdout" '^# tiled.gguf: llama.cpp cannot load its tiles, which gguf-repack' 'which is explained for tiles'
like "$stdout" '^# cut.gguf: tensor ' 'or ours'
like "$stdout" '^# crash #1.gguf: llama.cpp crashed \(Aborted\): .*expert' 'a crash has its reason too'
like "$stdout" '^not ok 4 - crash \\#1.gguf$' 'and a name stays text in TAP'
like "$stdout" '^# foreign.gguf: has another vocabulary' 'another vocabulary is not compared'
like "$stdout" '^# nan.gguf: its outputs in llama.cpp are not finite' 'nor are outputs that are not numbers'
is "$(echo "$stdout" | grep '^ok')" 'ok 7 - padded.gguf' 'the last file is still scored, though it renames a token that the text lacks'
alone=$stdout
score --tap --jobs 4 --tokens 128 --text a.txt f16.gguf tiled.gguf cut.gguf refused.gguf 'crash #1.gguf' foreign.gguf nan.gguf padded.gguf
is "$stdout" "$alone" 'bad files fail alike when several run at once'
gguf-convert -q -t Q6_0 --pure -o ik.gguf f16.gguf
score --tokens 128 --text a.txt f16.gguf ik.gguf
failed "its types, which are ik_llama.cpp's" "another engine's types are named as the cause"
score --jobs 0 --text a.txt f16.gguf Q8_0.gguf
refused '--jobs takes a number' 'no jobs are refused'
score --tap --text a.txt 'crash #1.gguf' Q8_0.gguf
refused 'llama.cpp crashed' 'a reference that crashes is trouble'
score --text a.txt f16.gguf Q8_0.gguf absent.gguf
refused 'absent.gguf: No such file' 'and so is a mistyped name'
score --text a.txt --card new/folder/table.md f16.gguf Q8_0.gguf
like "$(cat new/folder/table.md)" 'Q8_0' "a table's missing folders are created"
score --text a.txt --card new/other/table.md a.txt Q8_0.gguf
is "$status $(ls new)" '2 folder' 'and are removed if the job fails'

# Shards and wrapped files.
gguf-convert -q -t COPY --split-max-tensors 5 -o set.gguf Q4_0.gguf >/dev/null
tar cf set.tar set-*.gguf
zstd -qk f16.gguf
score --json --jobs 3 --temp-dir . --text a.txt f16.gguf.zst set-*.gguf set.tar Q4_0.gguf
is "$(json '[(.files | length), ([.files[].kl_mean] | unique)]')" "[3,$(echo "$ours" | jq -c '[.files[0].kl_mean]')]" \
    'shards, an archive and a compressed reference score as the plain files'
is "$(find . -name '.ggufkit-*')" '' 'and leave nothing behind'

# The text of the calibration is known by its content, or else by its name.
calibrate --text a.txt -o calibration.gguf f16.gguf
gguf-convert -q --imatrix calibration.gguf -t Q4_0 -o ours.gguf f16.gguf >/dev/null
llama-quantize --imatrix calibration.gguf f16.gguf theirs.gguf Q4_0 1 >log 2>&1
mkdir other && words 200 2 >other/a.txt && sed 's/$/\r/' a.txt >renamed.txt
score --json --tokens 64 --text renamed.txt f16.gguf ours.gguf theirs.gguf
like "$stderr" 'warning: ours.gguf: was calibrated on renamed.txt' 'the calibration text is warned of, under any name'
score --json --tokens 64 --text other/a.txt f16.gguf ours.gguf theirs.gguf
is "$(json '[.files[].calibrated_on_text]')" '[false,true]' "another of that name is not, unless only the name is known"

# Chats. The tiny vocabulary has no token that ends a turn, so the template's 11 bytes after an answer count.
chat() { printf '{"messages": [{"role": "user", "content": "%s"}, {"role": "Assistant", "content": %s}]}\n' "$@"; }
{ chat first '"12345"' && chat another '[{"type": "text", "text": "123"}, {"type": "text", "text": "4"}]'; } >chats.jsonl
score --json --context 128 --text chats.jsonl f16.gguf Q4_0.gguf
is "$(json .scored)" $((5 + 11 + 4 + 11)) "in chats, the assistant's turns are scored"
echo '[{"role": "user", "content": "hello"}]' >questions.jsonl
score --text questions.jsonl f16.gguf Q4_0.gguf
refused "questions.jsonl: has no turn of the assistant's" 'and chats without any are refused'
score --text chats.jsonl foreign.gguf foreign.gguf
refused 'foreign.gguf: has no chat template' 'as is a model without a template'

tiny_encoder bert | lively | model bert.gguf
gguf-convert -q --pure -t Q8_0,Q2_K -o 'bert-{type}.gguf' bert.gguf >/dev/null
score --json --text a.txt bert.gguf bert-Q8_0.gguf bert-Q2_K.gguf
is "$(json '.files | [1 > .[0].cosine_mean, .[0].cosine_min > .[1].cosine_mean, .[1].cosine_mean > 0.5, .[0].kl_mean]')" \
    '[true,true,true,null]' 'an embedding model is scored by cosine'
score --text a.txt --min-cosine "$(json '.files[0].cosine_min')" bert.gguf bert-Q8_0.gguf bert-Q2_K.gguf
failed '^failed: 1 of 2$' 'which --min-cosine limits'
score --text a.txt --max-kl 1 bert.gguf bert-Q8_0.gguf
refused 'its limit is --min-cosine' 'and --max-kl cannot'

tiny_encoder t5 | lively | model t5.gguf
gguf-convert -q --pure -t Q8_0,Q2_K -o 't5-{type}.gguf' t5.gguf >/dev/null
score --json --tokens 256 --text a.txt t5.gguf t5.gguf t5-Q8_0.gguf t5-Q2_K.gguf
is "$(json '[.files[].kl_mean] | .[0] == 0 and .[1] > 0 and .[2] > 10 * .[1]')" true 'an encoder with a decoder is scored'

done_testing
