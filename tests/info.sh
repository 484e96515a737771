#!/bin/sh
# gguf-info's reports and exit statuses, and how both tools show text from files.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

model in.gguf <<END
kv general.architecture str llama
kv general.name str tiny
kv numbers [i16] -1,2,3,4,5,6
kv largest u64 18446744073709551615
kv odd f32 nan
kv flag bool true
tensor a.weight Q4_K 256,6
tensor b.weight F16 256,2
END

run gguf-info in.gguf
like "$stdout" '^architecture +llama$' 'the summary has the architecture'
like "$stdout" '^parameters .*\(2048\)$' 'the parameters'
like "$stdout" '^bits a weight +7.38$' 'the bits a weight'
like "$stdout" '^Q4_K +1 +1.54 K +864 B +45.8% +4.50$' 'and the size by type'
unlike "$stdout" 'a.weight +Q4_K|numbers' 'but no tables unless asked'
run gguf-info -m in.gguf
like "$stdout" '^numbers +i16\[6\] +\[-1, 2, 3, 4, 5, \.\.\.\]$' '-m lists the metadata, with arrays shortened'
run gguf-info -t in.gguf
like "$stdout" '^a.weight +Q4_K +864 B +256 x 6$' '-t lists the tensors'

run gguf-info --json --check in.gguf
is "$(json '[.name, .architecture, .parameters, .bits_per_weight, .bytes]')" \
    "[\"tiny\",\"llama\",2048,7.375,$(wc -c <in.gguf)]" 'JSON has the summary'
is "$(json '[.metadata[2:][].value]')" '[[-1,2,3,4,5,6],"18446744073709551615","nan",true]' \
    'whole arrays, and strings for the numbers that it cannot hold'
is "$(json '.tensors[1] | [.name, .type, .type_id, .shape, .bytes, .offset + .bytes]')" \
    "[\"b.weight\",\"F16\",1,[256,2],1024,$(wc -c <in.gguf)]" "and each tensor's type, shape and place"
is "$status $(json .check.passed)" '0 true' 'a sound model passes --check'

run gguf-info "$corpus/bad/f16-weight.gguf"
succeeded 'without --check the data is not read'
run gguf-info --json --check "$corpus/bad/f16-weight.gguf"
like "$status $(json '.check | "\(.passed) \(.error)"')" '^1 false .*blk.0.ffn_down.weight: row [0-9]+' \
    'a failed check has status 1, and names tensor and row'
run gguf-info
refused 'name a file' 'no file is trouble'
run sh -c 'gguf-info in.gguf >/dev/full'
refused 'cannot write to standard output' 'so is a report that cannot be written'

run gguf-info -t --check "$corpus/ok/unknown-type.gguf"
like "$stdout" 'unknown\(77\)' 'an unknown type is listed'
like "$status $(echo "$stderr" | tail -n 1)" '^2 .*were not checked' 'and --check does not pass what it cannot read'

# An escape sequence, a newline, a C1 control, a byte that is not UTF-8, quotes and a format.
nasty='"\e[2J\n\xc2\x9b\xff\"%s"'
shown='\\x1b\[2J\\x0a\\xc2\\x9b\\xff"%s'
craft text.gguf "start(1, 2); key('general.name', 8, 'Q</a', $nasty); key($nasty, 8, 'Q</a', qq(\\xc3\\xa9\\0));
    tensor($nasty, 0, 0, 8); pad(); put('f<*', ('NaN') x 8)"
run gguf-info --all --check text.gguf
is "$(printf '%s\n' "$stdout" | grep -Ec "$shown")" 4 'names and values are shown escaped'
like "$stdout" '"é\\x00"' 'UTF-8 stays as it is'
like "$stderr" "tensor $shown: row 0" 'errors escape names too'
run gguf-convert -n -t f16 text.gguf
like "$stdout" "^$shown " 'so does a dry run'
run gguf-info --json text.gguf
unlike "$stdout" '[^ -~]' 'JSON is printable ASCII'
is "$(json '.name == "\u001b[2J\n\u009b\\xff\"%s" and .name == .tensors[0].name')" true 'and holds the same text'

done_testing
