#include "model/packed/view.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"
#include "codec/types.h"
#include "model/packed/panels.h"
#include "model/packed/row.h"
#include "model/packed/shuffled.h"
#include "model/view.h"
#include "model/weight_view.h"

/* Codes that are read at a time stay in the cache. Transposed ones take many reads, so those are not cut. */
#define STRIP_WEIGHTS ((uint32_t)1 << 18)

struct packed {
    struct gk_view view;
    struct gk_packing packing;
    struct gk_tensor parts[];
};

/* Some rows of a part. */
struct held {
    uint8_t *bytes;
    uint64_t first, row_bytes;
};

struct reading {
    const struct gk_model *model;
    const struct gk_packing *packing;
    const struct gk_type *type;
    struct gk_reader *reader;
    struct gk_error *err;

    struct held held[GK_PACKED_GROUPS + 1];
    const uint32_t *groups;             /* NULL if they are in order */
    struct gk_shuffled_group *shuffled; /* NULL unless rows are decoded side by side */
    float factor;

    /* Of the present row. */
    uint8_t *codes, *zeros;
    float *scales;
    uint64_t scales_row;
};

static int hold(struct reading *reading, enum gk_packed_part which, uint64_t first, uint64_t last)
{
    const struct gk_tensor *part = reading->packing->parts[which];
    struct gk_window rows = { first, 0, (uint32_t)(GK_MIN(last + 1, part->rows) - first),
                              (uint32_t)part->shape[0] };
    struct held *held = &reading->held[which];

    free(held->bytes);
    *held = (struct held){ NULL, first, gk_row_bytes(part->type, rows.cols) };
    held->bytes = malloc(rows.rows * held->row_bytes);
    if (!held->bytes)
        return gk_fail_memory(reading->err);
    if (which == GK_PACKED_CODES && reading->packing->order != GK_ROW_ORDER)
        return gk_read_by_panels(reading->packing->panels, reading->model, part, rows, reading->reader,
                                 held->bytes, reading->err);
    return gk_tensor_read(reading->model, part, rows, reading->reader, held->bytes, reading->err);
}

static uint8_t *held_row(const struct reading *reading, enum gk_packed_part which, uint64_t row)
{
    return reading->held[which].bytes + (row - reading->held[which].first) * reading->held[which].row_bytes;
}

static uint64_t codes_row(const struct gk_packing *packing, uint64_t row)
{
    return packing->order == GK_AWQ_ORDER ? row / 8 : row;
}

/* A whole stack may have one scale. */
static uint64_t scales_row(const struct gk_packing *packing, uint64_t row)
{
    return row / packing->rows * (packing->parts[GK_PACKED_SCALES]->rows / packing->slices) +
           row % packing->rows / packing->group_rows;
}

static int refuse(const struct reading *reading, enum gk_packed_part which, const char *why)
{
    const struct gk_tensor *part = reading->packing->parts[which];

    return gk_fail(reading->err, GK_EVALUE, "%s: tensor %s: %s", gk_tensor_path(reading->model, part),
                   part->name.bytes, why);
}

/* compressed-tensors writes -1 for groups that are in order. */
static int read_groups(struct reading *reading)
{
    const struct gk_packing *packing = reading->packing;
    uint32_t count = gk_groups_in_row(packing);

    GK_TRY(hold(reading, GK_PACKED_GROUPS, 0, 0));

    uint32_t *groups = (uint32_t *)held_row(reading, GK_PACKED_GROUPS, 0);
    for (uint32_t col = 0; col < packing->cols; col++) {
        uint32_t in_order = col / packing->group_cols;

        groups[col] = groups[col] == UINT32_MAX ? in_order : groups[col];
        if (groups[col] >= count)
            return refuse(reading, GK_PACKED_GROUPS, "names a group that has no scale; the model is damaged");
        if (groups[col] != in_order)
            reading->groups = groups;
    }
    if (reading->groups && reading->type->id != GK_TYPE_F32)
        return refuse(reading, GK_PACKED_GROUPS,
                      "is out of order, against the model's configuration; there, set desc_act to true and "
                      "static_groups to false");
    return 0;
}

/* Q8_0 has room for any zero point of fewer bits. */
static int unpack_zeros(struct reading *reading, uint64_t row)
{
    const struct gk_packing *packing = reading->packing;
    unsigned middle = 1u << (packing->bits - 1), others = 0, bits = 0;
    uint32_t count = gk_groups_in_row(packing);

    gk_unpack_zeros(packing, row, held_row(reading, GK_PACKED_ZEROS, gk_zeros_row(packing, row)),
                    reading->zeros);
    for (uint32_t group = 0; group < count; group++) {
        others |= reading->zeros[group] ^ middle;
        bits |= reading->zeros[group];
    }
    if (bits >> packing->bits)
        return refuse(reading, GK_PACKED_ZEROS, "is beyond the range of the codes; the model is damaged");
    if (others && packing->is_symmetric && reading->type->id != GK_TYPE_F32)
        return refuse(
            reading, GK_PACKED_ZEROS,
            "is not symmetric, against the model's configuration; mend sym or checkpoint_format there");
    return 0;
}

