#!/bin/sh
# Compressed files, archives and pipes, in and out, against the tools that own those formats.
# shellcheck source=tests/tap.sh
. "${srcdir:-.}/tests/tap.sh"

for program in gzip tar unzip xz zip zstd; do
    command -v "$program" >/dev/null || bail_out "$program was not found"
done

tiny-llama 6 | model in.gguf
convert Q8_0 m.gguf in.gguf

unwrap() {
    case $1 in
    *.tar.zst) zstd -dc "$1" | tar -xOf - m.gguf ;;
    *.gz) gzip -dc "$1" ;;
    *.zst) zstd -dc "$1" ;;
    *.tar) tar -xOf "$1" m.gguf ;;
    *.zip) unzip -p "$1" m.gguf ;;
    esac >unwrapped || rm unwrapped
}

mkdir first second
for name in m.gguf.gz m.gguf.zst m.tar m.tar.zst m.zip; do
    rm -f sums
    convert Q8_0 "first/$name" --verify --checksums sums in.gguf
    unwrap "first/$name"
    same_file unwrapped m.gguf "$name holds the model"
    is "$(cat sums)" "$(sha256sum "first/$name")" "$name is hashed as it is stored"
    run env TZ=XXX-9 gguf-convert -q --threads 5 -t Q8_0 -o "second/$name" in.gguf
    same_file "second/$name" "first/$name" "$name does not depend on the clock or the threads"
    convert COPY back.gguf "first/$name"
    same_file back.gguf m.gguf "$name is read back"
    head -c -40000 "first/$name" >short
    convert COPY back.gguf short
    refused '[Tt]runcated|cut short' "$name is refused when cut short"
    with_faults fills-up gguf-convert -q -t Q8_0 -o "second/$name" in.gguf
    refused 'No space' "$name: a full disk is named"
    same_file "second/$name" "first/$name" "$name: and the older file stays"
done

for name in m.gguf.zst m.tar.zst; do
    cp "first/$name" rotten
    printf rot | dd of=rotten bs=1 seek=1500000 conv=notrunc 2>/dev/null
    like "$(zstd -lv "first/$name" 2>&1)" XXH64 "$name has a checksum"
    convert COPY back.gguf rotten
    refused 'cannot be unpacked' "$name is refused when it has rotted"
done

convert Q8_0 modèle.zip in.gguf
is "$(od -An -t u1 -j 7 -N 1 modèle.zip | xargs)" 8 "a zip says that its members' names are UTF-8"
convert COPY back.gguf --member modèle.gguf modèle.zip
same_file back.gguf m.gguf 'and such a name can be picked in any locale'

for name in set.tar set.zip; do
    convert Q8_0 "$name" --split-max-tensors 20 in.gguf
    convert COPY back.gguf "$name"
    same_file back.gguf m.gguf "$name holds a set of shards"
done
is "$(tar -tf set.tar | paste -sd' ')" \
    'set-00001-of-00003.gguf set-00002-of-00003.gguf set-00003-of-00003.gguf' 'under their usual names'
convert Q8_0 m.tar.gz in.gguf
refused 'tar.zst' 'a format that is not written names those that are'

gguf-convert -q -t Q8_0 -o - in.gguf | cat >piped
same_file piped m.gguf 'standard output gets the model'
gzip -1c in.gguf | gguf-convert -q -t Q8_0 -o - - | cat >piped
same_file piped m.gguf 'standard input may be compressed'
{ gguf-convert -q -t Q8_0 -o - in.gguf 2>outcome || echo "status $?" >>outcome; } | head -c 4 >/dev/null
is "$(xargs <outcome)" 'gguf-convert: standard output: cannot write: Broken pipe status 2' 'a closed pipe is trouble'
run gguf-convert --json -t Q8_0 -o - in.gguf
refused 'json|JSON' 'JSON cannot share standard output with a model'

xz -0c m.gguf >disguised.gguf
verify --exact m.gguf disguised.gguf
succeeded 'gguf-verify knows a format by its content'
run gguf-repack -q --layout gguf -o back.gguf disguised.gguf
same_file back.gguf m.gguf 'and so does gguf-repack'
run gguf-verify --temp-dir nowhere disguised.gguf
refused 'nowhere' 'a missing --temp-dir is named'
convert Q8_0 back.gguf --imatrix disguised.gguf in.gguf
refused 'is compressed' 'a compressed imatrix is named as such'
run gguf-info --check --json "$corpus/bad/trailer.gguf.gz"
is "$status $(json '[.check.passed, (.check.error | test("CRC|checksum"))]')" '1 [false,true]' 'a wrong CRC is reported in JSON'

