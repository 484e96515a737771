# The library's insides are an archive of their own, so that tests can reach what is not exported.
libggufkit_la_SOURCES =
libggufkit_la_LIBADD = libcore.la
# A release that adds functions raises the first and the last number, so that the soname stays libggufkit.so.0.
libggufkit_la_LDFLAGS = -version-info 1:0:1 -no-undefined -Wl,--version-script=$(srcdir)/lib/ggufkit.map
EXTRA_libggufkit_la_DEPENDENCIES = lib/ggufkit.map
EXTRA_DIST += lib/ggufkit.map

noinst_LTLIBRARIES = libcore.la libportable.la
libcore_la_LIBADD = libportable.la $(PACKAGES_LIBS) -lm -lpthread
libcore_la_SOURCES =

libcore_la_SOURCES += \
	lib/arch/adapters.c \
	lib/arch/adapters.h \
	lib/arch/architectures.c \
	lib/arch/architectures.h \
	lib/arch/companions.c \
	lib/arch/companions.h \
	lib/arch/diffusion.c \
	lib/arch/diffusion.h \
	lib/arch/engines.c \
	lib/arch/engines.h \
	lib/arch/facts.c \
	lib/arch/facts.h \
	lib/arch/kept.c \
	lib/arch/kept.h \
	lib/arch/key_names.c \
	lib/arch/key_names.h \
	lib/arch/keys.c \
	lib/arch/keys.h \
	lib/arch/loadable.c \
	lib/arch/loadable.h \
	lib/arch/roles.c \
	lib/arch/roles.h

libcore_la_SOURCES += \
	lib/backend/backend.h \
	lib/backend/comparison.h \
	lib/backend/engine.h \
	lib/backend/matrix.c \
	lib/backend/product.h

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
	lib/codec/encode/compensation.h \
	lib/codec/encode/encoding.c \
	lib/codec/encode/encoding.h \
	lib/codec/encode/flat_search.h \
	lib/codec/encode/grid.h \
	lib/codec/encode/lanes.h \
	lib/codec/encode/lanes_cpu.h \
	lib/codec/encode/lanes_gpu.h \
	lib/codec/encode/levels.h \
	lib/codec/encode/offset_search.h \
	lib/codec/encode/recode.h \
	lib/codec/encode/row_search.h \
	lib/codec/encode/scale_search.h \
	lib/codec/encode/search.h \
	lib/codec/encode/searches.h \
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
	lib/codec/limits.c \
	lib/codec/limits.h \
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
	lib/codec/type_facts.c \
	lib/codec/type_facts.h \
	lib/codec/types.c \
	lib/codec/types.h \
	lib/codec/unpack.h

libcore_la_SOURCES += \
	lib/convert/clashes.c \
	lib/convert/clashes.h \
	lib/convert/clearance.c \
	lib/convert/clearance.h \
	lib/convert/convert.c \
	lib/convert/convert.h \
	lib/convert/delivery.c \
	lib/convert/delivery.h \
	lib/convert/earlier.c \
	lib/convert/earlier.h \
	lib/convert/edit.c \
	lib/convert/edited_keys.c \
	lib/convert/edited_keys.h \
	lib/convert/export/export.c \
	lib/convert/export/runs.c \
	lib/convert/export/runs.h \
	lib/convert/export/scatter.c \
	lib/convert/export/scatter.h \
	lib/convert/export/stages.c \
	lib/convert/export/stages.h \
	lib/convert/fingerprint.c \
	lib/convert/fingerprint.h \
	lib/convert/hashes.c \
	lib/convert/hashing.c \
	lib/convert/hashing.h \
	lib/convert/head_inputs.c \
	lib/convert/head_inputs.h \
	lib/convert/holding.c \
	lib/convert/holding.h \
	lib/convert/jobs.c \
	lib/convert/jobs.h \
	lib/convert/naming.c \
	lib/convert/naming.h \
	lib/convert/output_tensors.c \
	lib/convert/output_tensors.h \
	lib/convert/planning.c \
	lib/convert/produce.c \
	lib/convert/produce.h \
	lib/convert/refine.c \
	lib/convert/refine.h \
	lib/convert/refiner.c \
	lib/convert/refiner.h \
	lib/convert/remake.c \
	lib/convert/remake.h \
	lib/convert/replace.c \
	lib/convert/replace.h \
	lib/convert/results.c \
	lib/convert/results.h \
	lib/convert/runnable.c \
	lib/convert/runnable.h \
	lib/convert/side_forms.c \
	lib/convert/side_forms.h \
	lib/convert/stamp.c \
	lib/convert/stamp.h \
	lib/convert/streaming.c \
	lib/convert/streaming.h \
	lib/convert/sums.c \
	lib/convert/sums.h \
	lib/convert/survey.c \
	lib/convert/survey.h \
	lib/convert/survey_record.c \
	lib/convert/survey_record.h

