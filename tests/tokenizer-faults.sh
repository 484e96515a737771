#!/bin/sh
# A tokenizer that is damaged, past a limit, or beyond llama.cpp is refused or warned of by name.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"
# shellcheck source=tests/hf/folders.sh
. "$srcdir/tests/hf/folders.sh"

# changed KIND FILTER [FILE]
changed() {
    start "$1"
    edit "${3-tokenizer.json}" "$2"
    read_folder m
}

settings() { changed "$1" "$2" tokenizer_config.json; }

# Beyond llama.cpp

changed bytes '.pre_tokenizer.pretokenizers[0] = {type: "Split", behavior: "Isolated", pattern: {Regex: "x+"}}'
refused "m/tokenizer.json: its pre-tokenizer is unknown; .*--pre-tokenizer; it splits at 'x\+" 'an unknown pattern is shown'
read_folder -p qwen2 m
is "$(vocab pre)$stderr" '"qwen2"' 'the user can name it'
read_folder -p novel m
warned "only if it has a pre-tokenizer named 'novel'" 'even if it is new'
start unigram
read_folder -p qwen2 m
refused 'leave out --pre-tokenizer' 'but only for byte-level BPE'

changed bytes '.pre_tokenizer.pretokenizers[0].type = "Punctuation"'
refused 'step 1 of its pre-tokenizer, Punctuation, is unknown' 'an unknown step'
changed bytes '.pre_tokenizer.pretokenizers |= reverse'
refused 'step 1 of its pre-tokenizer, ByteLevel' 'a step after ByteLevel'
changed unigram '.pre_tokenizer.pretokenizers[0].type = "Digits"'
refused 'does not have the pre-tokenizer Digits' 'a step before Unigram'
changed wordpiece '.pre_tokenizer.type = "Whitespace"'
refused 'does not have the pre-tokenizer Whitespace' 'and before WordPiece'
changed fallback '.normalizer = null'
refused 'no ByteLevel, Metaspace or BertPreTokenizer' 'BPE on plain characters'
changed bytes '.model.type = "WordLevel"'
refused 'its model is WordLevel' 'an unknown model'
changed bytes '.model.end_of_word_suffix = "</w>"'
refused "end_of_word_suffix '</w>'" 'a suffix on words'
changed wordpiece '.model.continuing_subword_prefix = "@@"'
refused "continuing_subword_prefix '@@'" 'another prefix'
changed wordpiece '.post_processor = null'
refused 'no CLS and SEP' 'WordPiece with nothing around a text'
changed unigram '.model.unk_id = null'
refused 'no unknown token' 'Unigram with no unknown token'
for kind in sentencepiece merges words; do
    settings "$kind" '.tokenizer_class = "NovelTokenizer"'
    refused "the class 'NovelTokenizer'.*tokenizer.json" "$kind: an unknown class"
done
settings tiktoken 'del(.auto_map)'
refused "model type 'kimi_k2'.*--pre-tokenizer" 'tiktoken with an unknown pattern'
start sentencepiece
packed 'C*' 18 2 24 3 >>m/tokenizer.model
read_folder m
refused 'model_type is 3' "SentencePiece's model of words"

changed bytes '.normalizer.type = "Lowercase"'
warned 'will not apply its normalizer Lowercase' 'a normalizer is warned of'
changed bytes '.pre_tokenizer.pretokenizers[1].add_prefix_space = true'
warned 'will not add_prefix_space' 'a space before the text'
changed bytes '.model.ignore_merges = true'
warned "ignore_merges is true, unlike that of llama.cpp's smollm" 'ignoring merges'
changed bytes '.added_tokens[2].rstrip = true'
warned "rstrip of added tokens such as '<think>'" 'a token that strips spaces'
changed bytes '.post_processor.processors[1].special_tokens."<bos>".ids = [6, 10]'
warned 'adds several tokens' 'two tokens before a text'
changed fallback '.pre_tokenizer = {type: "Metaspace", replacement: "▁", prepend_scheme: "first", split: false}'
warned "prepend_scheme is 'first'" 'a space at the start only'
changed fallback '.pre_tokenizer = {type: "Metaspace", replacement: "▁"}'
warned 'splits at every space' 'splitting runs of spaces'
changed fallback 'del(.model.vocab."<0x0A>")'
warned 'no byte_fallback' 'SentencePiece without bytes'
changed wordpiece '.normalizer.lowercase = false'
warned 'keeps capitals' 'WordPiece with capitals'
is "$(vocab normalizer.lowercase normalizer.strip_accents)" 'false false' 'which later builds are told of'
changed bytes '.eos_token_id = [7, 8, 10, 6]' generation_config.json
warned "no room for another stop token.*'<bos>'" 'a fourth stop token'
settings bytes '.eos_token = "<nothing>"'
warned "eos_token, '<nothing>', is not in the model's vocabulary" 'a name for no token'
warned 'no token ends a text' 'and the lack of an end'
settings bytes '.added_tokens_decoder."8".content = "<other>"'
warned "token 8, '<other>', is ignored" 'settings that contradict the added tokens'

# Tokens and rows

