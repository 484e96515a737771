/* A thread that reads a stream a little ahead of those who need it, and lets them read at offsets.
 *
 * It holds a ring of blocks round a mark, which the readers move. The checks for unfilled downloads look back
 * over zeros of any length to the data before them, so blocks of zeros take no place in the ring. */
#ifndef GK_IO_PUMP_H
#define GK_IO_PUMP_H

#include <pthread.h>
#include <stdatomic.h>

#include "io/aside.h"

/* Reads may go back before the mark over any zeros, and then this far. */
#define GK_PUMP_BLOCK_BYTES ((size_t)1 << 18)

/* Called on the pump's thread after each block, with the count of bytes so far. It may read back from there.
 */
typedef int gk_passing_fn(void *context, uint64_t bytes, bool has_ended, struct gk_error *err);

struct gk_pump_block {
    uint64_t number;
    uint8_t *bytes;
};

struct gk_pump {
    /* The caller fills these in, and zeroes the rest. */
    struct gk_stream *stream;
    struct gk_aside *aside;
    gk_passing_fn *on_passing;
    void *context;

    pthread_t thread;
    bool is_running;
    atomic_bool must_stop;
    uint8_t *memory;

    pthread_mutex_t lock; /* guards the rest, and the aside */
    pthread_cond_t filled, moved;
    struct gk_pump_block *ring;
    size_t capacity, first, count;
    uint64_t start, end, mark; /* it has the bytes between the first two */
    bool has_ended;
    struct gk_error failure;
};

/* No read ends more than SPAN bytes past the mark. Even after a failure, the pump must be stopped. */
int gk_pump_start(struct gk_pump *pump, size_t span, struct gk_error *err);

/* It never goes back. */
void gk_pump_move_mark(struct gk_pump *pump, uint64_t mark);

void gk_pump_drop(struct gk_pump *pump, struct gk_kept_range *range);

/* These wait for the stream, and can be cancelled. After the second, only what was set aside can be read. */
int gk_pump_read(struct gk_pump *pump, uint64_t offset, void *out, size_t size, struct gk_error *err);
int gk_pump_drain(struct gk_pump *pump, struct gk_error *err);

void gk_pump_stop(struct gk_pump *pump);

#endif
