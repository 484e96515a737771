#include "format/imatrix/correlations.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/util.h"
#include "codec/floats.h"
#include "codec/types.h"
#include "format/imatrix/keys.h"
#include "model/bounds.h"
#include "model/tensor.h"

#define VECTORS_AT_ONCE 16

static int refuse(const struct gk_imatrix *imatrix, const char *name, const char *why, struct gk_error *err)
{
    return gk_fail(err, GK_EFORMAT, "%s: tensor %s: its correlations %s; calibrate again",
                   imatrix->input.path, name, why);
}

static const struct gk_tensor *find_part(const struct gk_imatrix *imatrix,
                                         const struct gk_imatrix_entry *entry, const char *suffix)
{
    char name[GK_MAX_NAME_BYTES + sizeof GK_VECTORS];

    snprintf(name, sizeof name, "%s%s", entry->name.bytes, suffix);
    return gk_model_find_tensor(imatrix->gguf, name);
}

static bool is_sound(const struct gk_correlations *found, const struct gk_imatrix_entry *entry)
{
    const struct gk_tensor *vectors = found->vectors, *counts = found->counts;

    return vectors && counts && vectors->type_id == GK_TYPE_F16 && counts->type_id == GK_TYPE_F32 &&
           vectors->weights && vectors->rank <= 3 && vectors->shape[0] == entry->values / entry->counts &&
           vectors->shape[1] <= GK_MOST_SUMMARY_VECTORS && counts->weights == vectors->shape[2] &&
           counts->shape[0] == 1 && (counts->weights == 1 || counts->weights == entry->counts);
}

bool gk_has_correlations(const struct gk_imatrix *imatrix)
{
    const struct gk_imatrix *file;

    for (size_t i = 0; (file = gk_imatrix_file(imatrix, i)); i++)
        for (size_t n = 0; file->gguf && n < file->entry_count; n++)
            if (find_part(file, &file->entries[n], GK_VECTORS))
                return true;
    return false;
}

int gk_correlations_find(const struct gk_imatrix *imatrix, const struct gk_imatrix_entry *entry,
                         struct gk_correlations *out, struct gk_error *err)
{
    char key[sizeof GK_KEY_SAME_INPUT + GK_MAX_NAME_BYTES];
    uint64_t version;

    *out = (struct gk_correlations){ 0 };
    if (!entry || !imatrix->gguf ||
        !gk_metadata_unsigned(gk_model_metadata(imatrix->gguf), GK_KEY_CALIBRATION_VERSION, &version))
        return 0;
    if (version > GK_CALIBRATION_VERSION)
        return gk_fail(err, GK_EUNSUPPORTED,
                       "%s: is a calibration file of version %" PRIu64 "; use a newer ggufkit",
                       imatrix->input.path, version);
    snprintf(key, sizeof key, GK_KEY_SAME_INPUT "%s", entry->name.bytes);

    struct gk_text shared = gk_metadata_text(gk_model_metadata(imatrix->gguf), key);
    out->owner = shared.size ? gk_imatrix_find(imatrix, shared) : entry;
    if (!out->owner)
        return refuse(imatrix, entry->name.bytes, "are missing", err);
    out->vectors = find_part(imatrix, out->owner, GK_VECTORS);
    out->counts = find_part(imatrix, out->owner, GK_VECTOR_COUNTS);
    if (!shared.size && !out->vectors)
        return 0;
    if (!is_sound(out, entry) || !is_sound(out, out->owner))
        return refuse(imatrix, entry->name.bytes, "have the wrong type or shape", err);
    out->cols = out->vectors->shape[0];
    out->rank = (uint32_t)out->vectors->shape[1];
    out->summaries = out->vectors->shape[2];
    return 0;
}

/* VECTORS gets those of one summary from FIRST on, which are SOME in number. */
static int read_some(const struct gk_imatrix *imatrix, const struct gk_correlations *correlations,
                     uint64_t summary, uint32_t first, uint32_t some, float *vectors, float *count,
                     struct gk_error *err)
{
    size_t size = some * correlations->cols;
    struct gk_window rows = { summary * correlations->rank + first, 0, some, (uint32_t)correlations->cols };
    uint16_t *halves = malloc(size * sizeof *halves);
    struct gk_reader reader = { 0 };
    int status = halves ? 0 : gk_fail_memory(err);

    if (!status)
        status = gk_tensor_read(imatrix->gguf, correlations->vectors, rows, &reader, (uint8_t *)halves, err);
    if (!status)
        status = gk_tensor_read(imatrix->gguf, correlations->counts, (struct gk_window){ summary, 0, 1, 1 },
                                &reader, (uint8_t *)count, err);

    bool is_in_range = !status && isfinite(*count) && *count >= 0;
    for (size_t i = 0; !status && i < size; i++) {
        vectors[i] = gk_from_f16(halves[i]);
        is_in_range &= fabsf(vectors[i]) <= 1;
    }
    gk_reader_close(&reader);
    free(halves);
    GK_TRY(status);
    return is_in_range ? 0 : refuse(imatrix, correlations->owner->name.bytes, "are out of range", err);
}

int gk_correlations_read(const struct gk_imatrix *imatrix, const struct gk_correlations *correlations,
                         uint64_t summary, float *vectors, float *count, struct gk_error *err)
{
    return read_some(imatrix, correlations, summary, 0, correlations->rank, vectors, count, err);
}

int gk_correlations_explain(const struct gk_imatrix *imatrix, const struct gk_correlations *correlations,
                            uint64_t summary, double *share, float *count, struct gk_error *err)
{
    float *vectors = malloc(VECTORS_AT_ONCE * correlations->cols * sizeof *vectors);
    int status = vectors ? 0 : gk_fail_memory(err);
    double sum = 0;

    for (uint32_t first = 0; !status && first < correlations->rank; first += VECTORS_AT_ONCE) {
        uint32_t some = GK_MIN(correlations->rank - first, VECTORS_AT_ONCE);

        status = read_some(imatrix, correlations, summary, first, some, vectors, count, err);
        for (size_t i = 0; !status && i < some * correlations->cols; i++)
            sum += vectors[i] * vectors[i];
    }
    free(vectors);
    *share = fmin(sum / (double)correlations->cols, 1);
    return status;
}
