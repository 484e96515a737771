bin_PROGRAMS = gguf-convert gguf-info gguf-repack gguf-verify

noinst_LTLIBRARIES += libtools.la
libtools_la_SOURCES = \
	bin/common/files.c bin/common/files.h \
	bin/common/format.c bin/common/format.h \
	bin/common/json.c bin/common/json.h \
	bin/report/key_report.c bin/report/key_report.h \
	bin/common/model_list.c bin/common/model_list.h \
	bin/common/paths.c bin/common/paths.h \
	bin/common/progress.c bin/common/progress.h \
	bin/common/tool.c bin/common/tool.h \
	bin/common/words.c bin/common/words.h \
	bin/report/error_report.c bin/report/error_report.h \
	bin/report/imatrix_report.c bin/report/imatrix_report.h \
	bin/report/outputs_table.c bin/report/outputs_table.h \
	bin/report/plan_report.c bin/report/plan_report.h \
	bin/report/tally.c bin/report/tally.h \
	bin/report/verify_json.c \
	bin/report/verify_report.c bin/report/verify_report.h \
	bin/report/verify_tap.c \
	bin/writing/calibrating.c bin/writing/calibrating.h \
	bin/writing/card.c bin/writing/card.h \
	bin/writing/checksums.c bin/writing/checksums.h \
	bin/writing/child.c bin/writing/child.h \
	bin/writing/each.c bin/writing/each.h \
	bin/writing/earlier_entries.c bin/writing/earlier_entries.h \
	bin/writing/entry.c bin/writing/entry.h \
	bin/writing/exporting.c bin/writing/exporting.h \
	bin/writing/finishing.c bin/writing/finishing.h \
	bin/writing/manifest.c bin/writing/manifest.h \
	bin/writing/packing.c bin/writing/packing.h \
	bin/writing/passes.c bin/writing/passes.h \
	bin/writing/plot.c bin/writing/plot.h \
	bin/writing/ranking.c bin/writing/ranking.h \
	bin/writing/records.c bin/writing/records.h \
	bin/writing/saved_recipe.c bin/writing/saved_recipe.h \
	bin/writing/scorer.c bin/writing/scorer.h \
	bin/writing/section.c bin/writing/section.h \
	bin/writing/side_files.c bin/writing/side_files.h \
	bin/writing/writing.c bin/writing/writing.h \
	bin/writing/job.h

AM_CPPFLAGS += -I$(srcdir)/bin $(JANSSON_CFLAGS)
TOOL_LIBS = libtools.la libggufkit.la $(JANSSON_LIBS) -lm

gguf_convert_SOURCES = bin/gguf-convert.c bin/options/convert_help.c bin/options/convert_help.h \
	bin/options/convert_request.c bin/options/convert_request.h \
	bin/writing/projector.c bin/writing/projector.h \
	bin/options/release_file.c bin/options/release_file.h
gguf_convert_SOURCES += bin/writing/in_place.c bin/writing/in_place.h \
	bin/writing/listings.c bin/writing/listings.h \
	bin/writing/upkeep.c bin/writing/upkeep.h
gguf_convert_SOURCES += bin/options/adapters.c bin/options/adapters.h
gguf_convert_LDADD = $(TOOL_LIBS)

gguf_info_SOURCES = bin/gguf-info.c bin/report/info_json.c bin/report/info_report.c bin/report/info_report.h
gguf_info_LDADD = $(TOOL_LIBS)

gguf_repack_SOURCES = bin/gguf-repack.c bin/repack_bench.c bin/repack_bench.h
gguf_repack_LDADD = $(TOOL_LIBS)

gguf_verify_SOURCES = bin/gguf-verify.c bin/report/verify_table.c
gguf_verify_LDADD = $(TOOL_LIBS)
