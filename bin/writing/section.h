/* The marked part of a model card, which is all that gguf-convert writes of it. */
#ifndef WRITING_SECTION_H
#define WRITING_SECTION_H

#include <ggufkit.h>
#include <stdio.h>

struct section {
    const char *start, *end; /* of the lines between the marks; NULL if there are no marks */
};

/* Refuses marks that are not one pair. */
int find_section(const char *path, const char *text, struct section *out, struct gk_error *err);

/* TEXT with LINES in its SECTION, or in a new one at its end. They get the line ends that TEXT has. */
void print_with_section(FILE *out, const char *text, struct section section, const char *lines);

#endif
