/* Giving finished files their names, so that a folder never holds a set of old and new ones. */
#ifndef GK_IO_PUBLISH_H
#define GK_IO_PUBLISH_H

#include "io/output.h"

/* A file that the new set makes obsolete. It is removed only if it is still the same one. */
struct gk_obsolete {
    const char *path;
    struct stat identity;
};

struct gk_publication {
    struct gk_output *const *outputs;
    size_t count;
    const struct gk_obsolete *obsolete;
    size_t obsolete_count;
    bool sync; /* the files and their names */
};

/* Seals and names the outputs, and removes the obsolete files. After a failure the old files are as they
 * were. After a kill some of the set may be missing, but those that are there are all old or all new. */
int gk_publish(struct gk_publication publication, struct gk_error *err);

bool gk_is_same_file(const struct stat *a, const struct stat *b);

#endif