libcore_la_SOURCES += \
	lib/cpu/backend.c \
	lib/cpu/comparer.c \
	lib/cpu/comparer.h \
	lib/cpu/factor.c \
	lib/cpu/factor.h \
	lib/cpu/kernels.h \
	lib/cpu/neon.h \
	lib/cpu/tiled_rows.c \
	lib/cpu/tiled_rows.h

# The calls for engines, on the host.
libcore_la_SOURCES += \
	lib/cpu/band.h \
	lib/cpu/engine.c \
	lib/cpu/linear.c \
	lib/cpu/linear.h \
	lib/cpu/team.c \
	lib/cpu/team.h

libcore_la_SOURCES += \
	lib/format/adapter/base.c \
	lib/format/adapter/base.h \
	lib/format/adapter/changes.c \
	lib/format/adapter/changes.h \
	lib/format/adapter/convert.c \
	lib/format/adapter/factors.c \
	lib/format/adapter/factors.h \
	lib/format/adapter/merge.c \
	lib/format/adapter/names.h \
	lib/format/adapter/peft.c \
	lib/format/adapter/peft.h \
	lib/format/adapter/peft_config.c \
	lib/format/adapter/peft_config.h \
	lib/format/alone.c \
	lib/format/alone.h \
	lib/format/foreign.c \
	lib/format/foreign.h \
	lib/format/format.h \
	lib/format/formats.c \
	lib/format/formats.h \
	lib/format/gguf/magic.h \
	lib/format/gguf/parse.c \
	lib/format/gguf/parse.h \
	lib/format/gguf/read.c \
	lib/format/gguf/read.h \
	lib/format/gguf/shards.c \
	lib/format/gguf/shards.h \
	lib/format/gguf/write.c \
	lib/format/gguf/write.h \
	lib/format/hf/archived.c \
	lib/format/hf/archived.h \
	lib/format/hf/bounds.h \
	lib/format/hf/card.c \
	lib/format/hf/card.h \
	lib/format/hf/export/base.c \
	lib/format/hf/export/base.h \
	lib/format/hf/export/check.c \
	lib/format/hf/export/check.h \
	lib/format/hf/export/config.c \
	lib/format/hf/export/config.h \
	lib/format/hf/export/contents.c \
	lib/format/hf/export/contents.h \
	lib/format/hf/export/lay_out.c \
	lib/format/hf/export/lay_out.h \
	lib/format/hf/export/names.c \
	lib/format/hf/export/names.h \
	lib/format/hf/export/recovered.c \
	lib/format/hf/export/recovered.h \
	lib/format/hf/export/recovery.c \
	lib/format/hf/export/recovery.h \
	lib/format/hf/export/rope.c \
	lib/format/hf/export/rope.h \
	lib/format/hf/export/token_model.c \
	lib/format/hf/export/token_model.h \
	lib/format/hf/export/tokenizer.c \
	lib/format/hf/export/tokenizer.h \
	lib/format/hf/export/tokens.c \
	lib/format/hf/export/tokens.h \
	lib/format/hf/export/usage.c \
	lib/format/hf/export/usage.h \
	lib/format/hf/family/check.c \
	lib/format/hf/family/check.h \
	lib/format/hf/family/computed.c \
	lib/format/hf/family/computed.h \
	lib/format/hf/family/draft.c \
	lib/format/hf/family/draft.h \
	lib/format/hf/family/family.h \
	lib/format/hf/family/keys.c \
	lib/format/hf/family/keys.h \
	lib/format/hf/family/match.c \
	lib/format/hf/family/match.h \
	lib/format/hf/family/names.c \
	lib/format/hf/family/names.h \
	lib/format/hf/family/pooling.c \
	lib/format/hf/family/pooling.h \
	lib/format/hf/family/rope.c \
	lib/format/hf/family/rope.h \
	lib/format/hf/family/settings.c \
	lib/format/hf/family/settings.h \
	lib/format/hf/family/steps.c \
	lib/format/hf/family/steps.h \
	lib/format/hf/family/table.c \
	lib/format/hf/family/table.h \
	lib/format/hf/family/tensors.c \
	lib/format/hf/family/tensors.h \
	lib/format/hf/folder.c \
	lib/format/hf/folder.h \
	lib/format/hf/front_matter.c \
	lib/format/hf/front_matter.h \
	lib/format/hf/json.c \
	lib/format/hf/json.h \
	lib/format/hf/model.c \
	lib/format/hf/model.h \
	lib/format/hf/model_id.c \
	lib/format/hf/model_id.h \
	lib/format/hf/projector/projector.c \
	lib/format/hf/projector/projector.h \
	lib/format/hf/projector/tensors.c \
	lib/format/hf/projector/tensors.h \
	lib/format/hf/projector/towers.c \
	lib/format/hf/projector/towers.h \
	lib/format/hf/quantized/exact.c \
	lib/format/hf/quantized/exact.h \
	lib/format/hf/quantized/fold.c \
	lib/format/hf/quantized/fold.h \
	lib/format/hf/quantized/scheme.c \
	lib/format/hf/quantized/scheme.h \
	lib/format/hf/tokenizer.c \
	lib/format/hf/tokenizer.h \
	lib/format/hf/tokenizer_hints.h \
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
	lib/format/hf/vocab/vocabulary.h \
	lib/format/hf/weights.c \
	lib/format/hf/weights.h \
	lib/format/imatrix/correlations.c \
	lib/format/imatrix/correlations.h \
	lib/format/imatrix/damping.c \
	lib/format/imatrix/damping.h \
	lib/format/imatrix/imatrix.c \
	lib/format/imatrix/imatrix.h \
	lib/format/imatrix/keys.h \
	lib/format/imatrix/sum.c \
	lib/format/imatrix/sum.h \
	lib/format/imatrix/table.c \
	lib/format/imatrix/write.c \
	lib/format/imatrix/write.h \
	lib/format/open.c \
	lib/format/open.h \
	lib/format/safetensors/checkpoint.c \
	lib/format/safetensors/checkpoint.h \
	lib/format/safetensors/checkpoint_scales.c \
	lib/format/safetensors/checkpoint_scales.h \
	lib/format/safetensors/checkpoint_tensors.c \
	lib/format/safetensors/checkpoint_tensors.h \
	lib/format/safetensors/safetensors.c \
	lib/format/safetensors/safetensors.h \
	lib/format/shard_names.c \
	lib/format/shard_names.h \
	lib/format/unwrap.c \
	lib/format/unwrap.h

