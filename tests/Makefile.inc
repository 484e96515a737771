AM_CPPFLAGS += -I$(srcdir)/tests/support

check_LTLIBRARIES = libtesting.la
libtesting_la_SOURCES = \
	tests/support/objective.c tests/support/objective.h \
	tests/support/rig.c tests/support/rig.h \
	tests/support/synth.c tests/support/synth.h \
	tests/support/synth_moments.c tests/support/synth_moments.h \
	tests/support/tap.c tests/support/tap.h
LDADD = libtesting.la libcore.la

C_TESTS = tests/compare tests/decode tests/encode tests/engine tests/grids tests/multiply
C_TESTS += tests/compensate tests/encoder-hashes tests/transposing tests/views
C_TESTS += tests/engine-host
C_TESTS += tests/calls tests/cores tests/round-trip
tests_multiply_SOURCES = tests/multiply.c tests/support/gpu_product.h
if CUDA
tests_multiply_SOURCES += tests/support/gpu_product.cu
C_TESTS += tests/engine-gpu tests/linear-gpu
endif
tests_engine_gpu_CPPFLAGS = $(AM_CPPFLAGS) $(CUDA_CPPFLAGS)
tests_linear_gpu_CPPFLAGS = $(AM_CPPFLAGS) $(CUDA_CPPFLAGS)

C_TESTS += tests/estimates
tests_estimates_SOURCES = tests/estimates.c lib/eval/algebra.c lib/eval/divergence.c lib/eval/softmax.c \
	lib/eval/statistics.c
if LLAMA
C_TESTS += tests/moments
endif
tests_moments_CPPFLAGS = $(libeval_la_CPPFLAGS)
tests_moments_LDADD = libeval.la $(LDADD) $(LLAMA_LIBS)

check_PROGRAMS = $(C_TESTS) tests/fuzz/replay tests/support/make-model tests/support/old-program
tests_support_old_program_LDADD = libggufkit.la
check_PROGRAMS += tests/support/compare-calibrations
check_PROGRAMS += tests/support/make-vocabulary
tests_fuzz_replay_SOURCES = tests/fuzz/parsers.c tests/fuzz/parsers.h tests/fuzz/replay.c \
	tests/fuzz/texts.c tests/fuzz/texts.h bin/options/release_file.c lib/eval/reader.c
tests_fuzz_replay_LDADD = libtools.la $(LDADD)

if CUDA
check_PROGRAMS += tests/support/fail-cuda
endif
tests_support_fail_cuda_SOURCES = tests/support/fail-cuda.c tests/support/faulty_cuda.c tests/support/faulty_cuda.h
tests_support_fail_cuda_CPPFLAGS = $(AM_CPPFLAGS) $(CUDA_CPPFLAGS)
tests_support_fail_cuda_LDFLAGS = \
	`sed -n 's/^[A-Z]*(\(_*cuda[A-Za-z0-9_]*\),.*/-Wl,--wrap=\1/p' $(srcdir)/tests/support/faulty_cuda.c`

# Built as a user would: on the public header and the library, with a CUDA runtime of its own.
if CUDA
check_PROGRAMS += examples/multiply
endif
examples_multiply_CPPFLAGS = -I$(srcdir)/lib $(CUDA_CPPFLAGS)
examples_multiply_LDADD = libggufkit.la $(CUDA_LIBS)

# The program that libggufkit(3) shows.
check_PROGRAMS += tests/support/manual-example
nodist_tests_support_manual_example_SOURCES = tests/support/manual-example.c
tests_support_manual_example_LDADD = libggufkit.la
CLEANFILES += tests/support/manual-example.c
tests/support/manual-example.c: man/libggufkit.3
	$(AM_V_GEN)$(MKDIR_P) $(@D) && sed -n '/^#include/,/^}/{ s/\\e/\\/g; p; }' $< >$@

# Libtool would not build these under --disable-shared.
check_DATA = tests/support/faults.so tests/support/nth-fault.so tests/support/old-driver.so
CLEANFILES += $(check_DATA)
$(check_DATA): %.so: %.c
	$(AM_V_CC)$(MKDIR_P) $(@D) && $(CC) -D_GNU_SOURCE -std=c11 -O2 $(WARNINGS) -shared -fPIC -o $@ $< -ldl

