/* An importance matrix, in either of llama-imatrix's formats. One can be larger than our memory, so only
 * its table is held, and importances are read from the file when they are needed. */
#ifndef GK_FORMAT_IMATRIX_IMATRIX_H
#define GK_FORMAT_IMATRIX_IMATRIX_H

#include "base/buffer.h"
#include "io/input.h"

/* The sums of squared activations for one tensor: a row of them for each of its slices. */
struct gk_imatrix_entry {
    struct gk_text name; /* terminated */
    uint64_t values, offset;
    uint64_t counts, counts_offset; /* GGUF: the values are this many equal runs, each with its own count */
    int32_t calls;                  /* legacy: the one count */

    /* Set by gk_imatrix_bind. */
    uint64_t cols;
    float *divisors; /* for each slice; 0 if no token reached it */
};

struct gk_imatrix {
    struct gk_input input;
    bool legacy, big_endian;
    struct gk_imatrix_entry *entries; /* sorted by name */
    size_t entry_count;
    struct gk_buffer dataset; /* the first calibration file's name, unterminated */
    uint32_t chunks;
};

int gk_imatrix_open(const char *path, struct gk_imatrix **out, struct gk_error *err);
void gk_imatrix_close(struct gk_imatrix *imatrix);

struct gk_imatrix_entry *gk_imatrix_find(const struct gk_imatrix *imatrix, struct gk_text name);

/* Readies ENTRY for reading as slices of COLS, which divides its size, and checks every importance. */
int gk_imatrix_bind(const struct gk_imatrix *imatrix, struct gk_imatrix_entry *entry, uint64_t cols,
                    struct gk_error *err);

static inline bool gk_imatrix_fits(const struct gk_imatrix_entry *entry, const struct gk_tensor *tensor)
{
    return entry->values == tensor->shape[0] * tensor->shape[2];
}

/* Binds ENTRY to the rows of TENSOR, and refuses it unless it fits. */
int gk_imatrix_bind_tensor(const struct gk_imatrix *imatrix, struct gk_imatrix_entry *entry,
                           const struct gk_tensor *tensor, struct gk_error *err);

/* Importances FIRST to FIRST + COUNT of a bound entry, all in one slice; zeros if no token reached it.
 * Threads may call it at once, each with its own reader. */
int gk_imatrix_read(const struct gk_imatrix *imatrix, const struct gk_imatrix_entry *entry, uint64_t first,
                    uint32_t count, struct gk_reader *reader, float *out, struct gk_error *err);

int gk_imatrix_check_unchanged(const struct gk_imatrix *imatrix, struct gk_error *err);

#endif
