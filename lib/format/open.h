/* Opening a model, in whatever format its files turn out to be. */
#ifndef GK_FORMAT_OPEN_H
#define GK_FORMAT_OPEN_H

#include "model/model.h"

/* As gk_model_open_with, for files that will be named PATHS but are now at LOCATIONS. */
int gk_model_open_at(const char *const *paths, const char *const *locations, size_t count,
                     const struct gk_open_options *options, struct gk_model **out, struct gk_error *err);

#endif
