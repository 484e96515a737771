/* Small files of text, and folders. */
#ifndef COMMON_FILES_H
#define COMMON_FILES_H

#include <ggufkit.h>
#include <stdio.h>

#include "common/words.h"

/* *OUT has the bytes as they are, to be freed. GK_EFORMAT if they are not text. */
int read_text(const char *path, size_t most_bytes, char **out, struct gk_error *err);

/* The same, but *OUT is NULL if there is no such file. */
int read_text_if_any(const char *path, size_t most_bytes, char **out, struct gk_error *err);

const char *after_byte_order_mark(const char *text);

/* A text that is printed in memory. */
struct draft {
    FILE *out;
    char *text;
    size_t size;
};

FILE *begin_draft(struct draft *draft);
char *end_draft(struct draft *draft); /* returns it, to be freed */
int save_draft(struct draft *draft, const char *path, unsigned flags, struct gk_error *err);

/* Makes the folders that PATH would be in, and adds the new ones to MADE, unless that is NULL. */
int make_folders(const char *path, struct words *made, struct gk_error *err);

/* Of those, which it then forgets. */
void remove_empty_folders(struct words *made);

#endif
