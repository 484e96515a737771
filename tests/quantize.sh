#!/bin/sh
# Quantizing through the tool: awkward weights, and the report of the error.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

# matrix FILE COLUMNS ROWS WEIGHT: WEIGHT is Perl, with the index in $_.
matrix() {
    perl -e "print pack 'f<*', map { $4 } 0 .. $2 * $3 - 1" >weights
    echo "tensor blk.0.w.weight F32 $2,$3 weights" | model "$1"
}

# weights_of FILE: dequantized, on standard output.
weights_of() { rm -f back.gguf && gguf-convert -q "$1" back.gguf f32 && read-output data back.gguf blk.0.w.weight; }

# as_type TYPE ARGUMENT...
as_type() {
    rule=.=$1
    shift
    convert copy out.gguf --json --allow-no-imatrix --tensor-type "$rule" "$@"
}

echo 'tensor blk.0.w.weight F32 512,2' | imatrix_skeleton | model imatrix.gguf
# Without the last row, most types would refuse the matrix.
# shellcheck disable=SC2016 # Perl's variable
matrix faint.gguf 512 32 'sin($_) * ($_ < 512 * 31 ? 10**(-8 - int($_ / 512)) : 0.1)'
for type in $(type_table | awk '$1 == "MAINLINE" || $1 == "IK" { print $2 }'); do
    for imatrix in '' imatrix.gguf; do
        as_type "$type" ${imatrix:+--imatrix "$imatrix"} faint.gguf
        run gguf-info -q --check out.gguf
        succeeded "$type stays finite from 1e-8 down to 1e-38${imatrix:+, with an imatrix}"
    done
done

# shellcheck disable=SC2016 # Perl's variable
matrix grid.gguf 512 4 '($_ * 7 % 15 - 7) / 64'
as_type q4_0 grid.gguf
is "$(json '.relative_rmse == 0')" true 'Q4_0 finds a grid that holds the weights exactly'

# shellcheck disable=SC2016 # Perl's variable
matrix huge.gguf 512 2 '$_ == 600 ? 1e9 : 0.5'
as_type q4_k huge.gguf
refused 'tensor blk.0.w.weight: .*(BF16|F32)' 'a weight of 1e9 is refused, with a type that would hold it'

# shellcheck disable=SC2016 # Perl's variable
matrix plain.gguf 512 4 'sin($_ * $_)'
perl -e 'print pack "f<*", (0) x 256, 1 .. 256' >importances
printf 'tensor blk.0.w.weight.%s\n' 'in_sum2 F32 512 importances' 'counts F32 1 importance' | model zeros.gguf
as_type q4_k plain.gguf
weights_of out.gguf >unweighted
is "$(json '.outputs[0].tensors[0].relative_rmse * 1e4 | round')" "$(perl -e '
    local $/;
    my ($x, $y) = map { open my $in, "<", $_; [ unpack "f<*", <$in> ] } @ARGV;
    $error += ($x->[$_] - $y->[$_])**2, $norm += $x->[$_]**2 for 0 .. $#$x;
    printf "%.0f", 1e4 * sqrt($error / $norm)' weights unweighted)" 'the error reported is that of the file'
as_type q4_k --imatrix zeros.gguf plain.gguf
is "$(json '.outputs[0].tensors[0] | [.unweighted_blocks, .weighted_rmse != .relative_rmse]')" '[4,true]' \
    'blocks with no importance are counted'
is "$(weights_of out.gguf | head -c 1024 | cksum)" "$(head -c 1024 unweighted | cksum)" 'and fitted unweighted'
run gguf-convert --imatrix zeros.gguf plain.gguf out.gguf q4_k
like "$stdout" '^blocks fitted unweighted.*: 4$' 'the summary counts them too'

printf 'tensor %s\n' 'a.weight F16 256,55' 'b.weight F16 320,16' 'c.weight F16 560,16' | model ragged.gguf
rm out.gguf
run gguf-convert ragged.gguf out.gguf q2_k
like "$(echo "$stdout" | head -n 1)" '^out.gguf: Q2_K, 7.22 bits a weight, 50.0% of the weights fell back' \
    'the summary leads with the true bits a weight and the share that fell back'
like "$stdout" '^error .* [0-9.]+% overall, Q4_0 [0-9.]+%, Q2_K [0-9.]+%$' 'then gives the error by type'
like "$(echo "$stdout" | grep -A 1 '^worst')" '^a.weight +Q2_K +[0-9.]+%$' 'and the worst tensor first'

for effort in fast max; do
    as_type q4_k --effort "$effort" plain.gguf
    json .relative_rmse
done >errors
is "$(jq -s '.[1] < .[0]' errors)" true 'more effort gives less error'

# With 200 threads the CPU's chunks are half as large, and a GPU's are four times as large.
type_table | awk '$1 == "MAINLINE" || $1 == "IK" { print "tensor blk.0." $2 ".weight F16 768," ($2 ~ /KT/ ? 350 : 700) }' >skeleton
printf 'tensor blk.0.%s\n' 'long.weight F16 66048,3' 'experts.weight F16 256,5,3' >>skeleton
model every.gguf <skeleton
imatrix_skeleton <skeleton | model every.imatrix
{ type_table | awk '$1 == "MAINLINE" || $1 == "IK" { print "0." $2 ".weight=" $2 }' && echo 'long=q4_0 experts=q4_k'; } >rules
every_type() { convert copy "$@" --json --effort fast --imatrix every.imatrix --tensor-type-file rules every.gguf; }
every_type one.gguf --device cpu --threads 1
is "$(json '[.outputs[0].tensors[] | select(.imatrix) | .type] | unique | length')" 46 'all 46 types are encoded'
every_type many.gguf --device cpu --threads 200
same_file one.gguf many.gguf 'their bytes depend on neither threads nor chunks'
if has_gpu; then
    every_type gpu.gguf --device cuda
    same_file one.gguf gpu.gguf 'and are the same from the GPU'
else
    skip "no GPU, to compare its encodings with the CPU's"
fi

# A slice with another's importances would still look like a sound file.
# shellcheck disable=SC2016 # Perl's variable
matrix second.gguf 256 2 'sin($_ * $_)'
cat weights weights >stacked
perl -e 'print pack "f<*", map { 1 + $_ % 7 } 0 .. 255' >first
perl -e 'print pack "f<*", map { 2**($_ % 11) } 0 .. 255' >second
cat first second >both
packed 'f<*' 1 1 >counts
echo 'tensor blk.0.w.weight F32 256,2,2 stacked' | model experts.gguf
printf 'tensor blk.0.w.weight.%s\n' 'in_sum2 F32 256,2 both' 'counts F32 1,2 counts' | model both.gguf
for slice in first second; do
    printf 'tensor blk.0.w.weight.%s\n' "in_sum2 F32 256 $slice" 'counts F32 1 counts' | model alone.gguf
    as_type q3_k --imatrix alone.gguf second.gguf
    weights_of out.gguf
done >apart
as_type q3_k --imatrix both.gguf experts.gguf
weights_of out.gguf >together
same_file apart together 'each expert is fitted under its own importances'

done_testing
