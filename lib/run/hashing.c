#include "run/hashing.h"

#include <stdlib.h>

#include "base/digest.h"
#include "base/error.h"
#include "base/util.h"

#define READ_BYTES ((size_t)1 << 18)

struct task {
    const struct gk_input *input;
    char *sha256;
};

void gk_hashing_add(struct gk_hashing *hashing, const struct gk_input *input, char sha256[GK_SHA256_SIZE])
{
    gk_buffer_append(&hashing->tasks, &(struct task){ input, sha256 }, sizeof(struct task));
}

static int hash(struct gk_hashing *hashing, struct task task, struct gk_error *err)
{
    struct gk_digest digest = gk_digest_begin();
    struct gk_reader reader = { 0 };
    uint8_t *bytes = malloc(READ_BYTES);
    int status = bytes ? 0 : gk_fail_memory(err);

    for (uint64_t at = 0; !status && !hashing->stopped && at < task.input->bytes; at += READ_BYTES) {
        size_t size = GK_MIN(READ_BYTES, task.input->bytes - at);

        status = gk_read(&reader, task.input, at, bytes, size, err);
        gk_digest_add(&digest, bytes, status ? 0 : size);
    }
    if (!status && !hashing->stopped)
        status = gk_digest_end(&digest, task.sha256, err);
    gk_digest_free(&digest);
    gk_reader_close(&reader);
    free(bytes);
    return status ? status : gk_input_check_unchanged(task.input, err);
}

static void *work(void *context)
{
    struct gk_hashing *hashing = context;
    struct gk_error err;

    for (size_t i; !hashing->stopped && (i = hashing->next++) < hashing->tasks.size / sizeof(struct task);)
        if (hash(hashing, ((struct task *)hashing->tasks.bytes)[i], &err) &&
            !atomic_exchange(&hashing->stopped, true))
            hashing->failure = err;
    return NULL;
}

void gk_hashing_start(struct gk_hashing *hashing)
{
    while (hashing->thread_count < GK_MIN(GK_HASHING_THREADS, hashing->tasks.size / sizeof(struct task)) &&
           pthread_create(&hashing->threads[hashing->thread_count], NULL, work, hashing) == 0)
        hashing->thread_count++;
}

/* The caller's thread helps, so the work is done even if no other could be started. */
int gk_hashing_end(struct gk_hashing *hashing, int status, struct gk_error *err)
{
    if (!status && hashing->tasks.failed)
        status = gk_fail_memory(err);
    if (status)
        hashing->stopped = true;
    work(hashing);
    while (hashing->thread_count)
        pthread_join(hashing->threads[--hashing->thread_count], NULL);
    gk_buffer_free(&hashing->tasks);
    if (status || !hashing->failure.status)
        return status;
    *err = hashing->failure;
    return (int)err->status;
}
