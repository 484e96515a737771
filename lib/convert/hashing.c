#include "convert/hashing.h"

#include <stdlib.h>

#include "base/digest.h"
#include "base/error.h"
#include "base/util.h"

#define MOST_THREADS 8
#define READ_BYTES ((size_t)1 << 18)

struct task {
    const struct gk_input *input;
    char *sha256;
};

void gk_hashing_add(struct gk_hashing *hashing, const struct gk_input *input, char sha256[GK_SHA256_SIZE])
{
    if (input->feed) {
        hashing->feed = input->feed;
        hashing->feed_sha256 = sha256;
        gk_feed_start_hashing(input->feed);
        return;
    }
    gk_buffer_append(&hashing->tasks, &(struct task){ input, sha256 }, sizeof(struct task));
    hashing->bytes += input->bytes;
}

static int hash(struct gk_pool *pool, struct task task, struct gk_error *err)
{
    struct gk_digest digest = gk_digest_begin();
    struct gk_reader reader = { 0 };
    uint8_t *bytes = malloc(READ_BYTES);
    int status = bytes ? 0 : gk_fail_memory(err);

    for (uint64_t at = 0; !status && !pool->stopped && at < task.input->bytes; at += READ_BYTES) {
        size_t size = GK_MIN(READ_BYTES, task.input->bytes - at);

        status = gk_read(&reader, task.input, at, bytes, size, err);
        gk_digest_add(&digest, bytes, status ? 0 : size);
        pool->done += size;
    }
    if (!status && !pool->stopped)
        status = gk_digest_end(&digest, task.sha256, err);
    gk_digest_free(&digest);
    gk_reader_close(&reader);
    free(bytes);
    return status ? status : gk_input_check_unchanged(task.input, err);
}

static size_t task_count(const struct gk_hashing *hashing)
{
    return hashing->tasks.size / sizeof(struct task);
}

static void work(void *context, unsigned thread)
{
    struct gk_hashing *hashing = context;
    struct gk_error err;

    (void)thread;
    for (size_t i; !hashing->pool.stopped && (i = hashing->next++) < task_count(hashing);)
        if (hash(&hashing->pool, ((struct task *)hashing->tasks.bytes)[i], &err))
            gk_pool_fail(&hashing->pool, i, &err);
}

void gk_hashing_start(struct gk_hashing *hashing)
{
    hashing->is_started = task_count(hashing) > 0;
    if (hashing->is_started)
        gk_pool_start(&hashing->pool, (unsigned)GK_MIN(MOST_THREADS, task_count(hashing)), work, hashing);
}

/* Progress counts only what is left now, so that its rate is true. */
static int await_hashes(struct gk_hashing *hashing, struct gk_device *device, struct gk_error *err)
{
    uint64_t left = hashing->bytes - atomic_exchange(&hashing->pool.done, 0);

    device->phase = GK_PHASE_HASHING;

    int status = gk_pool_end(&hashing->pool, left ? device : NULL, left, err);
    device->phase = GK_PHASE_WEIGHTS;
    return status;
}

int gk_hashing_end(struct gk_hashing *hashing, struct gk_device *device, int status, struct gk_error *err)
{
    if (!status && hashing->tasks.failed)
        status = gk_fail_memory(err);
    if (!status && hashing->feed)
        status = gk_feed_sha256(hashing->feed, hashing->feed_sha256, err);
    if (hashing->is_started && status) {
        hashing->pool.stopped = true;
        gk_pool_end(&hashing->pool, NULL, 0, &(struct gk_error){ 0 });
    } else if (hashing->is_started) {
        status = await_hashes(hashing, device, err);
    }
    gk_buffer_free(&hashing->tasks);
    *hashing = (struct gk_hashing){ 0 };
    return status;
}
