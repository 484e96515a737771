# The tools on libllama. They take the library's insides from its archive, and libggufkit has none of this.
if LLAMA
bin_PROGRAMS += gguf-calibrate gguf-score
noinst_LTLIBRARIES += libeval.la
dist_man_MANS += man/gguf-calibrate.1 man/gguf-score.1
COMPLETION_LINKS += gguf-calibrate gguf-score
endif
EXTRA_DIST += man/gguf-calibrate.1 man/gguf-score.1

libeval_la_CPPFLAGS = $(AM_CPPFLAGS) $(LLAMA_CFLAGS)
libeval_la_SOURCES = \
	lib/eval/algebra.c \
	lib/eval/algebra.h \
	lib/eval/blend.c \
	lib/eval/blend.h \
	lib/eval/calibrate.c \
	lib/eval/child.c \
	lib/eval/child.h \
	lib/eval/collector.c \
	lib/eval/collector.h \
	lib/eval/compute.c \
	lib/eval/compute.h \
	lib/eval/corpus.c \
	lib/eval/corpus.h \
	lib/eval/destination.c \
	lib/eval/destination.h \
	lib/eval/divergence.c \
	lib/eval/divergence.h \
	lib/eval/eval.h \
	lib/eval/merge.c \
	lib/eval/moments.c \
	lib/eval/moments.h \
	lib/eval/parallel.c \
	lib/eval/parallel.h \
	lib/eval/reader.c \
	lib/eval/reader.h \
	lib/eval/refine/product.c \
	lib/eval/refine/product.h \
	lib/eval/refine/refine.c \
	lib/eval/refine/regression.c \
	lib/eval/refine/regression.h \
	lib/eval/refine/rounder.c \
	lib/eval/refine/rounder.h \
	lib/eval/refine/streams.c \
	lib/eval/refine/streams.h \
	lib/eval/refine/watcher.c \
	lib/eval/refine/watcher.h \
	lib/eval/runtime.c \
	lib/eval/runtime.h \
	lib/eval/score.c \
	lib/eval/softmax.c \
	lib/eval/softmax.h \
	lib/eval/statistics.c \
	lib/eval/statistics.h \
	lib/eval/summary.c \
	lib/eval/summary.h \
	lib/eval/tokenize.c \
	lib/eval/tokenize.h \
	lib/eval/windows.c \
	lib/eval/windows.h

EVAL_LIBS = libtools.la libeval.la libcore.la $(LLAMA_LIBS)
EVAL_OPTIONS = bin/options/eval_options.c bin/options/eval_options.h

gguf_calibrate_SOURCES = bin/gguf-calibrate.c bin/options/adapters.c $(EVAL_OPTIONS)
gguf_calibrate_LDADD = $(EVAL_LIBS)

gguf_score_SOURCES = bin/gguf-score.c bin/report/score_report.c bin/report/score_report.h $(EVAL_OPTIONS)
gguf_score_LDADD = $(EVAL_LIBS)
