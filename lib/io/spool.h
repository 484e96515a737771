/* An unnamed temporary file, for inputs that cannot be read at an offset where they are. */
#ifndef GK_IO_SPOOL_H
#define GK_IO_SPOOL_H

#include "io/stream.h"

/* Zeroed, it has no file yet. */
struct gk_spool {
    char location[32];
    int fd;
    uint64_t bytes;
    const char *why; /* NULL, or what the user is told it is needed for */

    /* Only the start of the last stream is kept, in memory. Its input has the size that its header promises.
     */
    bool headers_only;
};

/* Where the data ends, by the header in what has come so far; GK_ETRUNCATED if that is not all there. */
typedef int gk_end_fn(const struct gk_input *start, const struct gk_open_options *options, uint64_t *end,
                      struct gk_error *err);

/* Makes an input of the stream, under NAME: in place if that can be, and otherwise in the spool. */
int gk_spool_keep(struct gk_spool *spool, struct gk_stream *stream, const char *name,
                  const struct gk_open_options *options, gk_end_fn *find_end, struct gk_input *out,
                  struct gk_error *err);

/* The steps of that, for keeping only parts of the stream NAME. Of its TOTAL bytes, NEEDED are still to come.
 */
int gk_spool_open(struct gk_spool *spool, const char *name, const struct gk_open_options *options,
                  struct gk_error *err);
int gk_spool_check_room(const struct gk_spool *spool, const char *name, const struct gk_open_options *options,
                        uint64_t needed, uint64_t total, struct gk_error *err);
int gk_spool_write(const struct gk_spool *spool, const char *name, const struct gk_open_options *options,
                   uint64_t offset, const uint8_t *bytes, size_t size, struct gk_error *err);

/* Memory that an unnamed temporary file stands behind. Zeroed, there is none. */
struct gk_mapping {
    uint8_t *bytes;
    size_t size;
};

/* For the size that MAPPING has, which is taken on the disk at once. TEMP_DIR may be NULL. */
int gk_map_temporary(const char *temp_dir, const char *purpose, struct gk_mapping *mapping,
                     struct gk_error *err);
void gk_unmap_temporary(struct gk_mapping *mapping);

const char *gk_spool_folder(const struct gk_open_options *options);
void gk_spool_close(struct gk_spool *spool);

#endif
