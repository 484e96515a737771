/* One stored output: a plain file, a compressed one, an archive, or standard output.
 *
 * Its content is its members end to end. Threads write the pieces of data in it, and the sink supplies what
 * lies between: each member's header, and zeros. Unless it is a plain file without a hash, a piece waits for
 * the one before it, so nothing is spooled or read again. */
#ifndef GK_IO_SINK_H
#define GK_IO_SINK_H

#include "base/buffer.h"
#include "io/output.h"
#include "io/wrapping.h"

struct gk_member {
    const char *name; /* in an archive */
    uint64_t bytes;
    struct gk_buffer header;
};

struct gk_piece {
    uint64_t after; /* where the piece before it ends, or 0 */
    uint64_t offset;
    const uint8_t *bytes;
    size_t size;
};

struct gk_sink;

/* The path and the members must outlive the sink. Only an archive has more than one. */
int gk_sink_create(const char *path, enum gk_wrapping wrapping, const struct gk_member *members, size_t count,
                   bool hashed, struct gk_sink **out, struct gk_error *err);

int gk_sink_write(struct gk_sink *sink, struct gk_piece piece, struct gk_error *err);

/* Some piece will never come. Writes that wait for it, and later ones, then return at once with no error. */
void gk_sink_abandon(struct gk_sink *sink);

/* After the last piece. Gives the stored size, and the hash if there is one. */
int gk_sink_finish(struct gk_sink *sink, uint64_t *bytes, char sha256[GK_SHA256_SIZE], struct gk_error *err);

/* To be published; NULL for standard output. */
struct gk_output *gk_sink_output(const struct gk_sink *sink);

void gk_sink_close(struct gk_sink *sink);

#endif
