/* The files of a Hugging Face folder, by name. A name may have a subfolder: "1_Pooling/config.json".
 * A file that is not there is no error: *OUT is then NULL. A broken link is one. */
#ifndef GK_FORMAT_HF_FOLDER_H
#define GK_FORMAT_HF_FOLDER_H

#include <jansson.h>

#include "base/buffer.h"
#include "io/input.h"

struct gk_folder {
    char *path;                            /* for messages; it ends in no slash */
    const struct gk_open_options *options; /* where warnings go */
    struct gk_buffer files;                /* struct gk_folder_file *: those found so far */

    /* In an archive, it has all its files from the start, and a name that its path does not show. */
    bool is_archived;
    char *name;
};

struct gk_folder_file {
    char *name;
    struct gk_input input;
};

/* OPTIONS must outlive FOLDER, which needs freeing even on failure. */
int gk_folder_open(struct gk_folder *folder, const char *path, const struct gk_open_options *options,
                   struct gk_error *err);
void gk_folder_free(struct gk_folder *folder);

/* NULL past the last one. No output may replace these. */
const struct gk_folder_file *gk_folder_file(const struct gk_folder *folder, size_t index);

/* For an archive. The first takes INPUT over, even on failure, and replaces any file of that name. The second
 * keeps only what is in SUBFOLDER, under the names that it has there. */
int gk_folder_adopt(struct gk_folder *folder, const char *name, struct gk_input input, struct gk_error *err);
void gk_folder_enter(struct gk_folder *folder, const char *subfolder);

/* Only these two look at the directory. *OUT lasts as long as FOLDER. SUBFOLDER is "" for the top, and the
 * names in it are appended to NAMES, a buffer of strings, sorted and without the hidden ones. */
int gk_folder_find(struct gk_folder *folder, const char *name, const struct gk_input **out,
                   struct gk_error *err);
int gk_folder_list(struct gk_folder *folder, const char *subfolder, struct gk_buffer *names,
                   struct gk_error *err);

/* Each refuses a Git LFS pointer. *OUT is to be freed. Bytes are terminated, and text has no byte order
 * mark, and LF for CRLF. JSON is an object, as gk_json_parse gives it. */
int gk_folder_read(struct gk_folder *folder, const char *name, size_t most_bytes, char **out, size_t *size,
                   struct gk_error *err);
int gk_folder_read_text(struct gk_folder *folder, const char *name, size_t most_bytes, char **out,
                        struct gk_error *err);
int gk_folder_read_json(struct gk_folder *folder, const char *name, json_t **out, struct gk_error *err);

/* An error and a warning about the file NAME. They need base/error.h. */
#define gk_folder_fail(folder, name, err, status, format, ...) \
    gk_fail(err, status, "%s/%s: " format, (folder)->path, name, ##__VA_ARGS__)
#define gk_folder_warn(folder, name, format, ...) \
    gk_notify((folder)->options, "%s/%s: " format, (folder)->path, name, ##__VA_ARGS__)

#endif
