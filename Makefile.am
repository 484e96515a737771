ACLOCAL_AMFLAGS = -I build-aux

WARNINGS = -Wall -Wextra -Wconversion -Wshadow
if WERROR
WARNINGS += -Werror
NVCC_WARNINGS = -Werror all-warnings
endif

# No contraction into fused multiply-adds, here or in nvcc: both back ends must round alike.
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/lib $(PACKAGES_CFLAGS)
AM_CFLAGS = -std=c11 -pthread -ffp-contract=off -fno-math-errno -fvisibility=hidden $(WARNINGS)

lib_LTLIBRARIES = libggufkit.la
include_HEADERS = lib/ggufkit.h
pkginclude_HEADERS = \
	lib/ggufkit/adapter.h \
	lib/ggufkit/base.h \
	lib/ggufkit/convert.h \
	lib/ggufkit/device.h \
	lib/ggufkit/edit.h \
	lib/ggufkit/engine.h \
	lib/ggufkit/export.h \
	lib/ggufkit/model.h \
	lib/ggufkit/verify.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = ggufkit.pc
dist_man_MANS = \
	man/gguf-adapters.7 \
	man/gguf-calibration.5 \
	man/gguf-convert.1 \
	man/gguf-diffusion.7 \
	man/gguf-editing.7 \
	man/gguf-export.7 \
	man/gguf-hugging-face.7 \
	man/gguf-info.1 \
	man/gguf-migrating.7 \
	man/gguf-outputs.7 \
	man/gguf-presets.7 \
	man/gguf-projectors.7 \
	man/gguf-publishing.7 \
	man/gguf-quantized-folders.7 \
	man/gguf-release.5 \
	man/gguf-repack.1 \
	man/gguf-rounding.7 \
	man/gguf-shards.7 \
	man/gguf-streaming.7 \
	man/gguf-tile.5 \
	man/gguf-types.7 \
	man/gguf-verify.1 \
	man/ggufkit-python.7 \
	man/libggufkit-convert.3 \
	man/libggufkit-edit.3 \
	man/libggufkit-engine.3 \
	man/libggufkit-export.3 \
	man/libggufkit-model.3 \
	man/libggufkit-verify.3 \
	man/libggufkit.3
nobase_dist_doc_DATA = examples/lineup.txt examples/multiply.c examples/multiply.py
EXTRA_DIST = LICENSE NEWS README.md bootstrap docs scripts .ci/run .clang-format .clang-tidy ruff.toml

# Bash looks for a file of the command's name, and one serves them all.
completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = completion/gguf-convert
COMPLETION_LINKS = gguf-info gguf-repack gguf-verify

install-data-hook:
	for name in $(COMPLETION_LINKS); do ln -sf gguf-convert "$(DESTDIR)$(completiondir)/$$name" || exit; done

uninstall-hook:
	for name in $(COMPLETION_LINKS); do rm -f "$(DESTDIR)$(completiondir)/$$name"; done

include lib/Makefile.inc
include python/Makefile.inc
include cuda/Makefile.inc
include bin/Makefile.inc
include lib/eval/Makefile.inc
include tests/Makefile.inc
