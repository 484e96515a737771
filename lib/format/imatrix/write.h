/* Laying out a calibration file, as gguf-calibration(5) has it. */
#ifndef GK_FORMAT_IMATRIX_WRITE_H
#define GK_FORMAT_IMATRIX_WRITE_H

#include "base/buffer.h"

struct gk_calibration_entry {
    const char *name;
    uint64_t cols, slices;
    uint32_t rank;          /* 0 if it has no summaries of its own */
    uint64_t summaries;     /* one for all the slices, or one for each */
    const char *same_input; /* the entry whose summaries serve it, or NULL */

    /* Where each of its tensors goes, once it is laid out. */
    uint64_t sums_at, counts_at, vectors_at, vector_counts_at;
};

/* Zeroed, it is empty. */
struct gk_calibration {
    struct gk_buffer entries;             /* struct gk_calibration_entry, in order of name */
    struct gk_buffer datasets, unreached; /* char *, which it owns */
    struct gk_buffer digests;             /* text, with spaces between them */
    uint32_t chunks, chunk_size;

    struct gk_buffer header;
    uint64_t bytes; /* of the whole file */
};

/* NULL past the last one. */
struct gk_calibration_entry *gk_calibration_entry(const struct gk_calibration *calibration, size_t index);

/* Makes the header, and gives the entries their places. */
int gk_calibration_lay_out(struct gk_calibration *calibration, struct gk_error *err);
void gk_calibration_free(struct gk_calibration *calibration);

#endif
