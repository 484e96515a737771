/* Whether a file has the form in which gguf-convert writes one kind of side file, with nothing added. */
#ifndef GK_CONVERT_SIDE_FORMS_H
#define GK_CONVERT_SIDE_FORMS_H

#include "base/buffer.h"

struct gk_side_form {
    bool matches;
    size_t lines;
    struct gk_buffer listed; /* char *: the paths of the files in a list of checksums, to be freed */
};

int gk_read_side_form(const char *path, enum gk_side_file kind, struct gk_side_form *out,
                      struct gk_error *err);

/* Whether PATH has the extension of a model, or of an archive of one. */
bool gk_is_named_as_model(const char *path);

#endif
