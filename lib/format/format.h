/* What a file format must provide. Each has a folder here, and a row in formats.c. */
#ifndef GK_FORMAT_FORMAT_H
#define GK_FORMAT_FORMAT_H

#include "model/model.h"

struct gk_folder;

/* A model that is being opened. */
struct gk_opening {
    struct gk_model *model;
    const struct gk_open_options *options;
    const char *first_path;
    const char *pre_tokenizer; /* NULL, or the user's for a folder */
    bool with_projector;
    void *state; /* the format's own, zeroed at first */

    /* For a format whose files lead to others. Its add is called for what PATH holds. */
    int (*add_path)(struct gk_opening *opening, const char *path, struct gk_error *err);
};

struct gk_format {
    const char *name, *extension;
    bool has_keys; /* and so it can be written in shards */

    /* By a file's first bytes. The second is for files with no tensors, such as an index, which count only
     * if they are named, and not as members of an archive. */
    bool (*sniff)(struct gk_text start, const struct gk_open_options *options);
    bool (*sniff_named)(struct gk_text start, const struct gk_open_options *options);

    /* One file's header, which may be all that there is of the file so far. On failure it still needs
     * freeing. */
    int (*read_header)(const struct gk_input *input, const struct gk_open_options *options,
                       struct gk_header *header, struct gk_error *err);

    /* Opening a model: add is called for each file, and takes INPUT over even on failure. Then complete
     * finds the rest, and leaves the model indexed. Last, release frees what the state holds; it may be NULL.
     */
    size_t state_bytes;
    int (*add)(struct gk_opening *opening, struct gk_input input, struct gk_error *err);
    int (*complete)(struct gk_opening *opening, struct gk_error *err);
    void (*release)(void *state);

    /* A format whose model is a whole folder has only this. It leaves the model indexed. */
    int (*open_folder)(struct gk_opening *opening, struct gk_folder *folder, struct gk_error *err);

    /* Appends the header of a file that has these tensors in this order, or refuses what the format cannot
     * hold. The tensors have their sizes, and get their offsets. */
    int (*write_header)(struct gk_buffer *out, const char *path, const struct gk_metadata *metadata,
                        struct gk_planned_tensor *tensors, size_t count, uint64_t *file_bytes,
                        struct gk_error *err);
};

#endif
