/* The parsers of the texts that users type. Each says whether the file was accepted. */
#ifndef FUZZ_TEXTS_H
#define FUZZ_TEXTS_H

#include <stdbool.h>

bool parse_release(const char *path);
bool parse_section(const char *text);
bool parse_corpus(const char *path);

#endif
