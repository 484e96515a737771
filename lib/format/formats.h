/* The table of file formats. */
#ifndef GK_FORMAT_FORMATS_H
#define GK_FORMAT_FORMATS_H

#include "format/format.h"

/* The format of a file with tensors that starts with these bytes, or NULL. */
const struct gk_format *gk_format_of(struct gk_text start, const struct gk_open_options *options);

/* The same for any file that may be named as a model's. */
const struct gk_format *gk_format_of_named(struct gk_text start, const struct gk_open_options *options);

/* The format of a folder. */
const struct gk_format *gk_format_of_folder(void);

/* The format that is written under a name, by the first *LENGTH bytes of PATH. Those lose its extension. */
const struct gk_format *gk_format_to_write(const char *path, size_t *length);

#endif
