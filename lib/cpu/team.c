#include "cpu/team.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/cores.h"
#include "base/error.h"
#include "base/util.h"

/* The least work that repays a thread: one that is already there, and one that must be started. */
#define COST_OF_WAKING (1 << 15)
#define COST_OF_STARTING (1 << 20)

/* A thread takes neighbouring tasks, which keeps it off the counter and its reads in sequence. With this many
 * turns each, the threads still end together. */
#define TURNS 8

struct crew {
    gk_member_fn *member;
    const void *job;
    uint64_t tasks, turn;
    _Atomic uint64_t next;
};

/* As one of its threads sees it. */
struct gk_team {
    struct crew *crew;
    uint64_t next, end;
};

bool gk_team_take(struct gk_team *team, uint64_t *task)
{
    if (team->next == team->end) {
        team->next = atomic_fetch_add(&team->crew->next, team->crew->turn);
        team->end = team->next + team->crew->turn;
    }
    *task = team->next++;
    return *task < team->crew->tasks;
}

static void work(void *context)
{
    struct crew *crew = context;

    crew->member(&(struct gk_team){ .crew = crew }, crew->job);
}

static void *run_thread(void *crew)
{
    work(crew);
    return NULL;
}

/* The work of a thread that cannot be started falls to the others. */
static void work_on_own_threads(struct crew *crew, unsigned threads)
{
    pthread_t *others = calloc(threads, sizeof *others);
    unsigned started = 0;
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    while (others && started + 1 < threads && pthread_create(&others[started], NULL, run_thread, crew) == 0)
        started++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    work(crew);
    while (started)
        pthread_join(others[--started], NULL);
    free(others);
}

int gk_team_run(const struct gk_host *host, gk_member_fn *member, const void *job, uint64_t tasks,
                uint64_t cost, struct gk_error *err)
{
    uint64_t worth = GK_MIN(tasks, cost / (host->team ? COST_OF_WAKING : COST_OF_STARTING));
    unsigned most = worth < 2 ? 1 : host->threads ? host->threads : gk_core_count();

    /* An OpenMP team that changes its size may end and start threads. */
    unsigned threads = host->team || worth > most ? most : (unsigned)GK_MAX(worth, 1);
    struct crew crew = { member, job, tasks, GK_MAX(tasks / threads / TURNS, 1), 0 };

    if (threads == 1)
        work(&crew);
    else if (host->team)
        host->team(work, &crew, threads, 0);
    else
        work_on_own_threads(&crew, threads);
    return crew.next >= tasks ? 0 : gk_fail_memory(err);
}
