/* gguf-convert --in-place: the same changes to the keys of many files. */
#ifndef WRITING_IN_PLACE_H
#define WRITING_IN_PLACE_H

#include "writing/entry.h"

/* No file is touched unless all of them can be edited. The side files that list them are kept true; ASKED is
 * what they are to say of RECIPE. Returns the tool's exit status. Unless that is fine,
 * ERR says why. */
int edit_in_place(const char *const *paths, size_t count, const struct gk_recipe *recipe,
                  const struct output *asked, bool dry_run, bool is_strict, struct gk_error *err);

#endif
