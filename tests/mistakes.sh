#!/bin/sh
# A newcomer's slips cost no file and little time, and each message says what to do.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

tiny-llama 1 | model original.gguf
convert q4_0 q4.gguf original.gguf

run gguf-verify q4.gguf original.gguf
failed 'if the float model is the original, name it first' 'swapped arguments to gguf-verify get a hint'
convert q4_0 named.gguf --set general.name=str:x original.gguf
run gguf-verify original.gguf named.gguf
failed 'only keys differ.*--ignore-key' 'so do keys that differ'
echo 'tensor t.weight F16 32,2' | model other.gguf
run gguf-verify other.gguf q4.gguf
failed 'none compared' "another model is not said to be 0% away"

# Measuring would find this NaN.
craft nan.gguf 'start(1, 0); tensor("blk.0.w.weight", 0, 0, 256, 2); pad(); put("f<*", ("NaN") x 512)'
while IFS='|' read -r arguments message; do
    # shellcheck disable=SC2086 # split into arguments
    run gguf-convert $arguments
    refused "$message" "$arguments: $message"
done <<END
Q4_K_M original.gguf out.gguf|Q4_K_M must come after the files
original.gguf Q4_K_M out.gguf|Q4_K_M must come after the files
-t 2 original.gguf out.gguf Q4_K_M|both an option and Q4_K_M give the type
--target-bpw 5 original.gguf out.gguf Q4_K_M|both an option and Q4_K_M.*-o
-t q4_0 original.gguf out.gguf 8|name the output file, with -o
original.gguf out.gguf q4km|did you mean Q4_K_M
original.gguf out.gguf Q4-K-S|did you mean Q4_K_S
original.gguf out.gguf Q4_K_MM|not a preset; the end of --help
--target-bpw 5 -o out.gguf nan.gguf|NaN
--target-bpw 5 -o nan.gguf/below/out.gguf nan.gguf|folder nan.gguf/below: Not a directory
--target-bpw 5,6 -o out.gguf nan.gguf|two outputs have this name
--target-bpw 5 --save-recipe absent/r -o out.gguf nan.gguf|folder absent: No such file
--target-bpw 5,6 --save-recipe r -o {type} nan.gguf|put .type. in the name for --save-recipe
--target-bpw 3 --types iq2_xxs,q4_k -o out.gguf nan.gguf|IQ2_XXS needs an imatrix
--target-bpw 12 --types q4_0,q8_0 -o out.gguf original.gguf|unless --types allows larger
END

gguf-convert -q --target-bpw 5 --save-recipe recipe -o sized.gguf original.gguf
convert copy replayed.gguf --tensor-type-file recipe original.gguf
same_file replayed.gguf sized.gguf 'COPY with a saved recipe gives the same tensors, and is labelled by them'

run gguf-repack -o tiled.gguf q4.gguf
like "$stderr" 'llama.cpp does not load it' 'tiling says who cannot read the result'
echo 'tensor blk.0.w.weight F16 576,2' | model narrow.gguf
run gguf-convert narrow.gguf out.gguf Q4_K_S
like "$stdout" "Q4_K's 256 do not divide 576" 'the summary says why a type fell back'

perl -e 'print "x" x 4095, "\r\n\r\r\na\rb"' >windows.txt
convert copy out.gguf --set-file k=windows.txt other.gguf
run gguf-info --json out.gguf
is "$(json '.metadata[] | select(.key == "k").value[4094:] | explode')" '[120,10,13,10,97,13,98]' \
    "a key's text loses only the returns that end lines"

done_testing