changed bytes '.vocab_size = 8' config.json
warned "past the embedding's 8 rows are left out: 2, from '<think>'" 'added tokens without a row are dropped'
is "$(vocab tokens | jq length)" 8 'so that the count is right'
changed bytes '.vocab_size = 5' config.json
refused 'it has 11 tokens, but the embedding only 5 rows' 'but not ordinary ones'
changed bytes '.vocab_size = 6' config.json
refused 'needs token 6' 'nor one that every text gets'
changed bytes '.model.vocab += {"a\u0000": 9, "[PAD9]": 11}'
warned 'token 9 is left out.*NUL' 'a token with a NUL is dropped'
is "$(vocab tokens | jq -c '[.[9], .[11]]')" '["[PAD9.2]","[PAD9]"]' 'and padding takes no text of another'
changed unigram '.model.vocab += [["a", -3]]'
warned "token 4 is left out: token 5 is 'a' too" 'of two tokens alike the later is kept'
start words
edit config.json '.vocab_size = 200'
yes a | head -n 100 >>m/vocab.txt
read_folder m
is "$(echo "$stderr" | grep -c .)" 11 'only ten such faults are listed'

# Damage

start bytes
rm m/tokenizer.json
read_folder m
refused 'm: has no tokenizer' 'a missing tokenizer'
start merges
rm m/merges.txt
read_folder m
refused 'm/merges.txt: is missing' 'missing merges'
start bytes
ln -sf gone m/tokenizer_config.json
read_folder m
refused 'm/tokenizer_config.json: is a link to a file that is gone' 'a broken link does not pass for no file'
for pair in bytes/tokenizer.json sentencepiece/tokenizer.model words/vocab.txt bytes/chat_template.jinja; do
    start "${pair%/*}"
    echo 'version https://git-lfs.github.com/spec/v1' >"m/${pair#*/}"
    read_folder m
    refused "m/${pair#*/}: is a Git LFS pointer" "a pointer for ${pair#*/}"
done
start bytes
truncate -s 200 m/tokenizer.json
read_folder m
refused 'm/tokenizer.json: line 2: is not JSON' 'JSON that is cut short'
start words
packed 'v*' 65279 97 10 >m/vocab.txt
read_folder m
refused 'm/vocab.txt: is UTF-16' 'UTF-16'
printf 'caf\351\n' >m/vocab.txt
read_folder m
refused 'token 0 is not UTF-8' 'Latin-1'
changed bytes '.model.merges += ["b a"]'
refused "lacks the token 'ba', which a merge makes" 'merges of another vocabulary'
changed bytes '.model.merges += ["ab"]'
refused "the merge 'ab' does not have two parts" 'half a merge'
changed bytes '.model.vocab.c = 1'
refused "'b' and 'c' both have the id 1" 'one id twice'
changed bytes '.model.vocab.c = -1'
refused "the id of 'c' is not a whole number" 'a negative id'
changed unigram '.normalizer.precompiled_charsmap = "/wAAAAAA"'
refused 'precompiled_charsmap is damaged' 'a damaged character map'
settings bytes '.chat_template += [{name: "tool_use", template: "x"}]'
refused 'a second chat template would be tokenizer.chat_template.tool_use' 'two templates for one key'
start tiktoken
echo 'YWE=' >>m/tiktoken.model
read_folder m
refused 'm/tiktoken.model: line 8 is not' 'a line without a rank'

start sentencepiece
size=$(wc -c <m/tokenizer.model) accepted=
while [ $((size -= 1)) -ge 0 ]; do
    truncate -s "$size" m/tokenizer.model
    make-vocabulary m out.gguf 2>&1 | grep -q 'not a whole SentencePiece model' || accepted="$accepted $size"
done
is "$accepted" '' 'tokenizer.model is refused wherever it is cut'

# Limits

repeat() { perl -e 'print $ARGV[0] x $ARGV[1]' "$@"; }

# too_large KIND FILE LIMIT
too_large() {
    start "$1"
    truncate -s $(($3 + 1)) "m/$2"
    read_folder m
    refused "m/$2: exceeds the limit of $3 bytes" "the limit on $2"
}
too_large bytes tokenizer.json $((128 << 20))
too_large sentencepiece tokenizer.model $((32 << 20))
too_large merges merges.txt $((32 << 20))
too_large bytes chat_template.jinja $((1 << 20))
repeat x $((1 << 20)) >m/chat_template.jinja
read_folder m
succeeded 'a template at the limit is read'
settings bytes '.chat_template = "x" * 1048577'
refused 'a chat template exceeds the limit of 1048576 bytes' 'the limit holds in the settings too'
settings bytes '.chat_template = [range(64) | {name: tostring, template: "x"}]'
succeeded '64 templates are read'
settings bytes '.chat_template = [range(65) | {name: tostring, template: "x"}]'
refused 'limit of 64 chat templates' 'but no more'

start bytes
{ printf '{"a": [' && repeat '{},' $((1 << 21)) && printf '0]}'; } >m/tokenizer.json
confined 256 'make-vocabulary m out.gguf'
refused 'exceeds the limit of 4194304 values' 'too many values are refused before memory is taken'
{ printf '{"a": ' && repeat '[' 100000; } >m/tokenizer.json
read_folder m
refused 'maximum parsing depth' 'and so is deep nesting'
changed bytes '.added_tokens[2].id = 2097151'
warned 'are left out' 'the highest id is read'
changed bytes '.added_tokens[2].id = 2097152'
refused 'token 2097152 exceeds the limit of 2097152 tokens' 'but no higher one'
changed bytes '.vocab_size = 2097153' config.json
refused 'a vocabulary of 2097153 exceeds the limit' 'nor as many rows'
start tiktoken
echo "$(repeat a 1024 | base64 -w0) 7" >>m/tiktoken.model
read_folder m
succeeded 'a token of 1024 bytes is read'
echo "$(repeat a 1025 | base64 -w0) 8" >>m/tiktoken.model
read_folder m
refused 'line 9: the token exceeds the limit of 1024 bytes' 'but no longer one'

done_testing
