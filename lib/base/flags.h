/* A flag that a later version defines must not be dropped in silence by this one. */
#ifndef GK_BASE_FLAGS_H
#define GK_BASE_FLAGS_H

#include "base/error.h"

/* LAST is the highest flag of its kind, which has all the bits below it too. */
static inline int gk_check_flags(unsigned flags, unsigned last, const char *kind, struct gk_error *err)
{
    unsigned unknown = flags & ~(2 * last - 1);

    return unknown ? gk_fail(err, GK_EUSAGE, "there are no such %s flags as 0x%x", kind, unknown) : 0;
}

static inline int gk_check_convert_flags(unsigned flags, struct gk_error *err)
{
    return gk_check_flags(flags, GK_CONVERT_STAMP, "conversion", err);
}

#endif
