#ifndef GK_BASE_UTIL_H
#define GK_BASE_UTIL_H

#include <stdint.h>

#define GK_COUNT(array) (sizeof(array) / sizeof *(array))
#define GK_MIN(a, b) ((a) < (b) ? (a) : (b))
#define GK_MAX(a, b) ((a) > (b) ? (a) : (b))

/* -1, 0 or 1, for sorting. */
#define GK_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline uint64_t gk_round_up(uint64_t size, uint64_t multiple)
{
    return (size + multiple - 1) / multiple * multiple;
}

#endif
