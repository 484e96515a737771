/* Reading and checking an imatrix's importances. */
#include "format/imatrix/imatrix.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"
#include "model/byteorder.h"

#define CHECKED_AT_ONCE 8192

static int read_floats(const struct gk_imatrix *imatrix, uint64_t offset, uint32_t count,
                       struct gk_reader *reader, float *out, struct gk_error *err)
{
    GK_TRY(gk_read(reader, &imatrix->input, offset, out, count * sizeof *out, err));
    if (imatrix->big_endian)
        gk_swap_numbers((uint8_t *)out, sizeof *out, count);
    return 0;
}

int gk_imatrix_read(const struct gk_imatrix *imatrix, const struct gk_imatrix_entry *entry, uint64_t first,
                    uint32_t count, struct gk_reader *reader, float *out, struct gk_error *err)
{
    float divisor = entry->divisors[first / entry->cols];

    if (divisor == 0) {
        memset(out, 0, count * sizeof *out);
        return 0;
    }
    GK_TRY(read_floats(imatrix, entry->offset + first * sizeof *out, count, reader, out, err));
    for (uint32_t i = 0; i < count; i++)
        out[i] /= divisor;
    return 0;
}

static int find_divisor(const struct gk_imatrix *imatrix, struct gk_imatrix_entry *entry, uint64_t slice,
                        struct gk_reader *reader, struct gk_error *err)
{
    float *divisor = &entry->divisors[slice];

    if (imatrix->legacy) {
        *divisor = (float)GK_MAX(entry->calls, 1);
        return 0;
    }

    uint64_t run = slice * entry->cols / (entry->values / entry->counts);
    GK_TRY(read_floats(imatrix, entry->counts_offset + run * sizeof *divisor, 1, reader, divisor, err));
    if (isfinite(*divisor) && *divisor >= 0)
        return 0;
    return gk_fail(err, GK_EVALUE,
                   "%s: tensor %s: expert %" PRIu64 ": the count of tokens is %g; make the imatrix again",
                   imatrix->input.path, entry->name.bytes, slice, (double)*divisor);
}

static int bind_slice(const struct gk_imatrix *imatrix, struct gk_imatrix_entry *entry, uint64_t slice,
                      struct gk_reader *reader, struct gk_error *err)
{
    float piece[CHECKED_AT_ONCE];
    bool all_ones = true;

    GK_TRY(find_divisor(imatrix, entry, slice, reader, err));
    for (uint64_t col = 0; col < entry->cols && entry->divisors[slice] > 0; col += CHECKED_AT_ONCE) {
        uint32_t count = (uint32_t)GK_MIN(entry->cols - col, CHECKED_AT_ONCE);

        GK_TRY(gk_imatrix_read(imatrix, entry, slice * entry->cols + col, count, reader, piece, err));
        for (uint32_t i = 0; i < count; i++) {
            if (!isfinite(piece[i]) || piece[i] < 0)
                return gk_fail(err, GK_EVALUE,
                               "%s: tensor %s: expert %" PRIu64 ", column %" PRIu64
                               ": the importance is %g; make the imatrix again, or drop this entry with "
                               "--exclude-weights",
                               imatrix->input.path, entry->name.bytes, slice, col + i, (double)piece[i]);
            all_ones &= piece[i] == 1;
        }
    }
    /* The legacy format has no count for each expert, and writes ones for those that no token reached. */
    if (imatrix->legacy && all_ones)
        entry->divisors[slice] = 0;
    return 0;
}

int gk_imatrix_bind(const struct gk_imatrix *imatrix, struct gk_imatrix_entry *entry, uint64_t cols,
                    struct gk_error *err)
{
    uint64_t slices = entry->values / cols;
    struct gk_reader reader = { 0 };
    int status = 0;

    if (!imatrix->legacy && entry->values / entry->counts % cols)
        return gk_fail(err, GK_EUSAGE,
                       "%s: tensor %s: has rows of %" PRIu64 " importances, but the model's are %" PRIu64
                       " wide; use this model's own imatrix",
                       imatrix->input.path, entry->name.bytes, entry->values / entry->counts, cols);
    if (entry->divisors && entry->cols == cols)
        return 0;
    free(entry->divisors);
    entry->cols = cols;
    entry->divisors = calloc(slices, sizeof *entry->divisors);
    if (!entry->divisors)
        return gk_fail_memory(err);
    for (uint64_t slice = 0; slice < slices && !status; slice++)
        status = bind_slice(imatrix, entry, slice, &reader, err);
    gk_reader_close(&reader);
    return status;
}

int gk_imatrix_bind_tensor(const struct gk_imatrix *imatrix, struct gk_imatrix_entry *entry,
                           const struct gk_tensor *tensor, struct gk_error *err)
{
    if (gk_imatrix_fits(entry, tensor))
        return gk_imatrix_bind(imatrix, entry, tensor->shape[0], err);
    return gk_fail(err, GK_EUSAGE,
                   "%s: tensor %s: has %" PRIu64 " importances, but the model needs %" PRIu64
                   "; use this model's own imatrix",
                   imatrix->input.path, tensor->name.bytes, entry->values,
                   tensor->shape[0] * tensor->shape[2]);
}

int gk_imatrix_check_unchanged(const struct gk_imatrix *imatrix, struct gk_error *err)
{
    return gk_input_check_unchanged(&imatrix->input, err);
}
