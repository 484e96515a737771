/* A growing run of bytes. Zeroed, it is empty. */
#ifndef GK_BASE_BUFFER_H
#define GK_BASE_BUFFER_H

#include "ggufkit.h"

struct gk_buffer {
    uint8_t *bytes;
    size_t size, capacity;
    bool failed; /* memory ran out at some point, so a run of appends needs only one check */
};

/* Adds SIZE bytes for the caller to fill, or returns NULL. */
void *gk_buffer_extend(struct gk_buffer *buffer, size_t size);
void gk_buffer_append(struct gk_buffer *buffer, const void *bytes, size_t size);
void gk_buffer_free(struct gk_buffer *buffer);

/* For a buffer of char *, which it owns. STRING is taken over, even on failure; NULL means out of memory. */
int gk_keep_string(struct gk_buffer *strings, char *string, struct gk_error *err);

/* NULL past the last one. */
const char *gk_string_at(const struct gk_buffer *strings, size_t index);
void gk_free_strings(struct gk_buffer *strings);

#endif