libcore_la_SOURCES += \
	lib/io/archive_reader.c \
	lib/io/archive_writer.c \
	lib/io/archive_writer.h \
	lib/io/aside.c \
	lib/io/aside.h \
	lib/io/feed.c \
	lib/io/feed.h \
	lib/io/gzip_reader.c \
	lib/io/gzip_writer.c \
	lib/io/gzip_writer.h \
	lib/io/input.c \
	lib/io/input.h \
	lib/io/lock.c \
	lib/io/lock.h \
	lib/io/new_folder.c \
	lib/io/new_folder.h \
	lib/io/output.c \
	lib/io/output.h \
	lib/io/publish.c \
	lib/io/publish.h \
	lib/io/pump.c \
	lib/io/pump.h \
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
	lib/model/adapted_view.c \
	lib/model/adapted_view.h \
	lib/model/arrival.c \
	lib/model/arrival.h \
	lib/model/bounds.h \
	lib/model/byteorder.c \
	lib/model/byteorder.h \
	lib/model/download.h \
	lib/model/floats.c \
	lib/model/floats.h \
	lib/model/fp8_view.c \
	lib/model/fp8_view.h \
	lib/model/header.c \
	lib/model/header.h \
	lib/model/interleaved_view.c \
	lib/model/interleaved_view.h \
	lib/model/metadata.c \
	lib/model/metadata.h \
	lib/model/model.c \
	lib/model/model.h \
	lib/model/packed/blocks.c \
	lib/model/packed/blocks.h \
	lib/model/packed/packing.h \
	lib/model/packed/panels.c \
	lib/model/packed/panels.h \
	lib/model/packed/row.c \
	lib/model/packed/row.h \
	lib/model/packed/shuffled.c \
	lib/model/packed/shuffled.h \
	lib/model/packed/view.c \
	lib/model/packed/view.h \
	lib/model/range_view.c \
	lib/model/range_view.h \
	lib/model/row_view.c \
	lib/model/row_view.h \
	lib/model/scaled_view.c \
	lib/model/scaled_view.h \
	lib/model/surplus.c \
	lib/model/tensor.c \
	lib/model/tensor.h \
	lib/model/transpose.c \
	lib/model/transpose.h \
	lib/model/unfilled.c \
	lib/model/value.c \
	lib/model/value.h \
	lib/model/view.c \
	lib/model/view.h \
	lib/model/weight_view.c \
	lib/model/weight_view.h

