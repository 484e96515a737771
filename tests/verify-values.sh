#!/bin/sh
# What gguf-verify measures, and the options that tighten its limits.
# shellcheck disable=SC2016 # Perl's variables
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

# figure QUERY: to five places.
figure() { json "$1 * 100000 | round / 100000"; }

packed 'f<*' 3 4 0 0 1 2 2 4 >x
packed 'f<*' 3 4 0 1 1 2 2 2 >y
packed 'f<*' 1 1 1 4 >importances
packed 'f<' 1 >count
echo 'tensor t F32 4,2 x' | model x.gguf
echo 'tensor t F32 4,2 y' | model y.gguf
imatrix_skeleton </dev/null >imatrix.head
printf '%s\n' 'tensor t.in_sum2 F32 4,1 importances' 'tensor t.counts F32 1,1 count' | cat imatrix.head - | model imatrix.gguf

errors='.tensors[0].errors'
verify --json x.gguf y.gguf
is "$(figure "$errors.relative_rmse")" 0.31623 'the relative RMSE is the root of 5 / 50'
is "$(figure "$errors.cosine")" 0.95111 'the cosine is 42 over the root of 50 * 39'
is "$(json "$errors | [.largest_error, .worst_row, .worst_row_rmse * 10]")" '[2,1,4]' 'the largest error and the worst row'
verify --json --imatrix imatrix.gguf x.gguf y.gguf
is "$(figure "$errors.relative_rmse") $(json '.tensors[0].weighted')" '0.45175 true' 'an imatrix makes it the root of 20 / 98'
is "$(figure "$errors.cosine") $(figure "$errors.worst_row_rmse")" '0.90726 0.46816' 'and weighs the cosine and the rows'

tiny-llama 1 4 >skeleton
model in.gguf <skeleton
imatrix_skeleton <skeleton | model imatrix.gguf
convert q4_k out.gguf --json --imatrix imatrix.gguf in.gguf
encoded=$(json '[.outputs[].tensors[] | select(.imatrix).weighted_rmse * 1e9 | round] | sort')
verify --json --imatrix imatrix.gguf in.gguf out.gguf
is "$(json '[.tensors[] | select(.weighted and .type != "F32").errors.relative_rmse * 1e9 | round] | sort')" "$encoded" \
    'weighted errors are those that gguf-convert reports, experts included'
is "$(json '[.tensors[].experts | length] | unique')" '[0,4]' 'each expert has its own figures'
is "$(json '[.tensors[] | select(.product_rmse) | .product_rmse / .errors.relative_rmse | . > 0.5 and . < 2] | unique')" '[true]' \
    'products are about as far from the reference as the weights are'
verify --imatrix imatrix.gguf x.gguf y.gguf
like "$stderr" 'warning: imatrix.gguf: has no entry for any tensor' 'an imatrix for other tensors gets a warning'

damage out.gguf bad.gguf blk.0.ffn_up_exps.weight 'swap_rows(600, 601)'
verify --json in.gguf bad.gguf
like "$(json '.faults[].message')" 'row 600 \(expert 2\): ' 'a fault names its expert'
is "$(json '[.tensors[] | select(.passed | not).experts[].worst_row_rmse > 1]')" '[false,false,true,false]' 'whose figures show it'
is "$(json '[.faults[].kind]')" '["values"]' 'and the kernels are not blamed'

