/* Lets threads pass a point in the order of their numbers. */
#ifndef GK_IO_TURNS_H
#define GK_IO_TURNS_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct gk_turns {
    pthread_mutex_t lock;
    pthread_cond_t moved;
    uint64_t now;
    bool abandoned;
};

#define GK_TURNS_INITIALIZER                                          \
    {                                                                 \
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0, false \
    }

/* Returns false if that turn will never come. */
static inline bool gk_turn_await(struct gk_turns *turns, uint64_t number)
{
    pthread_mutex_lock(&turns->lock);
    while (turns->now != number && !turns->abandoned)
        pthread_cond_wait(&turns->moved, &turns->lock);

    bool came = !turns->abandoned;
    pthread_mutex_unlock(&turns->lock);
    return came;
}

static inline void gk_turn_pass(struct gk_turns *turns, uint64_t next)
{
    pthread_mutex_lock(&turns->lock);
    turns->now = next;
    pthread_cond_broadcast(&turns->moved);
    pthread_mutex_unlock(&turns->lock);
}

static inline void gk_turns_abandon(struct gk_turns *turns)
{
    pthread_mutex_lock(&turns->lock);
    turns->abandoned = true;
    pthread_cond_broadcast(&turns->moved);
    pthread_mutex_unlock(&turns->lock);
}

#endif
