/* Tensors, weights and bytes, added up by type. */
#ifndef REPORT_TALLY_H
#define REPORT_TALLY_H

#include <ggufkit.h>

/* Zeroed, it is empty. */
struct tally {
    struct tally_row {
        const char *type;
        uint64_t tensors, weights, bytes;
    } total, *rows;
    size_t count;
    uint64_t sized_weights; /* those of known types */
};

/* A NULL TYPE is an unknown one. */
void tally_add(struct tally *tally, const struct gk_type *type, uint64_t weights, uint64_t bytes);
void tally_sort(struct tally *tally);
double tally_bits(const struct tally *tally);
void tally_print(const struct tally *tally);
void tally_free(struct tally *tally);

#endif
