bin_PROGRAMS = gguf-convert gguf-info gguf-repack gguf-verify

noinst_LTLIBRARIES += libtools.la
libtools_la_SOURCES = \
	bin/writing/card.c \
	bin/writing/checksums.c \
	bin/report/error_report.c bin/report/error_report.h \
	bin/common/format.c bin/common/format.h \
	bin/report/imatrix_report.c bin/report/imatrix_report.h \
	bin/common/json.c bin/common/json.h \
	bin/report/key_report.c bin/report/key_report.h \
	bin/common/model_list.c bin/common/model_list.h \
	bin/writing/manifest.c bin/writing/printers.h \
	bin/common/paths.c bin/common/paths.h \
	bin/report/plan_report.c bin/report/plan_report.h \
	bin/common/progress.c bin/common/progress.h \
	bin/writing/saved_recipe.c bin/writing/saved_recipe.h \
	bin/writing/side_files.c bin/writing/side_files.h \
	bin/report/tally.c bin/report/tally.h \
	bin/common/tool.c bin/common/tool.h \
	bin/report/verify_json.c bin/report/verify_report.c bin/report/verify_report.h bin/report/verify_tap.c \
	bin/writing/writing.c bin/writing/writing.h

AM_CPPFLAGS += -I$(srcdir)/bin $(JANSSON_CFLAGS)
TOOL_LIBS = libtools.la libggufkit.la $(JANSSON_LIBS) -lm

gguf_convert_SOURCES = bin/gguf-convert.c bin/options/convert_help.c bin/options/convert_help.h \
	bin/options/convert_request.c bin/options/convert_request.h
gguf_convert_SOURCES += bin/writing/in_place.c bin/writing/in_place.h
gguf_convert_SOURCES += bin/options/adapters.c bin/options/adapters.h
gguf_convert_LDADD = $(TOOL_LIBS)

gguf_info_SOURCES = bin/gguf-info.c bin/report/info_json.c bin/report/info_report.c bin/report/info_report.h
gguf_info_LDADD = $(TOOL_LIBS)

gguf_repack_SOURCES = bin/gguf-repack.c bin/repack_bench.c bin/repack_bench.h
gguf_repack_LDADD = $(TOOL_LIBS)

gguf_verify_SOURCES = bin/gguf-verify.c bin/report/verify_table.c
gguf_verify_LDADD = $(TOOL_LIBS)