static void unpack_scales(struct reading *reading, uint64_t row)
{
    uint32_t count = gk_groups_in_row(reading->packing);

    reading->scales_row = row;
    gk_unpack_scales(reading->packing->parts[GK_PACKED_SCALES], held_row(reading, GK_PACKED_SCALES, row),
                     count, reading->scales);
    for (uint32_t group = 0; reading->factor != 1 && group < count; group++)
        reading->scales[group] *= reading->factor;
}

/* Keeps the scales and zero points of row AT, until there are enough rows or STRIP ends. */
static void add_shuffled(const struct reading *reading, struct gk_window strip, uint64_t at, float *out)
{
    size_t place = (at - strip.row) % GK_SHUFFLED_ROWS;
    struct gk_shuffled_rows rows = { held_row(reading, GK_PACKED_CODES, at - place),
                                     reading->held[GK_PACKED_CODES].row_bytes, place + 1, reading->groups,
                                     reading->shuffled };

    for (uint32_t group = 0, count = gk_groups_in_row(reading->packing); group < count; group++) {
        reading->shuffled[group].scales[place] = reading->scales[group];
        reading->shuffled[group].zeros[place] = reading->zeros[group];
    }
    if (rows.count == GK_SHUFFLED_ROWS || at + 1 == strip.row + strip.rows)
        gk_shuffled_to_floats(reading->packing, rows, out - place * strip.cols);
}

static int write_row(const struct reading *reading, struct gk_window strip, uint64_t at, uint8_t *out)
{
    const struct gk_packing *packing = reading->packing;
    const uint8_t *stored = held_row(reading, GK_PACKED_CODES, codes_row(packing, at));
    struct gk_packed_row row = { gk_unpack_codes(packing, at, stored, reading->codes), reading->scales,
                                 reading->zeros, reading->groups };

    if (reading->type->id == GK_TYPE_F32)
        gk_row_to_floats(packing, &row, (uint32_t)strip.col, strip.cols, (float *)out);
    else if (!gk_row_to_blocks(packing, &row, reading->type, (uint32_t)strip.col, strip.cols, out))
        return refuse(reading, GK_PACKED_SCALES,
                      "has a scale that is huge or not finite; the model is damaged");
    return 0;
}

static int read_strip(struct reading *reading, struct gk_window window, uint8_t *out)
{
    const struct gk_packing *packing = reading->packing;
    uint64_t last = window.row + window.rows - 1;

    GK_TRY(hold(reading, GK_PACKED_CODES, codes_row(packing, window.row), codes_row(packing, last)));
    GK_TRY(hold(reading, GK_PACKED_SCALES, scales_row(packing, window.row), scales_row(packing, last)));
    if (packing->parts[GK_PACKED_ZEROS])
        GK_TRY(hold(reading, GK_PACKED_ZEROS, gk_zeros_row(packing, window.row),
                    gk_zeros_row(packing, last + 1)));
    for (uint64_t at = window.row; at <= last; at++, out += gk_row_bytes(reading->type, window.cols)) {
        if (scales_row(packing, at) != reading->scales_row)
            unpack_scales(reading, scales_row(packing, at));
        if (packing->parts[GK_PACKED_ZEROS])
            GK_TRY(unpack_zeros(reading, at));
        if (reading->shuffled)
            add_shuffled(reading, window, at, (float *)out);
        else
            GK_TRY(write_row(reading, window, at, out));
    }
    return 0;
}

static int read_strips(struct reading *reading, struct gk_window window, uint8_t *out)
{
    const struct gk_packing *packing = reading->packing;
    uint32_t step = packing->order == GK_ROW_ORDER
                        ? (uint32_t)gk_round_up(STRIP_WEIGHTS / packing->cols + 1, GK_SHUFFLED_ROWS)
                        : window.rows;

    memset(reading->zeros, 1 << (packing->bits - 1), gk_groups_in_row(packing));
    if (packing->parts[GK_PACKED_GROUPS])
        GK_TRY(read_groups(reading));
    if (reading->groups && window.rows > 1 && gk_can_decode_side_by_side(packing) &&
        !(reading->shuffled = calloc(gk_groups_in_row(packing), sizeof *reading->shuffled)))
        return gk_fail_memory(reading->err);
    /* Blocks leave the factor to a tensor of its own. */
    if (packing->parts[GK_PACKED_FACTOR] && reading->type->id == GK_TYPE_F32)
        GK_TRY(gk_read_packed_factor(reading->model, packing, GK_PACKED_FACTOR, reading->reader,
                                     &reading->factor, reading->err));
    for (uint32_t done = 0; done < window.rows; done += step) {
        struct gk_window strip = { window.row + done, window.col, GK_MIN(step, window.rows - done),
                                   window.cols };

        GK_TRY(read_strip(reading, strip, out + done * gk_row_bytes(reading->type, window.cols)));
    }
    return 0;
}

