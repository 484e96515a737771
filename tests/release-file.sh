#!/bin/sh
# --release: each line gives what a run of its own would, and a line that is wrong is named.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

tiny-llama 2 | model in.gguf
tiny-llama 2 | imatrix_skeleton | model imatrix.gguf
echo 'ffn_gate=q5_0' >'my rules'

cat >release <<'END'
# The usual ones
q8_0

Q4_K_custom  -t Q4_K_M --tensor-type blk\.0\.ffn_down=q6_k \
             --tensor-type-file "my rules"   # more bits
Q4_0 --set 'general.author=str:A "B" #1' --effort max --split-max-tensors 12
small --target-size 600K --types q4_0,q8_0
split -t Q5_0 --keep-split
END
common='--imatrix imatrix.gguf --effort fast --tensor-type ffn_down=q4_1'
# shellcheck disable=SC2086 # split into arguments
run gguf-convert -q --release release $common --manifest out/manifest.json -o 'out/{type}/m.gguf' in.gguf
succeeded 'a release is written'
is "$(echo out/*/*.gguf)" \
    'out/Q4_0/m-00001-of-00002.gguf out/Q4_0/m-00002-of-00002.gguf out/Q4_K_custom/m.gguf out/Q8_0/m.gguf out/small/m.gguf out/split/m-00001-of-00001.gguf' \
    'its names fill {type}, in folders that are made for them'

# alone NAME OPTION...: the same options, in the order that lets the line's win.
alone() {
    name=$1
    shift
    gguf-convert -q "$@" -o "alone/$name/m.gguf" in.gguf 2>/dev/null
    cat "alone/$name"/*.gguf >a && cat "out/$name"/*.gguf >b
    same_file a b "$name has the bytes of a run of its own"
}
# shellcheck disable=SC2086 # split into arguments
{
    alone Q8_0 -t Q8_0 $common
    alone Q4_K_custom -t Q4_K_M --tensor-type 'blk\.0\.ffn_down=q6_k' --tensor-type-file 'my rules' $common
    alone Q4_0 -t Q4_0 $common --set 'general.author=str:A "B" #1' --effort max --split-max-tensors 12
    alone small $common --target-size 600K --types q4_0,q8_0
    alone split $common -t Q5_0 --keep-split
}
is "$(jq -c '.outputs[1] | [.type, .preset, .options[0], .inputs[2].role, .inputs[2].sha256]' out/manifest.json)" \
    "[\"Q4_K_custom\",\"Q4_K_M\",\"--tensor-type=blk\\\\.0\\\\.ffn_down=q6_k\",\"tensor-type-file\",\"$(sha256sum <'my rules' | cut -c 1-64)\"]" \
    "the manifest has each output's own options and files"

grep -v target-size release >presets
plan --release presets in.gguf
wanted=$(json .outputs)
for change in 's/\n/\r\n/' 's/\n/\r/' 's/^/\xef\xbb\xbf/ if $. == 1' 's/  +/\t/g' 's/\n/ \n/' 's/^/  /' 'chomp if eof'; do
    perl -pe "$change" presets >saved
    plan --release saved in.gguf
    is "$status $(json .outputs)" "0 $wanted" "the file means the same after $change"
done

while IFS='|' read -r line message; do
    printf '# first\nQ8_0 \\\n --pure\n%s\n' "$line" >bad
    run gguf-convert --release bad -o 'refused/{type}.gguf' in.gguf
    refused "^gguf-convert: bad: line 4: .*$message" "'$line' is refused by its line"
done <<'END'
Q4_K_MM|is not a preset
mine --pure|needs -t
mine -t Q4_K_MM|is not a preset
mine -t Q4_0,Q4_1|has 2 presets
Q4_0 Q4_1|'Q4_1' is not an option
q8_0|also the name at bad: line 2
../up -t Q4_0|cannot name an output
Q4_0 --set "a=str:b|quote is not closed
--pure|starts with an option
Q4_0 --frobnicate|unknown or ambiguous
Q4_0 --effort|needs a value
Q4_0 --effort some|--effort takes
Q4_0 --verify|whole job
Q4_0 --threads 1|whole job
Q4_0 --only-shard 1|whole job
Q4_0 --types q4_0|--types limits
Q4_0 --tensor-type ffn=q9|not a tensor type
Q4_0 --prune-layers 9|layer
IQ2_XS|imatrix
tiny --target-size 1K|too small
END
is "$(echo refused*)" 'refused*' 'no refusal leaves a folder'
run gguf-convert -n --release presets --tensor-type ffn=q9 in.gguf
refused '^gguf-convert: --tensor-type' 'a fault of the command line is not laid on a line'
printf 'Q8_0\nQ4_0 --tensor-type nothing=q8_0\n' >doubtful
plan --release doubtful in.gguf
like "$stderr" 'warning: doubtful: line 2: .*nothing' 'a warning names its line too'
echo '# nothing yet' >empty
plan --release empty in.gguf
refused 'names no output' 'a file with no output is refused'
perl -pe 's/(.)/$1\0/gs' presets >wide
plan --release wide in.gguf
refused 'UTF-16' 'and so is UTF-16'
plan --release presets -t Q8_0 in.gguf
refused 'go on its lines' 'and -t beside it'
run gguf-convert --force --release presets --manifest presets -o '{type}.gguf' in.gguf
refused 'same file as an input' 'no side file replaces it'

for pair in Q2_K_L=Q2_K Q3_K_XL=Q3_K_L Q4_K_L=Q4_K_M Q5_K_L=Q5_K_M Q6_K_L=Q6_K; do
    convert "${pair%=*}" a.gguf --effort fast in.gguf
    convert "${pair#*=}" b.gguf --effort fast --token-embedding-type q8_0 --output-tensor-type q8_0 in.gguf
    same_file a.gguf b.gguf "${pair%=*} is ${pair#*=} with Q8_0 at both ends"
done
plan -t Q4_K_L --tensor-type '^output=q6_k' in.gguf
is "$(types '^(output|token_embd).weight')" 'Q6_K Q8_0' 'a rule overrides that'

long=$(printf 'name%.0s' $(seq 30))
run gguf-convert -n --strict --imatrix imatrix.gguf --release "$srcdir/examples/lineup.txt" --disk-budget 3M \
    -o "$long/$long-{type}.gguf" in.gguf
like "$status $(echo "$stdout" | tail -n 1)" '^0 25 outputs' 'the example has 25 outputs, and draws no warning'
is "$(echo "$stdout" | wc -l) $(echo "$stdout" | wc -L)" '27 100' 'their table fits 100 columns'
like "$stdout" '^Q4_K_M +[0-9.]+ KiB +4\.[0-9]+ +[1-9] +\.\.\..*name-Q4_K_M.gguf$' 'a row has the size, the pass and the end of the name'

done_testing
