bin_PROGRAMS = gguf-convert gguf-info gguf-repack gguf-verify

noinst_LTLIBRARIES += libtools.la
libtools_la_SOURCES = \
	bin/card.c \
	bin/checksums.c \
	bin/error_report.c bin/error_report.h \
	bin/format.c bin/format.h \
	bin/imatrix_report.c bin/imatrix_report.h \
	bin/json.c bin/json.h \
	bin/manifest.c \
	bin/paths.c bin/paths.h \
	bin/plan_report.c bin/plan_report.h \
	bin/progress.c bin/progress.h \
	bin/saved_recipe.c bin/saved_recipe.h \
	bin/side_files.c bin/side_files.h \
	bin/tally.c bin/tally.h \
	bin/tool.c bin/tool.h \
	bin/verify_json.c bin/verify_report.c bin/verify_report.h bin/verify_tap.c \
	bin/writing.c bin/writing.h

AM_CPPFLAGS += $(JANSSON_CFLAGS)
TOOL_LIBS = libtools.la libggufkit.la $(JANSSON_LIBS) -lm

gguf_convert_SOURCES = bin/convert_request.c bin/convert_request.h bin/gguf-convert.c
gguf_convert_LDADD = $(TOOL_LIBS)

gguf_info_SOURCES = bin/gguf-info.c bin/info_json.c bin/info_report.c bin/info_report.h
gguf_info_LDADD = $(TOOL_LIBS)

gguf_repack_SOURCES = bin/gguf-repack.c bin/repack_bench.c bin/repack_bench.h
gguf_repack_LDADD = $(TOOL_LIBS)

gguf_verify_SOURCES = bin/gguf-verify.c
gguf_verify_LDADD = $(TOOL_LIBS)
