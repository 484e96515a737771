/* The user's command for each finished output. No shell reads it, so a path is never taken for code. */
#ifndef WRITING_EACH_H
#define WRITING_EACH_H

#include <ggufkit.h>

/* Exits unless COMMAND is one that could be run. */
void check_each(const char *command);

/* With the plan's files as further arguments. */
int run_each(const char *command, const struct gk_plan *plan, struct gk_error *err);

#endif
