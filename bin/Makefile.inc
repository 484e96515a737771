bin_PROGRAMS = gguf-convert gguf-info gguf-verify

noinst_LTLIBRARIES += libtools.la
libtools_la_SOURCES = \
	bin/format.c bin/format.h \
	bin/json.c bin/json.h \
	bin/progress.c bin/progress.h \
	bin/tool.c bin/tool.h \
	bin/verify_json.c bin/verify_report.c bin/verify_report.h bin/verify_tap.c

AM_CPPFLAGS += $(JANSSON_CFLAGS)
TOOL_LIBS = libtools.la libggufkit.la $(JANSSON_LIBS)

gguf_convert_SOURCES = \
	bin/convert_request.c bin/convert_request.h \
	bin/error_report.c bin/error_report.h \
	bin/gguf-convert.c \
	bin/plan_report.c bin/plan_report.h
gguf_convert_LDADD = $(TOOL_LIBS) -lm

gguf_info_SOURCES = bin/gguf-info.c
gguf_info_LDADD = $(TOOL_LIBS)

gguf_verify_SOURCES = bin/gguf-verify.c
gguf_verify_LDADD = $(TOOL_LIBS) -lm
