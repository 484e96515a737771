AM_CPPFLAGS += -I$(srcdir)/tests/support

check_LTLIBRARIES = libtesting.la
libtesting_la_SOURCES = \
	tests/support/rig.c tests/support/rig.h \
	tests/support/synth.c tests/support/synth.h \
	tests/support/tap.c tests/support/tap.h
LDADD = libtesting.la libcore.la

C_TESTS = tests/decode
check_PROGRAMS = $(C_TESTS) tests/support/make-model

TESTS = $(C_TESTS)
LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh

EXTRA_DIST += tests/data tests/support/llama-skeleton

include tests/bench/Makefile.inc
