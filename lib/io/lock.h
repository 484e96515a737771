/* Keeps two runs from writing one output at once. Each file is replaced whole, but a set of shards could end
 * up as a mix of both runs'. */
#ifndef GK_IO_LOCK_H
#define GK_IO_LOCK_H

#include "ggufkit.h"

/* Zeroed, it holds nothing. */
struct gk_claim {
    bool is_held;
    int folder;
};

/* Claims the output called PATH: its shard number SHARD, or with 0 all of it. */
int gk_claim_take(struct gk_claim *claim, const char *path, uint32_t shard, struct gk_error *err);
void gk_claim_release(struct gk_claim *claim);

#endif
