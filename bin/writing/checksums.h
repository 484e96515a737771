/* The outputs' SHA-256, as sha256sum writes them. */
#ifndef WRITING_CHECKSUMS_H
#define WRITING_CHECKSUMS_H

#include <jansson.h>
#include <stdio.h>

/* A new array, with an entry for each line. */
json_t *read_checksums(const char *text);
void print_checksums(FILE *out, json_t *entries);

#endif
