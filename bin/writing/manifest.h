/* What was made from what, and how, as JSON. */
#ifndef WRITING_MANIFEST_H
#define WRITING_MANIFEST_H

#include <jansson.h>
#include <stdio.h>

/* A new array of its entries. */
json_t *read_manifest(const char *text);

/* OPTIONS are those of this run's command line. */
void print_manifest(FILE *out, json_t *options, json_t *entries);

/* One that is whole already. */
void dump_manifest(FILE *out, const json_t *manifest);

#endif
