#!/bin/sh
# gguf-convert's options, reports and progress.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

llama_model in.gguf

for name in gguf-convert gguf-info gguf-verify; do
    run "$name" --help
    like "$status $stdout" "^0 Usage: $name" "$name --help prints the usage"
    run "$name" --version
    like "$status $stdout" "^0 $name \(ggufkit\) [0-9]" "$name --version prints the version"
done

while IFS='|' read -r arguments message; do
    # shellcheck disable=SC2086 # split into arguments
    run gguf-convert $arguments
    refused "^gguf-convert: .*$message" "'$arguments' is refused: $message"
done <<END
-t f16 -o out.gguf|name an input
-o out.gguf in.gguf|name the type
-t f16 in.gguf|name the output
-t f17 -o out.gguf in.gguf|'f17' is not a preset
in.gguf -t|'-t' needs a value
-Z in.gguf|unknown option '-Z'
--frobnicate in.gguf|option '--frobnicate'
--threads -1 in.gguf|--threads takes a number
--threads 2x in.gguf|--threads takes a number
-t f16 -o out.gguf absent.gguf|absent.gguf: No such file
-t f16 -o out.gguf .|is a directory
-t f16 -o out.gguf --device tpu in.gguf|'tpu' is not a device
-t f16 -o out.gguf --device cuda:x in.gguf|'cuda:x' is not a device
-t f16 -o out.gguf --device cpu:mmx in.gguf|no instruction set 'mmx'
-t f16 -o out.gguf --device cuda:999 in.gguf|GPU
END

run gguf-convert --dry-run -t f16 -o out.gguf in.gguf
like "$stdout" '^blk.0.attn_q.weight +Q4_K +F16 .* 512 x 512$' "a dry run lists each tensor's types"
run gguf-convert --dry-run --json -t f16 -o out.gguf in.gguf
planned=$(json .outputs)
is "$(ls -A)" in.gguf 'neither refusals nor dry runs write anything'

run gguf-convert in.gguf --json -o out.gguf --type=F16
is "$(json .outputs)" "$planned" 'a run does what its dry run said, with options after the file'
is "$(json '.outputs[0] | "\(.path) \(.type) \(.bytes)"')" "out.gguf F16 $(wc -c <out.gguf)" \
    'JSON gives the path, type and size'
is "$(json '.outputs[0].tensors[] | "\(.name) \(.type) \(.shape | map(tostring) | join(","))"' | sort)" \
    "$(read-output tensors out.gguf)" 'and the tensors that the file has'
like "$stderr" '^gguf-convert: device (cuda:0 .*|cpu .{,30}: no GPU can be used: .+)$' '--device auto says what it chose, and why'
if has_gpu; then
    is "$(json .device)" cuda:0 'auto takes the GPU'
    skip 'there is a GPU, so --device cuda cannot fail for want of one'
else
    is "$(json .device)" cpu 'without a GPU, auto takes the CPU'
    convert f16 out.gguf --device cuda in.gguf
    refused GPU 'and --device cuda is an error'
fi

run gguf-convert -n -t f16 in.gguf
is "$status:$stderr" 0: 'a dry run says nothing of the device'

run gguf-convert -t bf16 -o out.gguf in.gguf
like "$stdout" '^out.gguf: BF16, 16\.0[0-9] bits a weight' 'the summary leads with the true bits a weight'
convert f16 out.gguf in.gguf
is "$status:$stdout$stderr" 0: '--quiet prints nothing'
run sh -c 'gguf-convert -n --json -t f16 in.gguf >/dev/full'
refused 'cannot write to standard output' 'a report that cannot be written is trouble'

figures='100%, [0-9.]+ [KMGT]?i?B/s, 0:00 left'
with_faults fast-clock gguf-convert --device cpu -t f16 -o out.gguf in.gguf
like "$stderr" "^gguf-convert: converting $figures\$" 'a log gets lines with the rate and time left'
unlike "$stderr" '[[:cntrl:]]' 'and no control characters'
if command -v script >/dev/null; then
    run env TERM=xterm SHELL=/bin/sh script -qec 'gguf-convert -t f16 -o out.gguf in.gguf' /dev/null
    like "$stdout" "converting \[#+\] $figures" 'a terminal gets a bar'
else
    skip 'no script(1), to make a terminal'
fi

done_testing
