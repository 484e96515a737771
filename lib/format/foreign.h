/* Naming what users get when they expected a model. */
#ifndef GK_FORMAT_FOREIGN_H
#define GK_FORMAT_FOREIGN_H

#include "ggufkit.h"

/* Fails with what a file that starts with these bytes is. */
int gk_refuse_foreign(const char *path, struct gk_text start, struct gk_error *err);

#endif
