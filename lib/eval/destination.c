#include "eval/destination.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "codec/floats.h"
#include "eval/eval.h"
#include "format/alone.h"
#include "io/publish.h"

/* Of a column's squares. It leaves room for their rounding to F16. */
#define MOST_SHARE 0.998f

int gk_destination_open(struct gk_destination *destination, struct gk_error *err)
{
    GK_TRY(gk_output_create(destination->path, 0, &destination->output, err));
    if (!destination->force)
        GK_TRY(gk_check_replacing_calibration(destination->path, destination->calibrated, err));
    return gk_output_open(destination->output, err);
}

int gk_destination_begin(const struct gk_destination *destination, const struct gk_calibration *calibration,
                         struct gk_error *err)
{
    GK_TRY(gk_output_write(destination->output, calibration->bytes - 1, "", 1, err));
    return gk_output_write(destination->output, 0, calibration->header.bytes, calibration->header.size, err);
}

/* Shortens the vectors in any column where they would explain more than all of it. SHARES starts as zeros. */
static bool pack(const float *vectors, size_t cols, size_t rank, float *shares, uint16_t *out)
{
    bool is_finite = true;

    for (size_t i = 0; i < rank; i++)
        for (size_t col = 0; col < cols; col++)
            shares[col] += vectors[i * cols + col] * vectors[i * cols + col];
    for (size_t col = 0; col < cols; col++) {
        is_finite &= isfinite(shares[col]);
        shares[col] = shares[col] > MOST_SHARE ? sqrtf(MOST_SHARE / shares[col]) : 1;
    }
    for (size_t i = 0; i < rank; i++)
        for (size_t col = 0; col < cols; col++)
            out[i * cols + col] = gk_to_f16(vectors[i * cols + col] * shares[col]);
    return is_finite;
}

int gk_destination_put_summary(const struct gk_destination *destination,
                               const struct gk_calibration_entry *entry, uint64_t summary,
                               const float *vectors, float count, struct gk_error *err)
{
    size_t bytes = entry->cols * entry->rank * sizeof(uint16_t);
    float *shares = calloc(entry->cols, sizeof *shares);
    uint16_t *halves = malloc(bytes);
    int status = shares && halves ? 0 : gk_fail_memory(err);

    if (!status && !pack(vectors, entry->cols, entry->rank, shares, halves))
        status =
            gk_fail(err, GK_EVALUE, "tensor %s: its correlations overflowed; try --device cpu, or --rank 0",
                    entry->name);
    if (!status)
        status =
            gk_output_write(destination->output, entry->vectors_at + summary * bytes, halves, bytes, err);
    free(shares);
    free(halves);
    GK_TRY(status);
    return gk_output_write(destination->output, entry->vector_counts_at + summary * sizeof count, &count,
                           sizeof count, err);
}

int gk_destination_publish(struct gk_destination *destination, struct gk_error *err)
{
    return gk_publish((struct gk_publication){ .outputs = &destination->output, .count = 1, .sync = true },
                      err);
}

static bool is_model(const char *path)
{
    struct gk_model *model = NULL;
    struct gk_error ignored;
    bool opens = gk_model_open_alone(path, GK_HEADERS_ONLY, &model, &ignored) == 0;

    gk_model_close(model);
    return opens;
}

int gk_check_score_card(const char *path, bool force, const struct gk_corpus *corpus, struct gk_error *err)
{
    struct gk_output *trial;

    GK_TRY(gk_output_create(path, 0, &trial, err));

    int status = 0;
    if (trial->earlier.st_mode && (gk_corpus_has_file(corpus, path) || is_model(path)))
        status = gk_fail(err, GK_EUSAGE, "%s: is a text or a model; choose another name for the table", path);
    if (!status && !force)
        status = gk_check_replacing_score_card(path, err);
    if (!status)
        status = gk_output_open(trial, err);
    gk_output_close(trial);
    return status;
}
