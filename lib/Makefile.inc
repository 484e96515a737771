# The library's insides are an archive of their own, so that tests can reach what is not exported.
libggufkit_la_SOURCES =
libggufkit_la_LIBADD = libcore.la
libggufkit_la_LDFLAGS = -version-info 0:0:0 -no-undefined -export-symbols-regex '^gk_'

noinst_LTLIBRARIES = libcore.la libportable.la
libcore_la_LIBADD = libportable.la $(PACKAGES_LIBS) -lm -lpthread
libcore_la_SOURCES = lib/backend.h lib/comparison.h lib/engine.h lib/product.h

libcore_la_SOURCES += \
	lib/base/buffer.c \
	lib/base/buffer.h \
	lib/base/cancel.c \
	lib/base/cancel.h \
	lib/base/checksum.c \
	lib/base/checksum.h \
	lib/base/cores.c \
	lib/base/cores.h \
	lib/base/digest.c \
	lib/base/digest.h \
	lib/base/error.c \
	lib/base/error.h \
	lib/base/flags.h \
	lib/base/number.c \
	lib/base/number.h \
	lib/base/path.c \
	lib/base/path.h \
	lib/base/text.c \
	lib/base/text.h \
	lib/base/text_file.c \
	lib/base/text_file.h \
	lib/base/util.h \
	lib/base/version.c

libcore_la_SOURCES += \
	lib/codec/activations.h \
	lib/codec/block.h \
	lib/codec/codes.h \
	lib/codec/encode/block.h \
	lib/codec/encode/codebook.h \
	lib/codec/encode/encoding.c \
	lib/codec/encode/encoding.h \
	lib/codec/encode/flat_search.h \
	lib/codec/encode/grid.h \
	lib/codec/encode/lanes.h \
	lib/codec/encode/lanes_cpu.h \
	lib/codec/encode/lanes_gpu.h \
	lib/codec/encode/levels.h \
	lib/codec/encode/offset_search.h \
	lib/codec/encode/row_search.h \
	lib/codec/encode/scale_search.h \
	lib/codec/encode/search.h \
	lib/codec/encode/tables.h \
	lib/codec/encode/trellis_book.c \
	lib/codec/encode/trellis_book.h \
	lib/codec/encode/trellis_search.h \
	lib/codec/encode/version.h \
	lib/codec/fit.h \
	lib/codec/floats.h \
	lib/codec/fp4.h \
	lib/codec/ik_tables.h \
	lib/codec/interleaved.c \
	lib/codec/interleaved.h \
	lib/codec/iq4.h \
	lib/codec/kquants.h \
	lib/codec/lattice.h \
	lib/codec/legacy.h \
	lib/codec/pack.h \
	lib/codec/portable.h \
	lib/codec/repack.c \
	lib/codec/repack.h \
	lib/codec/tables/iq1_grid.h \
	lib/codec/tables/iq2_grids.h \
	lib/codec/tables/iq3_grids.h \
	lib/codec/tables/values.h \
	lib/codec/ternary.h \
	lib/codec/tile.h \
	lib/codec/tile_rounding.h \
	lib/codec/trellis.h \
	lib/codec/types.c \
	lib/codec/types.h \
	lib/codec/unpack.h

libcore_la_SOURCES += \
	lib/convert/clearance.c \
	lib/convert/clearance.h \
	lib/convert/earlier.c \
	lib/convert/earlier.h \
	lib/convert/fingerprint.c \
	lib/convert/fingerprint.h \
	lib/convert/naming.c \
	lib/convert/naming.h \
	lib/convert/remake.c \
	lib/convert/remake.h \
	lib/convert/replace.c \
	lib/convert/replace.h \
	lib/convert/side_forms.c \
	lib/convert/side_forms.h \
	lib/convert/stamp.c \
	lib/convert/stamp.h

libcore_la_SOURCES += \
	lib/cpu/backend.c \
	lib/cpu/comparer.c \
	lib/cpu/comparer.h \
	lib/cpu/kernels.h \
	lib/cpu/tiled_rows.c \
	lib/cpu/tiled_rows.h

