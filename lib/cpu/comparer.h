/* Comparisons on the CPU. */
#ifndef GK_CPU_COMPARER_H
#define GK_CPU_COMPARER_H

#include "cpu/kernels.h"

/* A slot this small stays in the second-level cache between reading, converting and writing. */
#define GK_CPU_SLOT_BYTES ((size_t)1 << 20)

/* What a slot needs for them. Zeroed up to its tiles, it is ready. */
struct gk_comparer {
    float reference[GK_ROW_PIECE], decoded[GK_ROW_PIECE]; /* a row of each */
    float activations[GK_ROW_PIECE];
    uint32_t seed, first_activation, activation_count; /* which those are */
    struct gk_findings findings;

    /* A chunk has half as many weights as that, and the bulkiest type takes 1.25 bytes for each. */
    _Alignas(16) uint8_t tiles[GK_CPU_SLOT_BYTES / 8 * 5];
};

/* Returns whether every weight is finite. */
bool gk_comparer_run(struct gk_comparer *comparer, const struct gk_isa *isa, const struct gk_slot *slot,
                     const struct gk_comparison *comparison);

#endif
