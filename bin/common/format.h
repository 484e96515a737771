/* Numbers, shapes and names as people read them. */
#ifndef COMMON_FORMAT_H
#define COMMON_FORMAT_H

#include <ggufkit.h>
#include <stdio.h>

struct phrase {
    char text[192];
};

struct phrase format_bytes(uint64_t bytes);
struct phrase format_count(uint64_t count);
struct phrase format_shape(const struct gk_tensor *tensor);
struct phrase format_type(const struct gk_tensor *tensor);

/* As its file has it, which may be interleaved; NULL if that is unknown. */
const struct gk_type *file_type_of(const struct gk_tensor *tensor);

/* Of the bits of enum gk_engine that are set; NULL past the last. */
const char *engine_name(unsigned engines, size_t index);

const char *layout_name(enum gk_layout layout);

/* Prints TEXT with anything unprintable escaped, padded to WIDTH. */
void print_text(struct gk_text text, int width);
struct gk_text text_of(const char *string);

void print_tap_description(struct gk_text text);

/* As text that Markdown takes for nothing else, as the target of a link, and as both. */
void print_markdown_text(FILE *out, const char *text);
void print_markdown_target(FILE *out, const char *name);
void print_markdown_link(FILE *out, const char *name);

/* The width for a column of names that has been WIDTH so far, and now has NAME too. */
int widen_column(int width, struct gk_text name);

#endif