mkdir -p pack/deep spool
cp m.gguf pack/deep/a.gguf && cp in.gguf pack/b.gguf
(cd pack && zip -qr ../two.zip . && tar -cPf ../two.tar --transform 's|^|../escaped/|' deep/a.gguf b.gguf)
for name in two.zip two.tar; do
    convert COPY back.gguf "$name"
    refused 'member' "$name: two models ask for --member"
    convert COPY back.gguf --member a.gguf --temp-dir spool "$name"
    same_file back.gguf m.gguf "$name: --member picks one"
    convert COPY back.gguf --member c.gguf "$name"
    refused 'c.gguf' "$name: a member that is not there is named"
done
is "$(ls -A spool)$(find "$scratch" -name 'escaped')" '' 'nothing is left under a name from an archive'
cp two.tar before.tar
run gguf-convert -t F16 -o two.tar --member a.gguf two.tar
same_file two.tar before.tar 'an archive is not replaced by its own conversion'

for window in 28 31; do
    zstd -q -1 --long=$window <m.gguf >long.zst
    convert COPY back.gguf long.zst
    same_file back.gguf m.gguf "zstd --long=$window is read"
done
head -c 100000 disguised.gguf >short
run gguf-info short
refused 'is cut short' 'an xz file that is cut short is called so'

mkdir inner
for packer in gzip 'xz -0' 'zstd -q'; do
    $packer -c m.gguf >inner/m.gguf.z
    printf '\37\213 damaged' >inner/notes.gz
    tar cf inner.tar inner
    convert COPY back.gguf inner.tar
    same_file back.gguf m.gguf "a member packed by $packer is read, and another is passed by"
done
tar cf nested.tar two.zip
run gguf-info nested.tar
refused 'two.zip, which is compressed or an archive' 'an archive within an archive is named'

zip -q -P secret locked.zip m.gguf
run gguf-info --check locked.zip
refused 'm.gguf is encrypted' 'an encrypted zip is not called damaged'

# zip_of METHOD: as Java writes a member past 4 GiB, with 64-bit sizes after its data and no word of that before.
zip_of() {
    perl -MCompress::Zlib -0777 -e '$method = shift; $_ = <STDIN>; $packed = substr compress($_, 1), 2, -4;
        @sums = (crc32($_), length $packed, length);
        $member = pack("a4 v3 x16 v x2 a*", "PK\3\4", 20, 8, $method, 6, "m.gguf") . $packed . pack "a4 V Q<2", "PK\7\10", @sums;
        $entry = pack "a4 v4 x4 V3 v2 x14 a6 v2 Q<2", "PK\1\2", 45, 45, 8, $method, $sums[0], -1, -1, 6, 20, "m.gguf", 1, 16, @sums[2, 1];
        print $member, $entry, pack "a4 x4 v2 V2 x2", "PK\5\6", 1, 1, length $entry, length $member' "$1" <m.gguf
}
zip_of 8 >java.zip
convert COPY back.gguf java.zip
same_file back.gguf m.gguf "a zip's sizes come from its directory"
zip_of 9 >deflate64.zip
run gguf-info --check deflate64.zip
refused 'Deflate64; unpack it first' 'a method that is not read is named'

for command in gguf-info gguf-verify 'gguf-repack -o limited.gguf' 'gguf-convert -t F16 -o limited.gguf'; do
    run sh -c "ulimit -f 100 && exec $command first/m.tar.zst"
    refused 'exceeds the file size limit' "${command%% *} names a file size limit that stops it unpacking"
    # shellcheck disable=SC2086 # several words
    run $command --member m.gguf first/m.gguf.gz
    refused 'member picks a model from a tar or zip' 'and refuses --member without an archive'
    # shellcheck disable=SC2086 # several words
    run $command --arch flux first/m.tar
    refused 'arch is for safetensors' 'and --arch without safetensors'
done
verify --member a.gguf m.gguf two.tar
succeeded "gguf-verify takes an option that applies to its second model"
verify --member a.gguf two.tar m.gguf
succeeded 'or to its first'
run gguf-info --member b.gguf --member a.gguf two.tar
refused 'given twice' 'two members are refused'

for output in - /dev/stdout; do
    run sh -c "exec gguf-convert -q -t Q8_0 -o $output in.gguf >&-"
    is "$status" 2 "a closed standard output is trouble as $output"
done
run sh -c 'exec gguf-info m.gguf >&-'
refused 'cannot write to standard output' 'and for a report'
run sh -c 'exec gguf-info - <&-'
refused 'standard input: cannot read' 'so is a closed standard input'
# The temporary file would be descriptor 2, and get the note about itself.
run sh -c 'exec gguf-convert -t COPY -o closed.gguf first/m.gguf.gz <&- >&- 2>&-'
same_file closed.gguf m.gguf 'no message lands in a file when descriptors 0 to 2 are closed'

done_testing
