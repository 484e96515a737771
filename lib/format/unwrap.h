/* Finding the files of a model within whatever a path holds, by its content. */
#ifndef GK_FORMAT_UNWRAP_H
#define GK_FORMAT_UNWRAP_H

#include "format/format.h"

/* Takes INPUT over, even on failure. */
typedef int gk_take_fn(void *context, const struct gk_format *format, struct gk_input input,
                       struct gk_error *err);

typedef int gk_take_folder_fn(void *context, struct gk_folder *folder, struct gk_error *err);

/* Without TAKE_FOLDER, only files are looked for. */
int gk_unwrap(struct gk_store *store, const char *path, const char *location,
              const struct gk_open_options *options, gk_take_fn *take, gk_take_folder_fn *take_folder,
              void *context, struct gk_error *err);

bool gk_is_compressed(struct gk_text start);

#endif
