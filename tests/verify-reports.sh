#!/bin/sh
# gguf-verify's table, JSON, TAP and command line.
# shellcheck disable=SC2016 # Perl's variables
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

tiny-llama 3 | model in.gguf
convert q8_0 out.gguf --tensor-type 'blk.1.*(attn_[qkv]|ffn_up)\.=q4_0' --tensor-type blk.2.attn_k=q2_k in.gguf
damage out.gguf bad.gguf blk.0.ffn_up.weight 'put(9 * $row, "\0" x 34)'

run gguf-verify in.gguf out.gguf
like "$(echo "$stdout" | sed -n 2p)" '^blk.2.attn_k.weight +Q2_K +[0-9.]+% ' 'the table starts with the worst tensor'
is "$(echo "$stdout" | grep -c '^[a-z_0-9.]*weight ')" 10 'and has ten'
like "$(echo "$stdout" | grep -A1 'error by layer' | tail -n 1)" '% \|   [ #] #$|% \|   #( \.)?$' 'the chart peaks in a coarser layer'
like "$(echo "$stdout" | grep -A7 'error by layer' | tail -n 1)" '% \| #$' 'and starts from the finest'
is "$(echo "$stdout" | grep '% |' | tr -cd '#')" '###' 'each layer is one mark'
like "$stdout" '^out.gguf: passed; 30 tensors, [0-9.]+% from the reference' 'the verdict ends it'
convert q8_0 even.gguf in.gguf
run gguf-verify in.gguf even.gguf
like "$stdout" '^error by layer: 0\.[0-9]+% in each' 'layers that hardly differ get no chart'
run gguf-verify --all in.gguf out.gguf
is "$(echo "$stdout" | grep -c '^[a-z_0-9.]*weight ')" 30 '--all lists every tensor'
run gguf-verify in.gguf bad.gguf
like "$(echo "$stdout" | sed -n 2p)" '^blk.0.ffn_up.weight .* 9 .*FAILED$' 'a failure comes before larger errors that pass'
like "$stdout" '^bad.gguf: FAILED with 1 fault;' 'and is the verdict'
verify in.gguf out.gguf
is "$status:$stdout$stderr" 0: '--quiet says nothing of a file that passes'

verify --json in.gguf bad.gguf
is "$status $(json '[.passed, .reference, .file, (.faults[] | .kind, .subject, .row)]')" \
    '1 [false,"in.gguf","bad.gguf","values","blk.0.ffn_up.weight",9]' 'JSON has the verdict and the faults'

# A name that tries to be a directive, a test of its own and a terminal's command.
hostile() { craft "$1" "start(1, 0); tensor(qq(a\\\\# TODO\\nok 9\\e[2J\\xff), 0, 0, 1); pad(); put('f<', $2)"; }
hostile one.gguf 1
hostile two.gguf 2
run gguf-verify one.gguf two.gguf
is "$status $(echo "$stdout" | tr -d '\n -~')" '1 ' 'the table and the faults print only text'
verify --json one.gguf two.gguf
is "$(json '.faults[0].subject == .tensors[0].name and (.tensors[0].name | endswith("\nok 9\u001b[2J\\xff"))')" true \
    'JSON keeps the name'

if command -v prove >/dev/null; then
    proved() { run prove --norc --exec "gguf-verify -q --tap ${2-}" "$1"; }
    proved out.gguf in.gguf
    like "$status $(echo "$stdout" | tr '\n' ' ')" '^0 .*Tests=33,.*PASS' 'prove passes a sound file'
    proved out.gguf
    like "$status $(echo "$stdout" | tr '\n' ' ')" '^0 .*Tests=31,.*PASS' 'or one alone'
    proved bad.gguf in.gguf
    failed 'Tests: 33 Failed: 1\)' 'and fails a damaged one'
    proved two.gguf one.gguf
    failed 'Tests: 4 Failed: 1\)' 'whatever its tensors are named'
else
    skip 'prove is not installed'
fi
verify --tap in.gguf bad.gguf
like "$(echo "$stdout" | grep -A1 '^not ok')" '^# bad.gguf: tensor blk.0.ffn_up.weight: row 9' 'TAP puts a fault under its test'
verify --tap in.gguf one.gguf
is "$(echo "$stdout" | grep '^not ok' | head -n 2 | paste -sd,)" 'not ok 1 - structure,not ok 2 - metadata' \
    'missing tensors and keys have tests of their own'
verify --tap in.gguf absent.gguf
like "$status $stdout" '^2 Bail out! absent.gguf' 'trouble bails out'

for options in '--kernel fast' '--batch 0' '--batch 129' '--batch -1' '--seed 1x' '--max-rmse -1' '--max-rmse nan' \
    '--max-error %' '--json --tap' '--max 1' '--exact=1'; do
    # shellcheck disable=SC2086 # an option and its value
    verify $options in.gguf out.gguf
    refused '^gguf-verify: .*--.*; see --help$' "$options is refused"
done
verify
refused 'name a file' 'a file is needed'

llama_model large.gguf
with_faults bad-read gguf-verify -q large.gguf large.gguf
refused 'large.gguf: cannot read' 'a read that fails is trouble'
with_faults term gguf-verify -q large.gguf large.gguf
is "$status:$stdout" 143: 'a signal stops it with no verdict'

done_testing
