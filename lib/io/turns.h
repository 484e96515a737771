/* Lets threads pass a point in the order of their numbers. */
#ifndef GK_IO_TURNS_H
#define GK_IO_TURNS_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

/* Each has a signal to itself, so that a turn wakes one thread and not hundreds. */
struct gk_waiter {
    uint64_t number;
    pthread_cond_t came;
    LIST_ENTRY(gk_waiter) link;
};

struct gk_turns {
    pthread_mutex_t lock;
    LIST_HEAD(, gk_waiter) waiters;
    uint64_t now;
    bool abandoned;
};

#define GK_TURNS_INITIALIZER              \
    {                                     \
        .lock = PTHREAD_MUTEX_INITIALIZER \
    }

/* Returns false if that turn will never come. */
bool gk_turn_await(struct gk_turns *turns, uint64_t number);
void gk_turn_pass(struct gk_turns *turns, uint64_t next);
void gk_turns_abandon(struct gk_turns *turns);

#endif
