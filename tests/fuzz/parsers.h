#ifndef FUZZ_PARSERS_H
#define FUZZ_PARSERS_H

#include "ggufkit.h"

/* Whether the input was accepted. */
bool parse(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

#endif
