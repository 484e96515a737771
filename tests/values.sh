#!/bin/sh
# The weights that come out of the whole tool, and those it refuses.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

vectors=$srcdir/tests/data/vectors
ln -s "$vectors" vectors

type_table | awk '$1 != "INTEGER" { print $2 }' | sort >types
awk '{ print "tensor", $1 ".weight", $1, "512,8", "vectors/" $1 ".bin" }' types | model all.gguf
convert f32 out.gguf all.gguf
while read -r type; do
    read-output data out.gguf "$type.weight" >got
    same_file got "vectors/$type.f32" "$type gives its known answer"
done <types

# lengthen HEADER-BYTES: repeats each known row's blocks behind its header. Half a row is put in at weight
# 65536, where rows are cut, so that the second piece does not look like the first.
lengthen() {
    perl -e '$header = shift; binmode STDIN; $all = do { local $/; <STDIN> }; $size = length($all) / 8;
        for (unpack "(a$size)*", $all) { ($head, $body) = unpack "a$header a*", $_;
            print $head, $body x 128, substr($body, length($body) / 2), $body x 20 }' "$1"
}
for case in Q4_K:0 F16:0 IQ4_KS:4 IQ2_KS:2 IQ1_BN:2 Q8_KV:8; do
    type=${case%:*}
    lengthen "${case#*:}" <"vectors/$type.bin" >long.bin
    lengthen 0 <"vectors/$type.f32" >wanted
    echo "tensor t.weight $type 76032,8 long.bin" | model long.gguf
    convert f32 out.gguf long.gguf
    read-output data out.gguf t.weight >got
    same_file got wanted "$type rows longer than 65536 weights are right"
done

# scaled FACTOR...: the NVFP4 answer in equal slices, each times its factor. Perl would lose the sign
# of a zero that it multiplied.
scaled() {
    perl -e 'binmode STDIN; local $/; @weights = unpack "f<*", <STDIN>;
        print pack "f<*", map { $weights[$_] && $weights[$_] * $ARGV[$_ * @ARGV / @weights] } 0 .. $#weights' \
        "$@" <vectors/NVFP4.f32
}
packed 'f<*' 0.375 3 0.0625 5 >scales
model nvfp4.gguf <<END
tensor experts.scale F32 4 scales
tensor experts.weight NVFP4 512,2,4 vectors/NVFP4.bin
tensor experts.input_scale F32 4
tensor one.weight NVFP4 512,8 vectors/NVFP4.bin
tensor one.scale F32 1 scales
tensor one.input_scale F32 1
tensor other.weight Q8_0 32,2
tensor other.scale F32 1
tensor wide.weight NVFP4 512,8 vectors/NVFP4.bin
tensor wide.scale F32 512
END
convert f32 out.gguf nvfp4.gguf
is "$(read-output tensors out.gguf | cut -d' ' -f1 | xargs)" \
    'experts.weight one.weight other.scale other.weight wide.scale wide.weight' \
    "NVFP4's companions are dropped, and other tensors of that suffix are kept"
like "$stderr" 'warning: tensor wide.scale .*not folded' 'a scale of another shape draws a warning'
for case in 'one 0.375' 'experts 0.375 3 0.0625 5' 'wide 1'; do
    # shellcheck disable=SC2086 # one argument a factor
    scaled ${case#* } >wanted
    read-output data out.gguf "${case%% *}.weight" >got
    same_file got wanted "${case%% *}.weight is multiplied by ${case#* }"
done

packed 'f<' NaN >scales
printf 'tensor t.weight NVFP4 64,2\ntensor t.scale F32 1 scales\n' | model bad.gguf
convert f32 out.gguf bad.gguf
refused 'tensor t.scale: .*not finite' 'a companion that is NaN is refused'

# plant TYPE VALUE: a model of zeros, larger than a chunk, with VALUE in row 700, column 5.
plant() {
    case $1 in F64) bytes=8 template='d<' ;; *) bytes=4 template='f<' ;; esac
    packed "x$(((700 * 1024 + 5) * bytes)) $template x$((1024 * 1024))" "$2" >planted
    echo "tensor t.weight $1 1024,768 planted" | model bad.gguf
}
place='bad.gguf: tensor t.weight: row 700, column 5:'
while read -r from value to message; do
    plant "$from" "$value"
    convert "$to" out.gguf bad.gguf
    if [ -n "$message" ]; then
        refused "$place .*$message" "$from $value to $to is refused, naming tensor and row"
    else
        succeeded "$from $value fits $to"
    fi
done <<END
F32 NaN f16 NaN
F32 NaN f32 NaN
F32 -Inf bf16 infinity
F64 Inf f64 infinity
F32 1e9 f16 range of F16; use BF16
F32 65519 f16
F32 65520 f16 range of F16
F32 3.4e38 bf16 range of BF16; use F32
F64 1e300 f32 range of F32; use F64
F64 1e300 f64
END
craft wide.gguf 'start(1, 0); tensor("t.weight", 30, 0, 32, 2); pad(); put("v*", (0x3f80) x 63, 0x4780)'
convert f16 out.gguf wide.gguf
refused 'tensor t.weight: .*range of F16; use BF16' "BF16 beyond F16's range is refused"
run gguf-info --check bad.gguf
succeeded "an F64 weight beyond F32's range passes --check"

type_table | awk '{ print "tensor", $2 ".weight", $2, "2048,300" }' | model seeded.gguf
for type in f16 bf16; do
    convert "$type" reference.gguf --device cpu:portable --threads 1 seeded.gguf
    convert "$type" out.gguf --device cpu --threads 7 seeded.gguf
    same_file out.gguf reference.gguf "$type bytes depend on neither the instruction set nor the threads"
    if has_gpu; then
        convert "$type" out.gguf --device cuda seeded.gguf
        same_file out.gguf reference.gguf "$type bytes from the GPU equal the CPU's"
    else
        skip "no GPU, to compare its $type bytes with the CPU's"
    fi
done

done_testing
