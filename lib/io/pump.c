#include "io/pump.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/cancel.h"
#include "base/error.h"
#include "base/util.h"

#define BLOCK_BYTES GK_PUMP_BLOCK_BYTES
#define NANOSECONDS 1000000000

/* The last with data before the mark's, and the one before that. */
#define BLOCKS_BEHIND 2

static struct gk_pump_block *block_at(const struct gk_pump *pump, size_t index)
{
    return &pump->ring[(pump->first + index) % pump->capacity];
}

static int check_stop(const void *pump, struct gk_error *err)
{
    return ((const struct gk_pump *)pump)->must_stop ? gk_fail(err, GK_ECANCELLED, "stopped before the end")
                                                     : 0;
}

static bool has_room(const struct gk_pump *pump)
{
    return pump->count < pump->capacity || block_at(pump, BLOCKS_BEHIND)->number < pump->mark / BLOCK_BYTES;
}

static uint8_t *await_free_block(struct gk_pump *pump)
{
    pthread_mutex_lock(&pump->lock);
    while (!has_room(pump) && !pump->must_stop)
        pthread_cond_wait(&pump->moved, &pump->lock);
    if (pump->count == pump->capacity) {
        pump->start = (block_at(pump, 0)->number + 1) * BLOCK_BYTES;
        pump->first++;
        pump->count--;
    }

    uint8_t *bytes = block_at(pump, pump->count)->bytes;
    pthread_mutex_unlock(&pump->lock);
    return bytes;
}

static int pump_block(struct gk_pump *pump, bool *has_ended, struct gk_error *err)
{
    uint8_t *bytes = await_free_block(pump);
    size_t size = 0;

    GK_TRY(gk_check_cancel(err));
    for (size_t got = 1; got && size < BLOCK_BYTES; size += got)
        GK_TRY(gk_stream_read(pump->stream, bytes + size, BLOCK_BYTES - size, &got, err));
    *has_ended = size < BLOCK_BYTES;

    bool has_data = size && (bytes[0] || memcmp(bytes, bytes + 1, size - 1) != 0);
    pthread_mutex_lock(&pump->lock);
    int status = gk_aside_take(pump->aside, pump->end, bytes, size, err);
    if (!status && has_data)
        block_at(pump, pump->count++)->number = pump->end / BLOCK_BYTES;
    pump->end += status ? 0 : size;
    pthread_cond_broadcast(&pump->filled);
    pthread_mutex_unlock(&pump->lock);
    return status ? status : pump->on_passing(pump->context, pump->end, *has_ended, err);
}

static void *run(void *context)
{
    struct gk_pump *pump = context;
    bool has_ended = false;
    struct gk_error err;
    int status = 0;

    gk_watch_for_cancel(check_stop, pump);
    while (!status && !has_ended)
        status = pump_block(pump, &has_ended, &err);
    pthread_mutex_lock(&pump->lock);
    if (status)
        pump->failure = err;
    pump->has_ended = true;
    pthread_cond_broadcast(&pump->filled);
    pthread_mutex_unlock(&pump->lock);
    return NULL;
}

/* There is room for the read in hand and for the next. */
int gk_pump_start(struct gk_pump *pump, size_t span, struct gk_error *err)
{
    sigset_t all, before;

    pthread_mutex_init(&pump->lock, NULL);
    pthread_cond_init(&pump->filled, NULL);
    pthread_cond_init(&pump->moved, NULL);
    pump->capacity = BLOCKS_BEHIND + 2 * (span / BLOCK_BYTES + 2);
    pump->ring = calloc(pump->capacity, sizeof *pump->ring);
    pump->memory = malloc(pump->capacity * BLOCK_BYTES);
    if (!pump->ring || !pump->memory)
        return gk_fail_memory(err);
    for (size_t i = 0; i < pump->capacity; i++)
        pump->ring[i].bytes = pump->memory + i * BLOCK_BYTES;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);

    int errnum = pthread_create(&pump->thread, NULL, run, pump);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pump->is_running = !errnum;
    errno = errnum;
    return errnum ? gk_fail_errno(err, "cannot start a thread") : 0;
}

