/* One candidate for each choice, so that their harm is least and their bytes stay within a budget. */
#ifndef GK_PLAN_SIZE_KNAPSACK_H
#define GK_PLAN_SIZE_KNAPSACK_H

#include "plan/size/choices.h"

/* Each choice's candidates must grow in bytes as they fall in harm, and the first ones must fit MOST bytes
 * together. PICKS gets an index for each choice. They come to at least LEAST bytes if any picks were found
 * that do, and otherwise to as many as possible. */
int gk_knapsack_solve(const struct gk_choices *choices, uint64_t least, uint64_t most, uint8_t *picks,
                      struct gk_error *err);

#endif