for option in max-rmse:5%:10% max-row-rmse:0.08:0.2 max-error:0.001:1; do
    name=${option%%:*} tight=${option#*:}
    verify "--$name" "${tight%:*}" in.gguf out.gguf
    failed "tensor .*: row [0-9]+.* and --$name is" "--$name tightens the limits"
    verify "--$name" "${option##*:}" in.gguf out.gguf
    succeeded "--$name passes what is within it"
    verify "--$name" 100 in.gguf bad.gguf
    failed 'row 600' "--$name never loosens them"
    verify "--$name" 1 out.gguf
    refused 'needs a reference' "--$name is refused with one file"
done

for kernel in auto dmmv MMVQ mmq mmq-dp4a; do
    verify --json --kernel "$kernel" --batch 9 --seed 7 out.gguf
    is "$status $(json '[.tensors[] | (.type == "F32") == (.kernel_error == null)] | unique')" '0 [true]' \
        "--kernel $kernel multiplies every quantized tensor"
done
seven=$(json '[.tensors[].kernel_error]')
verify --json --kernel mmq-dp4a --batch 9 --seed 8 out.gguf
test "$status" -eq 0 && test "$(json '[.tensors[].kernel_error]')" != "$seven"
verdict $? '--seed changes the vectors'
verify --max-kernel-error 0 out.gguf
failed 'row [0-9]+: the [a-z4-]+ kernel disagrees with the decoded weights' 'even rounding fails --max-kernel-error 0'

convert f32 f32.gguf out.gguf
verify --exact out.gguf f32.gguf
succeeded '--exact passes a model dequantized to F32'
convert f16 f16.gguf out.gguf
verify out.gguf f16.gguf
succeeded 'one dequantized to F16 is within the limits'
verify --exact out.gguf f16.gguf
failed 'row 0: differs from the reference' 'but not exact'
damage f32.gguf bad.gguf output.weight 'vec($_, 8 * (258 * $row + 8), 1) ^= 1'
verify --exact out.gguf bad.gguf
failed 'tensor output.weight: row 258: differs' "--exact sees one weight's last bit"

packed 'd<*' 1 1.0000000001 1e300 >wide
echo 'tensor t F64 1,2 wide' | model f64.gguf
convert f32 f32.gguf --tensor-type t=f32 f64.gguf
verify f64.gguf f32.gguf
succeeded 'F64 rounded to F32 passes'
verify --exact f64.gguf f32.gguf
failed 'row 1, column 0: differs' 'but is not exact'
echo 'tensor t F64 3 wide' | model f64.gguf
verify f64.gguf f64.gguf
succeeded 'F64 beyond the range of F32 passes as a copy'

echo 'tensor t I64 8,4' | model integers.gguf
damage integers.gguf bad.gguf t 'vec($_, 8 * (2 * $row + 24), 1) ^= 1'
verify integers.gguf bad.gguf
failed 'tensor t: row 2, column 3: differs' 'integers must be equal'

verify "$corpus/bad/q4_k-scale.gguf"
failed 'tensor .*: row [0-9]+, column [0-9]+: the weight is not finite' 'a file alone fails for a weight that is not finite'
verify "$corpus/bad/f16-weight.gguf" "$corpus/ok/base.gguf"
refused 'f16-weight.gguf: tensor .* not finite' 'in the reference, that is trouble'

printf '%s\n' 'tensor long.weight F16 196864,3' 'tensor tall.weight F16 256,5000' | model in.gguf
convert q4_k out.gguf --pure --effort fast in.gguf
damage out.gguf bad.gguf long.weight 'put(2 * $row + 600 * 144, "\0" x 144)'
verify in.gguf bad.gguf
failed 'row 2: the block at column 153600 ' 'damage is placed within a row that is read in pieces'
verify --json --threads 1 in.gguf out.gguf
json .tensors >one
for threads in 3 200; do
    verify --json --threads "$threads" in.gguf out.gguf
    json .tensors >many
    same_file one many "$threads threads give the figures of one, to the last digit"
done
if has_gpu; then
    rounded='[.tensors[].errors | .[] * 1e7 | round]'
    on_gpu=$(json "$rounded")
    verify --json --device cpu in.gguf out.gguf
    is "$(json "$rounded")" "$on_gpu" 'the GPU and the CPU agree'
else
    skip 'no GPU'
fi

packed 'f<*' 0.5 3 >scales
printf '%s\n' 'tensor a.weight NVFP4 256,8,2' 'tensor a.scale F32 2 scales' 'tensor a.input_scale F32 2 scales' | model nvfp4.gguf
convert f32 folded.gguf nvfp4.gguf
verify --exact nvfp4.gguf folded.gguf
succeeded "NVFP4's companions may be folded into the weights"
verify --exact folded.gguf nvfp4.gguf
succeeded 'or split off from them'
damage nvfp4.gguf bad.gguf a.scale 'put(4, pack "f<", 30)'
verify folded.gguf bad.gguf
failed 'tensor a.weight: row 8 \(expert 1\)' 'a wrong one fails its expert'
echo 'tensor a.weight NVFP4 256,8,2' | model bare.gguf
verify nvfp4.gguf bare.gguf
failed 'tensor a.scale: is missing' 'and weights that stay NVFP4 must keep them'

done_testing
