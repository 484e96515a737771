#include "base/cancel.h"

static _Thread_local struct {
    gk_cancel_fn *check;
    const void *context;
} watch;

void gk_watch_for_cancel(gk_cancel_fn *check, const void *context)
{
    watch.check = check;
    watch.context = context;
}

int gk_check_cancel(struct gk_error *err)
{
    return watch.check ? watch.check(watch.context, err) : 0;
}
