/* What a folder is to hold. Zeroed, it is empty. */
#ifndef GK_FORMAT_HF_EXPORT_CONTENTS_H
#define GK_FORMAT_HF_EXPORT_CONTENTS_H

#include "model/model.h"

struct gk_small_file {
    char *name, *bytes;
    size_t size;
};

/* A tensor to read, and where its weights go. VIEW is what opening the folder would give for it, so tracing
 * one of its weights ends in a tensor of the folder, whose offset is its number. */
struct gk_transfer {
    const struct gk_model *model;
    const struct gk_tensor *source, *factors; /* the second may be NULL */
    struct gk_tensor view;
    bool is_copied; /* whatever its values */
};

struct gk_contents {
    const char *class_name;
    struct gk_buffer files;     /* struct gk_small_file */
    struct gk_buffer tensors;   /* struct gk_tensor */
    struct gk_buffer transfers; /* struct gk_transfer */
    struct gk_buffer warnings;  /* char * */

    struct gk_model *views; /* owns those, and the names */
    struct gk_model *base;  /* NULL, or the weights of the base folder */
};

/* These return NULL past the last one. */
struct gk_small_file *gk_contents_file(const struct gk_contents *contents, size_t index);
struct gk_tensor *gk_contents_tensor(const struct gk_contents *contents, size_t index);
struct gk_transfer *gk_contents_transfer(const struct gk_contents *contents, size_t index);

struct gk_small_file *gk_contents_find_file(const struct gk_contents *contents, const char *name);

/* Each takes its data over, for which NULL means out of memory, and replaces any file of that name. */
int gk_contents_add_file(struct gk_contents *contents, const char *name, char *bytes, size_t size,
                         struct gk_error *err);

struct json_t;
int gk_contents_add_json(struct gk_contents *contents, const char *name, struct json_t *value,
                         struct gk_error *err);

void gk_contents_free(struct gk_contents *contents);

#endif
