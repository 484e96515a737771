/* Other programs that a job runs. They end with it, even if it is killed. */
#ifndef WRITING_CHILD_H
#define WRITING_CHILD_H

#include <ggufkit.h>
#include <sys/types.h>

#include "common/format.h"
#include "common/words.h"

/* Where NAME is on the PATH, or NAME itself if it has a slash; to be freed. NULL if it cannot be run. */
char *find_program(const char *name);

/* One of our own tools, which OPTION needs. The one that came with this program goes first. */
int find_sibling(const char *name, const char *option, char **out, struct gk_error *err);

/* A child cannot read what came through a pipe. */
int check_readable_again(const char *path, bool may_be_folder, const char *option, struct gk_error *err);
int check_model_readable_again(const char *const *paths, size_t count, const char *option,
                               struct gk_error *err);

/* Adds nothing if VALUE is NULL. */
void add_option(struct words *command, const char *name, const char *value);

/* For one of our own tools: the common options that this one got, and then a model's files. */
void add_model(struct words *command, const char *const *paths, size_t count);

/* Adds PATH to a command, so that it cannot pass for an option. */
void add_path(struct words *command, const char *path);

/* INPUT and OUTPUT become its standard input and output. */
int start_child(const char *program, const struct words *command, int input, int output, pid_t *out,
                struct gk_error *err);

/* Waits for it. The phrase says how it failed, and is empty if it did not. */
struct phrase end_child(pid_t child);

#endif
