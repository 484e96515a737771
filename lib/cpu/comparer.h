/* Comparisons on the CPU. */
#ifndef GK_CPU_COMPARER_H
#define GK_CPU_COMPARER_H

#include "cpu/kernels.h"

/* What a slot needs for them. Zeroed, it is ready. */
struct gk_comparer {
    float reference[GK_ROW_PIECE], decoded[GK_ROW_PIECE]; /* a row of each */
    float activations[GK_ROW_PIECE];
    uint32_t seed, first_activation, activation_count; /* which those are */
    struct gk_findings findings;
};

/* Returns whether every weight is finite. */
bool gk_comparer_run(struct gk_comparer *comparer, const struct gk_isa *isa, const struct gk_slot *slot,
                     const struct gk_comparison *comparison);

#endif