libcore_la_SOURCES += \
	lib/format/hf/bounds.h \
	lib/format/hf/card.c \
	lib/format/hf/card.h \
	lib/format/hf/folder.c \
	lib/format/hf/folder.h \
	lib/format/hf/front_matter.c \
	lib/format/hf/front_matter.h \
	lib/format/hf/json.c \
	lib/format/hf/json.h \
	lib/format/hf/model_id.c \
	lib/format/hf/model_id.h \
	lib/format/hf/tokenizer.c \
	lib/format/hf/tokenizer.h \
	lib/format/hf/vocab/added.c \
	lib/format/hf/vocab/added.h \
	lib/format/hf/vocab/base64.h \
	lib/format/hf/vocab/classes.c \
	lib/format/hf/vocab/classes.h \
	lib/format/hf/vocab/keys.c \
	lib/format/hf/vocab/keys.h \
	lib/format/hf/vocab/lists.c \
	lib/format/hf/vocab/pipeline.c \
	lib/format/hf/vocab/pipeline.h \
	lib/format/hf/vocab/roles.c \
	lib/format/hf/vocab/roles.h \
	lib/format/hf/vocab/sentencepiece.c \
	lib/format/hf/vocab/sources.h \
	lib/format/hf/vocab/splits.c \
	lib/format/hf/vocab/splits.h \
	lib/format/hf/vocab/templates.c \
	lib/format/hf/vocab/templates.h \
	lib/format/hf/vocab/tiktoken.c \
	lib/format/hf/vocab/tokenizer_json.c \
	lib/format/hf/vocab/vocabulary.c \
	lib/format/hf/vocab/vocabulary.h

libcore_la_SOURCES += \
	lib/io/archive_reader.c \
	lib/io/archive_writer.c \
	lib/io/archive_writer.h \
	lib/io/claim.c \
	lib/io/claim.h \
	lib/io/gzip_reader.c \
	lib/io/gzip_writer.c \
	lib/io/gzip_writer.h \
	lib/io/input.c \
	lib/io/input.h \
	lib/io/output.c \
	lib/io/output.h \
	lib/io/publish.c \
	lib/io/publish.h \
	lib/io/scanner.c \
	lib/io/scanner.h \
	lib/io/sink.c \
	lib/io/sink.h \
	lib/io/space.c \
	lib/io/space.h \
	lib/io/spool.c \
	lib/io/spool.h \
	lib/io/store.c \
	lib/io/store.h \
	lib/io/stream.c \
	lib/io/stream.h \
	lib/io/tail.c \
	lib/io/tail.h \
	lib/io/turns.c \
	lib/io/turns.h \
	lib/io/utf8_names.h \
	lib/io/wrapping.c \
	lib/io/wrapping.h \
	lib/io/zstd_reader.c \
	lib/io/zstd_writer.c \
	lib/io/zstd_writer.h

libcore_la_SOURCES += \
	lib/model/alone.c \
	lib/model/alone.h \
	lib/model/bounds.h \
	lib/model/byteorder.c \
	lib/model/byteorder.h \
	lib/model/checkpoint.c \
	lib/model/checkpoint.h \
	lib/model/checkpoint_tensors.c \
	lib/model/download.h \
	lib/model/foreign.c \
	lib/model/header.c \
	lib/model/header.h \
	lib/model/header_parse.c \
	lib/model/header_write.c \
	lib/model/imatrix.c \
	lib/model/imatrix.h \
	lib/model/imatrix_table.c \
	lib/model/metadata.c \
	lib/model/metadata.h \
	lib/model/model.c \
	lib/model/model.h \
	lib/model/restore.c \
	lib/model/restore.h \
	lib/model/safetensors.c \
	lib/model/safetensors.h \
	lib/model/shard_names.c \
	lib/model/shard_names.h \
	lib/model/shards.c \
	lib/model/surplus.c \
	lib/model/tensor_read.c \
	lib/model/unfilled.c \
	lib/model/unwrap.c \
	lib/model/unwrap.h \
	lib/model/value.c \
	lib/model/value.h