libcore_la_SOURCES += \
	lib/plan/choose.c \
	lib/plan/companions.c \
	lib/plan/create.c \
	lib/plan/create.h \
	lib/plan/fallbacks.c \
	lib/plan/files.c \
	lib/plan/files.h \
	lib/plan/fold.c \
	lib/plan/importance.c \
	lib/plan/key_edits.c \
	lib/plan/key_edits.h \
	lib/plan/keys.c \
	lib/plan/loadable.c \
	lib/plan/mix.c \
	lib/plan/mix.h \
	lib/plan/mix_rules.c \
	lib/plan/mix_rules.h \
	lib/plan/name_pattern.c \
	lib/plan/name_pattern.h \
	lib/plan/order.c \
	lib/plan/overrides.c \
	lib/plan/overrides.h \
	lib/plan/plan.c \
	lib/plan/plan.h \
	lib/plan/provenance.c \
	lib/plan/provenance.h \
	lib/plan/prune.c \
	lib/plan/requantize.c \
	lib/plan/request.c \
	lib/plan/request.h \
	lib/plan/size/allocate.c \
	lib/plan/size/choices.c \
	lib/plan/size/choices.h \
	lib/plan/size/harm.c \
	lib/plan/size/knapsack.c \
	lib/plan/size/knapsack.h \
	lib/plan/split.c \
	lib/plan/steps.h \
	lib/plan/tensor_scales.c \
	lib/plan/tiles.c \
	lib/plan/unused_options.c \
	lib/plan/unused_options.h \
	lib/plan/unused_rules.c \
	lib/plan/unused_rules.h

libcore_la_SOURCES += \
	lib/recipe/edits.c \
	lib/recipe/overrides.c \
	lib/recipe/preset.c \
	lib/recipe/preset.h \
	lib/recipe/recipe.c \
	lib/recipe/recipe.h \
	lib/recipe/refining.c \
	lib/recipe/rule_index.c \
	lib/recipe/rule_index.h \
	lib/recipe/rule_options.c \
	lib/recipe/rules.c \
	lib/recipe/rules.h \
	lib/recipe/target.c \
	lib/recipe/values.c \
	lib/recipe/values.h

libcore_la_SOURCES += \
	lib/run/check.c \
	lib/run/chunk.c \
	lib/run/chunk.h \
	lib/run/compensations.c \
	lib/run/compensations.h \
	lib/run/device.c \
	lib/run/device.h \
	lib/run/engine.c \
	lib/run/feeding.c \
	lib/run/feeding.h \
	lib/run/pipeline.c \
	lib/run/pipeline.h \
	lib/run/pool.c \
	lib/run/pool.h \
	lib/run/rows.c \
	lib/run/rows.h \
	lib/run/schedule.c \
	lib/run/schedule.h \
	lib/run/timing.c

libcore_la_SOURCES += \
	lib/verify/completeness.c \
	lib/verify/criteria.c \
	lib/verify/criteria.h \
	lib/verify/keys.c \
	lib/verify/loading.c \
	lib/verify/pairs.c \
	lib/verify/report.c \
	lib/verify/report.h \
	lib/verify/steps.h \
	lib/verify/sums.c \
	lib/verify/sums.h \
	lib/verify/tally.c \
	lib/verify/tally.h \
	lib/verify/trial.c \
	lib/verify/trial.h \
	lib/verify/values.c \
	lib/verify/verify.c \
	lib/verify/verify.h \
	lib/verify/written.c

# The CPU's inner loops, once for each instruction set.
ISA_FILES = lib/cpu/compare.c lib/cpu/compensate.c lib/cpu/decode.c lib/cpu/encode.c lib/cpu/findings.c lib/cpu/multiply.c lib/cpu/squares.c
ISA_FILES += lib/cpu/band.c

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

# The compiler assumes NEON everywhere, so only the macro sets these apart from the portable loops.
if AARCH64
noinst_LTLIBRARIES += libneon.la
libcore_la_LIBADD += libneon.la
libneon_la_SOURCES = $(ISA_FILES)
libneon_la_CFLAGS = $(AM_CFLAGS) $(ISA_CFLAGS) $(NEON_CFLAGS) -DGK_ISA=neon -DGK_NEON
endif
