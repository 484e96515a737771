/* All use of libllama is in a child process. A file can make libllama abort, throw or run out of memory, and
 * a stop must not wait for a batch that may take minutes. */
#ifndef GK_EVAL_WORKER_H
#define GK_EVAL_WORKER_H

#include "eval/eval.h"

struct gk_worker;

struct gk_errand {
    const char *subject;       /* the file that a crash is reported of */
    const char *memory_advice; /* the options to lower */
    int (*run)(struct gk_worker *worker, void *context, struct gk_error *err);
    void *context;
};

/* Returns what the errand returned, or GK_EREJECTED after a crash. Only open files and shared memory bring
 * anything else back. */
int gk_worker_run(const struct gk_eval_options *options, struct gk_errand errand, struct gk_error *err);

/* Zeroed memory that later workers share with the caller, or NULL. */
void *gk_shared_alloc(size_t bytes);
void gk_shared_free(void *memory, size_t bytes);

/* The rest are for an errand to call. */
void gk_worker_progress(struct gk_worker *worker, double share);
void gk_worker_note(struct gk_worker *worker, const char *format, ...) __attribute__((format(printf, 2, 3)));
void gk_worker_warn(struct gk_worker *worker, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Fails with WHAT and the cause that was last printed on standard error: GK_ENOMEM if that is about memory,
 * and otherwise GK_EREJECTED. */
int gk_worker_fail(const struct gk_worker *worker, const char *what, struct gk_error *err);

#endif
