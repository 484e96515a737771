/* Planning a model's outputs, writing them and reporting on them, as gguf-convert and gguf-repack both do. */
#ifndef WRITING_WRITING_H
#define WRITING_WRITING_H

#include "writing/job.h"

/* Exits unless TEXT names one. */
enum gk_layout parse_layout(const char *text);

/* An output for each recipe. Returns the tool's exit status. Unless that is fine, ERR says why. */
int write_models(const struct gk_model *model, struct gk_recipe *const *recipes, size_t count,
                 const struct writing *writing, struct gk_error *err);

#endif
