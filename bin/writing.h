/* Planning a model's output, writing it and reporting on it, as gguf-convert and gguf-repack both do. */
#ifndef WRITING_H
#define WRITING_H

#include <ggufkit.h>

struct writing {
    const char *verb; /* for the progress bar */
    const char *output;
    bool dry_run, verify;
    unsigned flags; /* of gk_convert */
};

/* Exits unless TEXT names one. */
enum gk_layout parse_layout(const char *text);

/* Returns the tool's exit status. Unless that is fine, ERR says why. */
int write_model(const struct gk_model *model, const struct gk_recipe *recipe, const struct writing *writing,
                struct gk_error *err);

#endif