void gk_pump_move_mark(struct gk_pump *pump, uint64_t mark)
{
    pthread_mutex_lock(&pump->lock);
    pump->mark = GK_MAX(pump->mark, mark);
    pthread_cond_signal(&pump->moved);
    pthread_mutex_unlock(&pump->lock);
}

void gk_pump_drop(struct gk_pump *pump, struct gk_kept_range *range)
{
    pthread_mutex_lock(&pump->lock);
    gk_aside_drop(pump->aside, range);
    pthread_mutex_unlock(&pump->lock);
}

/* Until there are BYTES, or no more will come. Returns whether that is so, or false if it is time to look for
 * a cancellation. */
static bool await_briefly(struct gk_pump *pump, uint64_t bytes)
{
    struct timespec until;

    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_nsec += GK_CANCEL_MILLISECONDS * 1000000L;
    until.tv_sec += until.tv_nsec / NANOSECONDS;
    until.tv_nsec %= NANOSECONDS;
    pthread_mutex_lock(&pump->lock);
    while (pump->end < bytes && !pump->has_ended &&
           pthread_cond_clockwait(&pump->filled, &pump->lock, CLOCK_MONOTONIC, &until) == 0)
        continue;

    bool is_over = pump->end >= bytes || pump->has_ended;
    pthread_mutex_unlock(&pump->lock);
    return is_over;
}

static int await(struct gk_pump *pump, uint64_t bytes, struct gk_error *err)
{
    while (!await_briefly(pump, bytes))
        GK_TRY(gk_check_cancel(err));
    return 0;
}

static int pass_on_failure(const struct gk_pump *pump, struct gk_error *err)
{
    if (pump->failure.status)
        *err = pump->failure;
    return (int)pump->failure.status;
}

static void copy_from_ring(const struct gk_pump *pump, uint64_t offset, uint8_t *out, size_t size)
{
    for (size_t done = 0, index = 0, piece; done < size; done += piece) {
        uint64_t number = (offset + done) / BLOCK_BYTES, within = (offset + done) % BLOCK_BYTES;

        piece = GK_MIN(size - done, BLOCK_BYTES - within);
        while (index < pump->count && block_at(pump, index)->number < number)
            index++;
        if (index < pump->count && block_at(pump, index)->number == number)
            memcpy(out + done, block_at(pump, index)->bytes + within, piece);
        else
            memset(out + done, 0, piece);
    }
}

int gk_pump_read(struct gk_pump *pump, uint64_t offset, void *out, size_t size, struct gk_error *err)
{
    const struct gk_kept_range *kept = NULL;
    int status = 0;

    GK_TRY(await(pump, offset + size, err));
    pthread_mutex_lock(&pump->lock);
    if (offset + size > pump->end && pump->failure.status)
        status = pass_on_failure(pump, err);
    else if (offset + size <= pump->end && offset >= pump->start)
        copy_from_ring(pump, offset, out, size);
    else if (offset + size > pump->end || !(kept = gk_aside_find(pump->aside, offset, size)))
        status =
            gk_fail(err, GK_EUSAGE, "%s: byte %" PRIu64 " was asked for out of turn; save it as a file first",
                    pump->stream->name, offset);
    pthread_mutex_unlock(&pump->lock);
    return kept ? gk_aside_read(pump->aside, kept, offset, out, size, err) : status;
}

int gk_pump_drain(struct gk_pump *pump, struct gk_error *err)
{
    gk_pump_move_mark(pump, UINT64_MAX);
    GK_TRY(await(pump, UINT64_MAX, err));
    return pass_on_failure(pump, err);
}

void gk_pump_stop(struct gk_pump *pump)
{
    pump->must_stop = true;
    gk_pump_move_mark(pump, 0);
    if (pump->is_running)
        pthread_join(pump->thread, NULL);
    pthread_cond_destroy(&pump->filled);
    pthread_cond_destroy(&pump->moved);
    pthread_mutex_destroy(&pump->lock);
    free(pump->ring);
    free(pump->memory);
}
