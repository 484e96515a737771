/* Hashing whole files in the background, beside a conversion. */
#ifndef GK_CONVERT_HASHING_H
#define GK_CONVERT_HASHING_H

#include "base/buffer.h"
#include "io/feed.h"
#include "run/pool.h"

/* Zeroed, it has nothing to do. */
struct gk_hashing {
    struct gk_buffer tasks;
    uint64_t bytes;
    atomic_size_t next;
    bool is_started;
    struct gk_pool pool;

    struct gk_feed *feed; /* NULL, or an input that is hashed by whatever reads it */
    char *feed_sha256;
};

/* INPUT must last until the end. */
void gk_hashing_add(struct gk_hashing *hashing, const struct gk_input *input, char sha256[GK_SHA256_SIZE]);
void gk_hashing_start(struct gk_hashing *hashing);

/* Waits for the hashes if STATUS is 0, and otherwise gives them up. DEVICE's callback sees the wait, and may
 * cancel it. Returns the first failure, and leaves HASHING zeroed. */
int gk_hashing_end(struct gk_hashing *hashing, struct gk_device *device, int status, struct gk_error *err);

#endif
