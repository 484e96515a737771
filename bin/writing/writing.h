/* Planning a model's outputs, writing them and reporting on them, as gguf-convert and gguf-repack both do. */
#ifndef WRITING_WRITING_H
#define WRITING_WRITING_H

#include "writing/side_files.h"

struct writing {
    const char *verb; /* for the progress bar */
    const char *output;
    bool dry_run, verify;
    bool has_target; /* so that planning needs the device */
    unsigned flags;  /* of gk_convert */
    struct side_files side_files;
};

/* Exits unless TEXT names one. */
enum gk_layout parse_layout(const char *text);

/* A shard that can stay open needs no hidden name, which a kill would leave behind. */
void allow_many_files(void);

/* An output for each recipe. Returns the tool's exit status. Unless that is fine, ERR says why. */
int write_models(const struct gk_model *model, struct gk_recipe *const *recipes, size_t count,
                 const struct writing *writing, struct gk_error *err);

#endif
