#include "io/turns.h"

bool gk_turn_await(struct gk_turns *turns, uint64_t number)
{
    struct gk_waiter self = { .number = number, .came = PTHREAD_COND_INITIALIZER };

    pthread_mutex_lock(&turns->lock);
    LIST_INSERT_HEAD(&turns->waiters, &self, link);
    while (turns->now != number && !turns->abandoned)
        pthread_cond_wait(&self.came, &turns->lock);
    LIST_REMOVE(&self, link);

    bool came = !turns->abandoned;
    pthread_mutex_unlock(&turns->lock);
    pthread_cond_destroy(&self.came);
    return came;
}

/* Call with the lock held. */
static void wake(struct gk_turns *turns)
{
    for (struct gk_waiter *waiter = LIST_FIRST(&turns->waiters); waiter; waiter = LIST_NEXT(waiter, link))
        if (waiter->number == turns->now || turns->abandoned)
            pthread_cond_signal(&waiter->came);
}

void gk_turn_pass(struct gk_turns *turns, uint64_t next)
{
    pthread_mutex_lock(&turns->lock);
    turns->now = next;
    wake(turns);
    pthread_mutex_unlock(&turns->lock);
}

void gk_turns_abandon(struct gk_turns *turns)
{
    pthread_mutex_lock(&turns->lock);
    turns->abandoned = true;
    wake(turns);
    pthread_mutex_unlock(&turns->lock);
}