SHELL_TESTS = \
	tests/adapters-peft.sh \
	tests/adapters.sh \
	tests/calibrate.sh \
	tests/comfyui.sh \
	tests/command-line.sh \
	tests/compensation.sh \
	tests/completion.sh \
	tests/corpus.sh \
	tests/diffusion.sh \
	tests/downloads.sh \
	tests/edited-releases.sh \
	tests/editing.sh \
	tests/engines.sh \
	tests/eval-files.sh \
	tests/eval-gpu.sh \
	tests/every-fault.sh \
	tests/every-fault-folders.sh \
	tests/every-fault-releases.sh \
	tests/examples.sh \
	tests/export.sh \
	tests/families.sh \
	tests/fidelity.sh \
	tests/folder-faults.sh \
	tests/folders-published.sh \
	tests/folders.sh \
	tests/fuzzed.sh \
	tests/gpu-faults.sh \
	tests/holding.sh \
	tests/huge.sh \
	tests/ik-scripts.sh \
	tests/ik-types.sh \
	tests/imatrix.sh \
	tests/info.sh \
	tests/interleaved.sh \
	tests/limits.sh \
	tests/llama-cpp.sh \
	tests/loadable-keys.sh \
	tests/locale.sh \
	tests/manual-examples.sh \
	tests/manual.sh \
	tests/lists.sh \
	tests/many.sh \
	tests/metadata.sh \
	tests/mistakes.sh \
	tests/model-cards.sh \
	tests/old-driver.sh \
	tests/options.sh \
	tests/output.sh \
	tests/passes.sh \
	tests/plans.sh \
	tests/positional.sh \
	tests/presets.sh \
	tests/projector-embeddings.sh \
	tests/projectors.sh \
	tests/provenance.sh \
	tests/publishing-0.1.sh \
	tests/publishing.sh \
	tests/python-families.sh \
	tests/python-files.sh \
	tests/python-operators.sh \
	tests/python-published.sh \
	tests/quantize.sh \
	tests/quantized-folders.sh \
	tests/quantized-libraries.sh \
	tests/raw-tensors.sh \
	tests/refine.sh \
	tests/release-file.sh \
	tests/release-scores.sh \
	tests/released.sh \
	tests/repack.sh \
	tests/require-gpu.sh \
	tests/repeatable.sh \
	tests/replacing.sh \
	tests/resume.sh \
	tests/safetensors.sh \
	tests/score.sh \
	tests/shards.sh \
	tests/side-files.sh \
	tests/split.sh \
	tests/streaming.sh \
	tests/targets.sh \
	tests/tensor-scales.sh \
	tests/text.sh \
	tests/tiles.sh \
	tests/tokenizer-faults.sh \
	tests/tokenizers-published.sh \
	tests/tokenizers-trained.sh \
	tests/tokenizers.sh \
	tests/unused-options.sh \
	tests/values.sh \
	tests/verify-convert.sh \
	tests/verify-damage.sh \
	tests/verify-reports.sh \
	tests/verify-structure.sh \
	tests/verify-values.sh \
	tests/wrappings.sh

TESTS = $(C_TESTS) $(SHELL_TESTS)
AM_TESTS_ENVIRONMENT = builddir='$(abs_builddir)'; export builddir;
LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh

installcheck-local: tests/support/make-model
	srcdir='$(srcdir)' CC='$(CC)' $(SHELL) $(srcdir)/tests/installed '$(bindir)' '$(libdir)' '$(completiondir)'

EXTRA_DIST += $(SHELL_TESTS) tests/installed tests/tap.sh tests/data tests/support/craft tests/support/damage tests/support/faults.c \
	tests/support/compare-plans tests/support/tiny-llama tests/support/llama-skeleton tests/support/read-output \
	tests/support/make-safetensors tests/support/tile-by-manual tests/support/fail-each tests/support/nth-fault.c tests/fuzz/run tests/fuzz/seeds
EXTRA_DIST += tests/support/tiny-models tests/support/load_as_comfyui.py tests/support/eval.sh tests/support/sweep.sh
EXTRA_DIST += tests/support/old-driver.c

EXTRA_DIST += tests/hf/hub.py tests/python/checks.py tests/python/files.py tests/python/loaded_families.py \
	tests/python/loaded_published.py tests/python/operators.py
EXTRA_DIST += tests/hf/adapters.py tests/support/make-adapter
EXTRA_DIST += tests/hf/compare.py tests/hf/llama_vocab.py tests/hf/published.py tests/hf/texts.py tests/hf/trained.py \
	tests/hf/families.py tests/hf/published_models.py tests/hf/llama_model.py tests/hf/tiny_models.py tests/support/make-folder \
	tests/hf/exported.py tests/hf/folders.sh tests/support/tiny-tokenizer tests/hf/quantized.py tests/hf/quantizers.py \
	tests/hf/projectors.py tests/support/make-quantized

include tests/bench/Makefile.inc
