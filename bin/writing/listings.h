/* The checksums, manifests and cards that lie round a published file. */
#ifndef WRITING_LISTINGS_H
#define WRITING_LISTINGS_H

#include "writing/side_files.h"

/* Adds to FOUND those in the folder of PATH and in the two above it, each with its enum side_file. In its own
 * folder, and within any of the NAMED paths, they may have any name. Further out, a file is likelier to be
 * the user's private record, so it must be named as side files are. SEARCHED remembers the folders. */
int find_listings(const char *path, const struct words *named, json_t *searched, json_t *found,
                  struct gk_error *err);

/* Gets each listed entry of SIDE_FILE, and returns whether it has changed it. */
typedef bool revise_fn(void *context, const char *side_file, json_t *entry);

/* Writes the file again only if an entry has changed, which *HAS_CHANGED says. */
int revise_listing(const char *path, enum side_file kind, revise_fn *revise, void *context, bool *has_changed,
                   struct gk_error *err);

#endif
