#include "model/range_view.h"

#include <stdatomic.h>
#include <stddef.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/util.h"
#include "codec/floats.h"
#include "model/view.h"

#define PIECE_WEIGHTS ((uint64_t)1 << 18)

/* Far beyond any model's, and short of where a square leaves F32's range. */
#define MOST_EXPONENT 40

struct range {
    struct gk_range vectors;
    struct gk_view scales_view, factors_view;
    struct gk_tensor source;
    float limit;
    uint64_t piece_rows, pieces; /* of one matrix */

    /* For each matrix: how many pieces threads have claimed, and then the bits of each piece's largest
     * magnitude plus one, which are 0 until they are known. */
    atomic_uint_least32_t state[];
};

/* Magnitudes are ordered as their bits are. */
static uint32_t largest_of_halves(const uint16_t *weights, size_t count)
{
    int16_t largest = 0;

    for (size_t i = 0; i < count; i++)
        largest = GK_MAX(largest, (int16_t)(weights[i] & 0x7fff));
    return (uint32_t)largest;
}

static float weight_at(enum gk_type_id type, const uint8_t *row, uint32_t col)
{
    if (type == GK_TYPE_F64)
        return (float)((const double *)row)[col];
    return ((const float *)row)[col];
}

static uint32_t largest_bits(const struct gk_type *type, const uint8_t *rows, struct gk_window window)
{
    size_t count = (size_t)window.rows * window.cols;
    enum gk_type_id id = (enum gk_type_id)type->id;
    uint32_t largest = 0;

    if (id == GK_TYPE_BF16)
        return largest_of_halves((const uint16_t *)rows, count) << 16;
    if (id == GK_TYPE_F16)
        return gk_float_bits(gk_from_f16(largest_of_halves((const uint16_t *)rows, count)));
    for (uint32_t i = 0; i < count; i++)
        largest = GK_MAX(largest, gk_float_bits(weight_at(id, rows, i)) & 0x7fffffff);
    return largest;
}

static int measure(const struct gk_model *model, const struct range *range, uint64_t slice, uint64_t piece,
                   struct gk_reader *reader, atomic_uint_least32_t *out, struct gk_error *err)
{
    const struct gk_tensor *source = &range->source;
    uint64_t first = piece * range->piece_rows;
    struct gk_window window = { slice * gk_slice_rows(source) + first, 0,
                                (uint32_t)GK_MIN(range->piece_rows, gk_slice_rows(source) - first),
                                (uint32_t)source->shape[0] };
    uint8_t *rows = malloc(window.rows * gk_row_bytes(source->type, window.cols));
    int status = rows ? gk_tensor_read(model, source, window, reader, rows, err) : gk_fail_memory(err);

    if (!status)
        *out = largest_bits(source->type, rows, window) + 1;
    free(rows);
    return status;
}

/* No thread waits: once all pieces are claimed, it measures any that another has not finished. */
static int find_largest(const struct gk_model *model, struct range *range, uint64_t slice,
                        struct gk_reader *reader, float *out, struct gk_error *err)
{
    atomic_uint_least32_t *claimed = range->state + slice * (range->pieces + 1), *found = claimed + 1;
    uint32_t largest = 0, piece;

    while (*claimed < range->pieces && (piece = (*claimed)++) < range->pieces)
        GK_TRY(measure(model, range, slice, piece, reader, &found[piece], err));
    for (piece = 0; piece < range->pieces; piece++) {
        if (!found[piece])
            GK_TRY(measure(model, range, slice, piece, reader, &found[piece], err));
        largest = GK_MAX(largest, found[piece] - 1);
    }
    *out = gk_bits_float(largest);
    return 0;
}

/* A weight that is not finite is left for the conversion to name. */
static int exponent_for(float largest, float limit)
{
    int exponent = 0;

    if (isfinite(largest) && frexp((double)largest / limit, &exponent) == 0.5)
        exponent--;
    return GK_MIN(GK_MAX(exponent, -MOST_EXPONENT), MOST_EXPONENT);
}

static int read_powers(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_window window,
                       struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    struct range *range = (struct range *)((char *)tensor->view->sources - offsetof(struct range, source));

    for (uint32_t i = 0; i < window.cols; i++) {
        float largest;

        GK_TRY(find_largest(model, range, window.col + i, reader, &largest, err));

        int exponent = exponent_for(largest, range->limit);
        ((float *)out)[i] = ldexpf(1, tensor->view == &range->scales_view ? exponent : -exponent);
    }
    return 0;
}

struct gk_range *gk_range_of(const struct gk_tensor *tensor, float limit)
{
    uint64_t piece_rows = PIECE_WEIGHTS / tensor->shape[0] + 1, slices = tensor->shape[2];
    uint64_t pieces = (gk_slice_rows(tensor) - 1) / piece_rows + 1;
    struct range *range = calloc(1, sizeof *range + slices * (pieces + 1) * sizeof *range->state);

    if (!range)
        return NULL;
    range->source = *tensor;
    range->limit = limit;
    range->piece_rows = piece_rows;
    range->pieces = pieces;
    range->scales_view = range->factors_view =
        (struct gk_view){ .read = read_powers, .sources = &range->source, .source_count = 1 };

    struct gk_tensor vector = { .name = tensor->name,
                                .type = gk_type_by_id(GK_TYPE_F32),
                                .type_id = GK_TYPE_F32,
                                .file = tensor->file,
                                .offset = tensor->offset };
    gk_set_shape(&vector, 1, &slices);
    range->vectors = (struct gk_range){ vector, vector };
    range->vectors.scales.view = &range->scales_view;
    range->vectors.factors.view = &range->factors_view;
    return &range->vectors;
}
