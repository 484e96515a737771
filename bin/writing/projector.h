/* A folder's vision projector, which is a small job of its own after the model's. */
#ifndef WRITING_PROJECTOR_H
#define WRITING_PROJECTOR_H

#include "writing/writing.h"

/* As write_models, and also writes MODEL's projector to PATH. There may be no recipes. Whatever can be
 * refused is refused before anything is written. */
int write_with_projector(const struct gk_model *model, struct gk_recipe *const *recipes, size_t count,
                         const struct writing *writing, const char *path, unsigned recipe_flags,
                         struct gk_error *err);

#endif
