/* All use of libllama is in a child process. A file can make libllama abort, throw or run out of memory, and
 * a stop must not wait for a batch that may take minutes. */
#ifndef GK_EVAL_CHILD_H
#define GK_EVAL_CHILD_H

#include "eval/eval.h"

struct gk_child;

struct gk_errand {
    const char *subject;       /* the file that a crash is reported of */
    const char *memory_advice; /* the options to lower */
    int (*run)(struct gk_child *child, void *context, struct gk_error *err);
    void *context;
};

/* Returns what the errand returned, or GK_EREJECTED after a crash. Only open files and shared memory bring
 * anything else back. */
int gk_child_run(const struct gk_eval_options *options, struct gk_errand errand, struct gk_error *err);

/* The same in steps, so that several can run at once. Either of the last two ends the child and frees it. Its
 * notes and warnings wait until it is awaited. */
int gk_child_start(struct gk_errand errand, struct gk_child **out, struct gk_error *err);
int gk_child_await(const struct gk_eval_options *options, struct gk_child *child, struct gk_error *err);
void gk_child_abandon(struct gk_child *child);

/* Zeroed memory that later children share with the caller, or NULL. */
void *gk_shared_alloc(size_t bytes);
void gk_shared_free(void *memory, size_t bytes);

/* The rest are for an errand to call. */
void gk_child_progress(struct gk_child *child, double share);
void gk_child_note(struct gk_child *child, const char *format, ...) __attribute__((format(printf, 2, 3)));
void gk_child_warn(struct gk_child *child, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Forgets what has been printed, so that it is not taken for the cause of a later failure. */
void gk_child_clear_log(const struct gk_child *child);

/* Fails with WHAT and the cause that was last printed on standard error: GK_ENOMEM if that is about memory,
 * and otherwise GK_EREJECTED. */
int gk_child_fail(const struct gk_child *child, const char *what, struct gk_error *err);

#endif
