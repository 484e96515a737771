/* Writing a model as a Hugging Face folder, and reporting on it. */
#ifndef WRITING_EXPORTING_H
#define WRITING_EXPORTING_H

#include "writing/writing.h"

/* Whether OUTPUT, which may be NULL, asks for a folder: it ends in a slash. */
bool names_folder(const char *output);

/* Returns the tool's exit status. Unless that is fine, ERR says why. */
int export_model(const struct gk_model *model, const struct gk_export_options *options,
                 const struct writing *writing, bool is_strict, struct gk_error *err);

#endif
