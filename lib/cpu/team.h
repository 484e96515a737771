/* The threads that share one of an engine's calls. They take its numbered tasks in any order. */
#ifndef GK_CPU_TEAM_H
#define GK_CPU_TEAM_H

#include "ggufkit.h"

struct gk_team;

/* Takes tasks until there are no more. If it lacks memory, it takes none. */
typedef void gk_member_fn(struct gk_team *team, const void *job);

/* COST is the work in all, counted in weights to decode. A small job stays on the calling thread. */
int gk_team_run(const struct gk_host *host, gk_member_fn *member, const void *job, uint64_t tasks,
                uint64_t cost, struct gk_error *err);

bool gk_team_take(struct gk_team *team, uint64_t *task);

#endif
