/* Other programs that a job runs. They end with it, even if it is killed. */
#ifndef WRITING_CHILD_H
#define WRITING_CHILD_H

#include <ggufkit.h>
#include <sys/types.h>

#include "common/format.h"
#include "common/words.h"

/* Where NAME is on the PATH, or NAME itself if it has a slash; to be freed. NULL if it cannot be run. */
char *find_program(const char *name);

/* Adds PATH to a command, so that it cannot pass for an option. */
void add_path(struct words *command, const char *path);

/* INPUT and OUTPUT become its standard input and output. */
int start_child(const char *program, const struct words *command, int input, int output, pid_t *out,
                struct gk_error *err);

/* Waits for it. The phrase says how it failed, and is empty if it did not. */
struct phrase end_child(pid_t child);

#endif
