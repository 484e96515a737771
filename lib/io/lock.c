/* The lock is on a range of the output's folder, at an offset that stands for its name. So it leaves no
 * file behind, and ends with the process however that ends. */
#include "io/lock.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/error.h"
#include "base/path.h"

#define NAME_DIGITS 11
#define SHARD_BITS 16

static int find_range(const char *name, uint32_t shard, struct flock *range, struct gk_error *err)
{
    struct gk_digest digest = gk_digest_begin();
    char sha256[GK_SHA256_SIZE];

    gk_digest_add(&digest, name, strlen(name));
    GK_TRY(gk_digest_end(&digest, sha256, err));
    sha256[NAME_DIGITS] = '\0';
    range->l_start = strtol(sha256, NULL, 16) << SHARD_BITS | shard;
    range->l_len = shard ? 1 : 1 << SHARD_BITS;
    return 0;
}

static int take(struct gk_output_lock *lock, const char *path, uint32_t shard, struct gk_error *err)
{
    size_t name_at = (size_t)(gk_base_name(path) - path);
    struct flock range = { .l_type = F_RDLCK, .l_whence = SEEK_SET };

    GK_TRY(find_range(path + name_at, shard, &range, err));

    char *folder = name_at ? strndup(path, name_at) : strdup(".");
    if (!folder)
        return gk_fail_memory(err);
    lock->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    lock->is_held = lock->folder >= 0;
    free(folder);

    /* A folder that cannot be read or locked may still be written to. If not, creating the file says so. */
    if (!lock->is_held || fcntl(lock->folder, F_OFD_SETLK, &range))
        return 0;

    /* A folder takes only shared locks. Of two runs, at least the later then sees the other's. */
    range.l_type = F_WRLCK;
    if (fcntl(lock->folder, F_OFD_GETLK, &range) || range.l_type == F_UNLCK)
        return 0;
    return gk_fail(err, GK_ESYSTEM,
                   "%s: another run is writing it; wait for that one, or choose another name", path);
}

/* A link is written through, so the lock is on what it leads to. */
int gk_lock_output(struct gk_output_lock *lock, const char *path, uint32_t shard, struct gk_error *err)
{
    char *target = realpath(path, NULL);
    int status = take(lock, target ? target : path, shard, err);

    free(target);
    return status;
}

void gk_unlock_output(struct gk_output_lock *lock)
{
    if (lock->is_held)
        close(lock->folder);
    lock->is_held = false;
}
