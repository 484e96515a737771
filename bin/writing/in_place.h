/* gguf-convert --in-place: the same changes to the keys of many files. */
#ifndef WRITING_IN_PLACE_H
#define WRITING_IN_PLACE_H

#include <ggufkit.h>

/* No file is touched unless all of them can be edited. Returns the tool's exit status. Unless that is fine,
 * ERR says why. */
int edit_in_place(const char *const *paths, size_t count, const struct gk_recipe *recipe, bool dry_run,
                  struct gk_error *err);

#endif
