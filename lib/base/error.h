/* Filling in a gk_error. Each macro is an expression with the status as its value, to be returned. */
#ifndef GK_BASE_ERROR_H
#define GK_BASE_ERROR_H

#include <errno.h>
#include <inttypes.h>

#include "ggufkit.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Escapes the whole message, so names from files can be passed as they are. A nonzero ERRNUM is appended. */
void gk_set_error(struct gk_error *err, enum gk_status status, int errnum, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Passes a line, escaped likewise, to whoever the options name. */
void gk_notify(const struct gk_open_options *options, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

#ifdef __cplusplus
}
#endif

#define gk_fail(err, status, ...) (gk_set_error(err, status, 0, __VA_ARGS__), (int)(status))
#define gk_fail_errno(err, ...) (gk_set_error(err, GK_ESYSTEM, errno, __VA_ARGS__), (int)GK_ESYSTEM)
#define gk_fail_memory(err) gk_fail(err, GK_ENOMEM, "out of memory")

/* Whether a file could not be opened because of what it holds, and not for a cause outside it. */
static inline bool gk_blames_content(int status)
{
    return status == GK_EFORMAT || status == GK_ETRUNCATED || status == GK_ELIMIT ||
           status == GK_EUNSUPPORTED || status == GK_EWRAPPING;
}

/* Returns the status of a step that failed. For functions with nothing to clean up. */
#define GK_TRY(step)                 \
    do {                             \
        int gk_step_status = (step); \
        if (gk_step_status)          \
            return gk_step_status;   \
    } while (0)

#endif
