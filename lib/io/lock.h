/* Keeps two runs from writing one output at once. Each file is replaced whole, but a set of shards could end
 * up as a mix of both runs'. */
#ifndef GK_IO_LOCK_H
#define GK_IO_LOCK_H

#include "ggufkit.h"

/* Zeroed, it holds nothing. */
struct gk_output_lock {
    bool is_held;
    int folder;
};

/* Locks the output called PATH: its shard number SHARD, or with 0 all of it. */
int gk_lock_output(struct gk_output_lock *lock, const char *path, uint32_t shard, struct gk_error *err);
void gk_unlock_output(struct gk_output_lock *lock);

#endif