static int read_packed(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_window window,
                       struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    const struct gk_packing *packing = &((const struct packed *)tensor->view)->packing;
    struct reading reading = { .model = model,
                               .packing = packing,
                               .type = tensor->type,
                               .reader = reader,
                               .err = err,
                               .factor = 1,
                               .codes = malloc(gk_round_up(packing->cols, 32)),
                               .zeros = malloc(gk_groups_in_row(packing)),
                               .scales = malloc(gk_groups_in_row(packing) * sizeof(float)),
                               .scales_row = UINT64_MAX };
    int status = reading.codes && reading.zeros && reading.scales ? read_strips(&reading, window, out)
                                                                  : gk_fail_memory(err);

    for (size_t i = 0; i < GK_COUNT(reading.held); i++)
        free(reading.held[i].bytes);
    free(reading.codes);
    free(reading.zeros);
    free(reading.scales);
    free(reading.shuffled);
    return status;
}

int gk_read_packed_factor(const struct gk_model *model, const struct gk_packing *packing,
                          enum gk_packed_part part, struct gk_reader *reader, float *out,
                          struct gk_error *err)
{
    float stored;

    GK_TRY(gk_tensor_read(model, packing->parts[part], (struct gk_window){ 0, 0, 1, 1 }, reader,
                          (uint8_t *)&stored, err));
    gk_unpack_scales(packing->parts[part], &stored, 1, out);
    if (packing->has_dividing_factors)
        *out = 1 / *out;
    return 0;
}

/* Makes PART a matrix with a row for each row of weights, or for several. FP8 stays bytes. */
static int put_in_rows(struct gk_model *model, const struct gk_packing *packing, enum gk_packed_part which,
                       struct gk_tensor *part, struct gk_error *err)
{
    uint64_t length = which == GK_PACKED_CODES   ? part->weights / packing->rows / packing->slices
                      : which <= GK_PACKED_ZEROS ? gk_groups_in_row(packing)
                                                 : part->weights;

    part->view = NULL;
    part->stored_type = NULL;
    if (part->storage)
        part->type = gk_type_by_id(part->type_id = GK_TYPE_I8);
    if (packing->order != GK_ROW_ORDER && which <= GK_PACKED_ZEROS)
        return gk_view_transpose(model, part, err);
    gk_set_shape(part, 2, (uint64_t[]){ length, part->weights / length });
    return 0;
}

int gk_view_packed(struct gk_model *model, const struct gk_packing *packing, struct gk_tensor *out,
                   struct gk_error *err)
{
    const struct gk_tensor *codes = packing->parts[GK_PACKED_CODES];
    size_t count = 0;

    for (enum gk_packed_part which = 0; which < GK_PACKED_PARTS; which++)
        count += packing->parts[which] != NULL;

    struct packed *packed = gk_model_allocate(model, sizeof *packed + count * sizeof *packed->parts);
    if (!packed)
        return gk_fail_memory(err);
    packed->view = (struct gk_view){ .read = read_packed, .sources = packed->parts };
    packed->packing = *packing;
    for (enum gk_packed_part which = 0; which < GK_PACKED_PARTS; which++) {
        if (!packing->parts[which])
            continue;

        struct gk_tensor *part = &packed->parts[packed->view.source_count++];
        *part = *packing->parts[which];
        packed->packing.parts[which] = part;
        GK_TRY(put_in_rows(model, packing, which, part, err));
    }
    *out = *codes;
    out->view = &packed->view;
    out->type = gk_type_by_id(out->type_id = GK_TYPE_F32);
    out->stored_type = NULL;
    out->storage = codes->storage ? codes->storage : packing->is_signed ? GK_STORED_I8 : GK_STORED_PACKED;
    gk_set_shape(out, codes->rank > 2 ? 3 : 2, (uint64_t[]){ packing->cols, packing->rows, packing->slices });
    return 0;
}

const struct gk_packing *gk_packing_of_view(const struct gk_tensor *tensor)
{
    return tensor->view && tensor->view->read == read_packed ? &((const struct packed *)tensor->view)->packing
                                                             : NULL;
}
