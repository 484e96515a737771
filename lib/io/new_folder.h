/* An output folder that takes its name only when all its files are complete. It replaces nothing: the name
 * must be unused, or that of an empty folder. */
#ifndef GK_IO_NEW_FOLDER_H
#define GK_IO_NEW_FOLDER_H

#include "base/buffer.h"
#include "io/output.h"

struct gk_new_folder {
    char *path;             /* it ends in no slash */
    char *home;             /* where the files wait: the folder itself if it is there, or else its parent */
    bool is_there;          /* and may be a mount point, so it is filled and not renamed over */
    struct gk_buffer files; /* struct gk_output * */
};

/* Only looks at the name. FOLDER needs closing even on failure. */
int gk_new_folder_init(struct gk_new_folder *folder, const char *path, struct gk_error *err);

/* NAME may have one subfolder. *OUT is the folder's to close. */
int gk_new_folder_add(struct gk_new_folder *folder, const char *name, uint64_t bytes, struct gk_output **out,
                      struct gk_error *err);

/* Opens the files, if there is room for them all. */
int gk_new_folder_open(struct gk_new_folder *folder, struct gk_error *err);

/* In a folder that was there, the first file gets its name last. */
int gk_new_folder_publish(struct gk_new_folder *folder, bool sync, struct gk_error *err);

/* Discards the files unless they were published. */
void gk_new_folder_close(struct gk_new_folder *folder);

#endif
