/* Lets a job be cancelled while its own thread is deep in a layer that knows nothing of devices. */
#ifndef GK_BASE_CANCEL_H
#define GK_BASE_CANCEL_H

#include "ggufkit.h"

/* How often a thread that waits should check. */
#define GK_CANCEL_MILLISECONDS 100

typedef int gk_cancel_fn(const void *context, struct gk_error *err);

/* For the calling thread, until it is called again with NULL. */
void gk_watch_for_cancel(gk_cancel_fn *check, const void *context);

/* For long loops. It succeeds if nothing is watching. */
int gk_check_cancel(struct gk_error *err);

#endif
