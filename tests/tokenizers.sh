#!/bin/sh
# Each kind of tokenizer in a Hugging Face folder becomes the keys that llama.cpp reads.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"
# shellcheck source=tests/hf/folders.sh
. "$srcdir/tests/hf/folders.sh"

for kind in bytes fallback unigram wordpiece sentencepiece tiktoken merges words; do
    start "$kind"
    read_folder m
    is "$status $stderr" '0 ' "$kind: is read without a warning"
    mv out.gguf "$kind.gguf"
    for file in m/*; do [ "$file" = m/tokenizer.model ] || as_windows "$file"; done
    read_folder m
    same_file "$kind.gguf" out.gguf 'and alike when saved on Windows'
done

cp bytes.gguf out.gguf
is "$(vocab model pre merges scores)" '"gpt2" "smollm" ["a b","Ġ ab"] null' 'byte-level BPE has merges and no scores'
is "$(vocab tokens)" '["a","b","Ġ","Ċ","ab","Ġab","<bos>","<end>","<think>","[PAD9]","<|user|>","[PAD11]"]' \
    'there is a token for each row of the embedding'
is "$(vocab token_type)" '[1,1,1,1,1,1,3,3,4,5,3,5]' 'an added token is for control if it is special, or looks so'
is "$(vocab bos_token_id eos_token_id add_bos_token add_eos_token)" '6 7 true false' 'the post-processor adds BOS'

cp fallback.gguf out.gguf
is "$(vocab model add_space_prefix token_type merges)" '"llama" true [2,3,3,6,1,1,1,1,1,4] null' \
    'BPE with byte tokens is SentencePiece'
is "$(vocab scores | jq -c '.[4:6] + [.[6] < -1000]')" '[-2,-1,true]' 'its scores are in the order of its merges'
is "$(vocab tokens | jq '.[9]')" '"  "' 'a user-defined token has real spaces'
is "$(vocab bos_token_id eos_token_id unknown_token_id add_bos_token)" '1 2 0 false' 'the usual texts give the roles'

start fallback
edit tokenizer.json '.normalizer.normalizers |= .[1:] | .added_tokens[3].special = true |
    .added_tokens[3].content = "<|channel>" | .pre_tokenizer = {type: "Split", pattern: {String: " "}}'
read_folder -g m
is "$(vocab model pre add_space_prefix merges) $(vocab token_type | jq '.[9]')" '"gemma4" null false ["a b","▁ ab"] 4' \
    'Gemma 4 keeps its merges, and shows its channels'

cp unigram.gguf out.gguf
is "$(vocab model scores token_type)" '"t5" [0,0,0,-1.5,-2,-10000] [3,3,2,1,1,5]' 'Unigram has scores'
is "$(vocab precompiled_charsmap add_space_prefix remove_extra_whitespaces add_eos_token)" \
    '[4,0,0,0,0,0,0,0,97,0] true true true' 'and its normalizer'

cp wordpiece.gguf out.gguf
is "$(vocab model tokens)" '"bert" ["[PAD]","[UNK]","[CLS]","[SEP]","a","▁a","▁##"]' 'WordPiece marks the starts of words'
is "$(vocab bos_token_id seperator_token_id unknown_token_id padding_token_id add_sep_token)" '2 3 1 0 false' \
    'and has CLS as BOS'
same_file wordpiece.gguf words.gguf 'vocab.txt gives the same'

cp sentencepiece.gguf out.gguf
is "$(vocab model scores token_type add_bos_token)" '"llama" [0,0,0,0,-1,-2,-3,-10000] [2,3,3,6,1,1,1,5] true' \
    'tokenizer.model has its own scores and types'
start sentencepiece
edit tokenizer_config.json '.added_tokens_decoder = {"5": {content: "[INST]", special: true}, "7": {content: "x"}} |
    .add_bos_token = false | .add_prefix_space = false'
read_folder m
is "$(vocab tokens token_type)" '["<unk>","<s>","</s>","<0x0A>","▁a","[INST]","▁","x"] [2,3,3,6,1,3,1,4]' \
    'the settings rename and add tokens'
is "$(vocab add_bos_token add_space_prefix)" 'false false' 'and outrank the class'
tiny-tokenizer fallback m
rm m/tokenizer_config.json
read_folder m
same_file fallback.gguf out.gguf 'tokenizer.json outranks tokenizer.model'

start sentencepiece
edit config.json '.model_type = "xlm-roberta" | .vocab_size = 9'
read_folder m
is "$(vocab tokens add_sep_token)" '["<s>","<pad>","</s>","<unk>","<0x0A>","▁a","a","▁","<mask>"] true' \
    'XLM-R moves the pieces'
edit config.json '.model_type = "t5"'
edit tokenizer_config.json '.extra_ids = 2'
read_folder m
is "$(vocab tokens | jq -c '.[7:]')" '["<extra_id_1>","<extra_id_0>"]' 'T5 appends its sentinels'

cp tiktoken.gguf out.gguf
is "$(vocab pre tokens)" '"kimi-k2" ["!","a","Ġ","Ń","a!","Ġa","Ġa!","[PAD7]","[EOS]","<think>"]' \
    'the bytes of tiktoken are spelled'
is "$(vocab merges)" '["a !","Ġ a","Ġ a!"]' 'and its merges follow the ranks'
start tiktoken
mv m/tiktoken.model m/tokenizer.model
read_folder m
same_file tiktoken.gguf out.gguf 'it may be named tokenizer.model'

cp merges.gguf out.gguf
is "$(vocab pre merges token_type eos_token_id)" '"gpt-2" ["a b","Ġ ab"] [1,1,1,1,1,3] 5' 'vocab.json goes with merges.txt'
start merges
edit config.json '.vocab_size = 7 | .tokenizer_class = "Qwen2TokenizerFast"'
edit added_tokens.json '."<think>" = 6'
read_folder m
is "$(vocab pre token_type)" '"qwen2" [1,1,1,1,1,3,4]' 'its class gives the pre-tokenizer, and added_tokens.json more tokens'

# splits PATTERN FILTER WANTED PROMISE
splits() {
    start bytes
    pattern=$1 edit tokenizer.json '.pre_tokenizer.pretokenizers = [{type: "ByteLevel", use_regex: false}] |
        .pre_tokenizer.pretokenizers |= [{type: "Split", behavior: "Isolated", pattern: {Regex: env.pattern}}] + . |'"$2"
    read_folder m
    is "$(vocab pre)$stderr" "\"$3\"" "$4"
}
cl100k="(?i:'s|'t|'re|'ve|'m|'ll|'d)"'|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+'
first='.pre_tokenizer.pretokenizers[0]'
export pattern
splits "$cl100k" . dbrx 'a pattern names the pre-tokenizer, whatever the vocabulary'
splits "$cl100k" '.model.ignore_merges = true' llama-bpe 'and so does ignore_merges'
splits "$cl100k" "$first += {behavior: \"Removed\", invert: true}" dbrx 'keeping the matches is the same as isolating them'
splits "$cl100k" "$first"'.pattern.Regex |= (gsub("\\\\r\\\\n"; "\r\n") | sub("1,3"; "1"))' qwen2 'spellings do not matter'
splits '[\r\n]' '.pre_tokenizer.pretokenizers |= [.[0], (.[0] | .pattern.Regex = ("\\s?[A-Za-zµÀ-ÖØ-ö𞤀-𞥃]+",
    "\\s?[!-/:-~！-／：-～\u2018-‟　-。]+", "\\s+$", "[一-龥ࠀ-一가-\ud7ff]+")), {type: "Digits", individual_digits: true}, .[1]]' \
    deepseek-llm 'several steps are matched in order'

start bytes
edit generation_config.json '.eos_token_id = [7, 10, 8]'
read_folder m
is "$(vocab eos_token_id eot_token_id eom_token_id)" '7 10 8' 'further stop tokens become EOT and EOM'
rm m/generation_config.json m/tokenizer_config.json
edit config.json '.text_config.eos_token_id = [10, 7]'
read_folder m
is "$(vocab eos_token_id eot_token_id)" '10 7' 'they may be in config.json'

start bytes
edit special_tokens_map.json '.eos_token = "<|user|>"'
read_folder m
is "$(vocab eos_token_id)" 10 'special_tokens_map.json outranks old settings'
edit tokenizer_config.json '.added_tokens_decoder."7" = {content: "<end>", special: true}'
read_folder m
is "$(vocab eos_token_id)" 7 'but not recent ones'
edit tokenizer_config.json '.add_bos_token = false | .add_eos_token = true'
read_folder m
is "$(vocab add_bos_token add_eos_token)" 'true true' 'the settings can add to what the post-processor adds, but not undo it'

start bytes
edit tokenizer.json '.post_processor.processors[1] |= (.single |= reverse | .special_tokens."<bos>".ids = [10])'
read_folder m
is "$(vocab add_bos_token add_eos_token eos_token_id eot_token_id)" 'false true 10 7' \
    'the token that is appended is EOS, and the named one still stops'
edit tokenizer.json '.post_processor = {type: "RobertaProcessing", cls: ["<bos>", 6], sep: ["<end>", 7]}'
read_folder m
is "$(vocab add_bos_token add_eos_token add_sep_token seperator_token_id)" 'true true true 7' 'RoBERTa separates two texts'

templates() { keys tokenizer.chat_template '' .tool_use .rag s; }
start bytes
echo '{"chat_template": "last"}' >m/chat_template.json
read_folder m
is "$(templates)" '"{{ a }}" "{{ b }}" null ["tool_use"]' 'chat templates have keys of their names'
mkdir m/additional_chat_templates
printf 'one\r\ntwo' >m/chat_template.jinja
printf three >m/additional_chat_templates/rag.jinja
printf four >m/additional_chat_templates/rag.jinja.orig
read_folder m
is "$(templates)" '"one\ntwo" null "three" ["rag"]' 'files of Jinja outrank the settings'
rm -r m/additional_chat_templates m/chat_template.jinja
edit tokenizer_config.json '.chat_template = null'
read_folder m
is "$(templates)" '"last" null null null' 'chat_template.json comes last'

start bytes
echo '{"vocab_size": 12, "time_step_limit": [0, Infinity]}' >m/config.json
mv m/tokenizer.json blob && ln -s ../blob m/tokenizer.json
read_folder m/
same_file bytes.gguf out.gguf "Python's Infinity, links and a final slash change nothing"

done_testing
