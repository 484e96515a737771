/* The YAML between two lines of --- at the top of a model card. */
#ifndef GK_FORMAT_HF_FRONT_MATTER_H
#define GK_FORMAT_HF_FRONT_MATTER_H

#include "format/hf/folder.h"

/* Every scalar is a string or null, so "no" stays Norwegian and 1.10 a version. *OUT is NULL if there is no
 * such YAML in the file NAME, or, with a warning, if it is broken. */
int gk_read_front_matter(struct gk_folder *folder, const char *name, json_t **out, struct gk_error *err);

#endif
