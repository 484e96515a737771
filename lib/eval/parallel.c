#include "eval/parallel.h"

#include "base/cores.h"
#include "base/util.h"
#include "run/pool.h"

struct loop {
    struct gk_pool pool;
    atomic_size_t next;
    size_t count;
    gk_turn_fn *turn;
    void *context;
};

static void take_turns(void *context, unsigned thread)
{
    struct loop *loop = context;
    struct gk_error err;

    (void)thread;
    for (size_t index; !loop->pool.stopped && (index = loop->next++) < loop->count; loop->pool.done++)
        if (loop->turn(loop->context, index, &err))
            gk_pool_fail(&loop->pool, index, &err);
}

int gk_parallel_for(size_t count, unsigned threads, const struct gk_device *device, gk_turn_fn *turn,
                    void *context, struct gk_error *err)
{
    struct loop loop = { .count = count, .turn = turn, .context = context };

    if (!count)
        return 0;
    if (!threads)
        threads = gk_core_count();
    gk_pool_start(&loop.pool, (unsigned)GK_MIN(threads, count), take_turns, &loop);
    return gk_pool_end(&loop.pool, device, count, err);
}