libcore_la_SOURCES += \
	lib/plan/allocate.c \
	lib/plan/choices.c \
	lib/plan/choices.h \
	lib/plan/choose.c \
	lib/plan/clashes.c \
	lib/plan/companions.c \
	lib/plan/companions.h \
	lib/plan/edits.c \
	lib/plan/engines.c \
	lib/plan/facts.c \
	lib/plan/facts.h \
	lib/plan/fallbacks.c \
	lib/plan/files.c \
	lib/plan/harm.c \
	lib/plan/importance.c \
	lib/plan/kept.c \
	lib/plan/keys.c \
	lib/plan/knapsack.c \
	lib/plan/knapsack.h \
	lib/plan/layouts.c \
	lib/plan/loadable.c \
	lib/plan/loadable.h \
	lib/plan/mix.c \
	lib/plan/mix.h \
	lib/plan/mix_rules.c \
	lib/plan/names.c \
	lib/plan/order.c \
	lib/plan/overrides.c \
	lib/plan/plan.c \
	lib/plan/plan.h \
	lib/plan/preset.c \
	lib/plan/preset.h \
	lib/plan/provenance.c \
	lib/plan/provenance.h \
	lib/plan/prune.c \
	lib/plan/recipe.c \
	lib/plan/recipe.h \
	lib/plan/requantize.c \
	lib/plan/rule_index.c \
	lib/plan/rule_index.h \
	lib/plan/rules.c \
	lib/plan/rules.h \
	lib/plan/split.c \
	lib/plan/target.c \
	lib/plan/unused_options.c \
	lib/plan/unused_options.h \
	lib/plan/unused_rules.c \
	lib/plan/unused_rules.h

libcore_la_SOURCES += \
	lib/run/check.c \
	lib/run/chunk.c \
	lib/run/chunk.h \
	lib/run/convert.c \
	lib/run/convert.h \
	lib/run/delivery.c \
	lib/run/delivery.h \
	lib/run/device.c \
	lib/run/device.h \
	lib/run/engine.c \
	lib/run/hashing.c \
	lib/run/hashing.h \
	lib/run/head_inputs.c \
	lib/run/pipeline.c \
	lib/run/pipeline.h \
	lib/run/planning.c \
	lib/run/pool.c \
	lib/run/pool.h \
	lib/run/produce.c \
	lib/run/produce.h \
	lib/run/rows.c \
	lib/run/rows.h \
	lib/run/sums.c \
	lib/run/sums.h \
	lib/run/survey.c \
	lib/run/survey.h \
	lib/run/targets.c \
	lib/run/targets.h \
	lib/run/timing.c

libcore_la_SOURCES += \
	lib/verify/criteria.c \
	lib/verify/criteria.h \
	lib/verify/keys.c \
	lib/verify/limits.c \
	lib/verify/limits.h \
	lib/verify/loading.c \
	lib/verify/pairs.c \
	lib/verify/report.c \
	lib/verify/report.h \
	lib/verify/sums.c \
	lib/verify/sums.h \
	lib/verify/tally.c \
	lib/verify/tally.h \
	lib/verify/values.c \
	lib/verify/verify.c \
	lib/verify/verify.h \
	lib/verify/written.c

# The CPU's inner loops, once for each instruction set.
ISA_FILES = lib/cpu/compare.c lib/cpu/decode.c lib/cpu/encode.c lib/cpu/findings.c lib/cpu/multiply.c

libportable_la_SOURCES = $(ISA_FILES)
libportable_la_CFLAGS = $(AM_CFLAGS) $(ISA_CFLAGS) -DGK_ISA=portable

if X86_64
noinst_LTLIBRARIES += libavx2.la libavx512.la
libcore_la_LIBADD += libavx2.la libavx512.la
libavx2_la_SOURCES = $(ISA_FILES)
libavx2_la_CFLAGS = $(AM_CFLAGS) $(ISA_CFLAGS) -DGK_ISA=avx2 -mavx2 -mfma -mf16c
libavx512_la_SOURCES = $(ISA_FILES)
libavx512_la_CFLAGS = $(AM_CFLAGS) $(ISA_CFLAGS) -DGK_ISA=avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mf16c
endif
