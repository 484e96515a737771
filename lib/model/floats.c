#include "model/floats.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "codec/floats.h"
#include "codec/unpack.h"

#define EXPONENT 0x7f800000u

int gk_check_widening(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_error *err)
{
    GK_TRY(gk_tensor_check_readable(model, tensor, err));
    if (tensor->layout == GK_LAYOUT_GGUF && !gk_is_only_copied(tensor->type) && tensor->weights &&
        tensor->shape[0] <= UINT32_MAX)
        return 0;
    return gk_fail(err, GK_EUNSUPPORTED, "%s: tensor %s: %s", gk_tensor_path(model, tensor),
                   tensor->name.bytes,
                   tensor->layout == GK_LAYOUT_GGUF ? "has no weights that can be decoded"
                                                    : "is tiled; undo that with gguf-repack --layout gguf");
}

static void widen_quantized(enum gk_type_id type, const uint8_t *row, size_t first, size_t count, float *out)
{
    for (size_t at = 0; at < count; at += GK_GROUP_WEIGHTS) {
        struct gk_group group = gk_unpack(type, row, (uint32_t)((first + at) / GK_GROUP_WEIGHTS));

        for (int i = 0; i < GK_GROUP_WEIGHTS; i++)
            out[at + (size_t)i] = gk_group_weight(group, i);
    }
}

GK_FOR_EACH_ISA static void widen_halves(bool is_f16, const uint16_t *restrict in, size_t count,
                                         float *restrict out)
{
    for (size_t i = 0; is_f16 && i < count; i++)
        out[i] = gk_from_f16(in[i]);
    for (size_t i = 0; !is_f16 && i < count; i++)
        out[i] = gk_from_bf16(in[i]);
}

void gk_widen(const struct gk_type *type, const uint8_t *row, size_t first, size_t count, float *out)
{
    if (type->kind != GK_KIND_FLOAT)
        widen_quantized((enum gk_type_id)type->id, row, first, count, out);
    else if (type->id == GK_TYPE_F32)
        memcpy(out, row + first * sizeof *out, count * sizeof *out);
    else if (type->id != GK_TYPE_F64)
        widen_halves(type->id == GK_TYPE_F16, (const uint16_t *)row + first, count, out);
    else
        for (size_t i = 0; i < count; i++)
            out[i] = (float)((const double *)row)[first + i];
}

GK_FOR_EACH_ISA static bool narrow(uint32_t type, const float *restrict weights, size_t count,
                                   void *restrict out)
{
    uint16_t *halves = out;
    uint32_t largest = 0;

    for (size_t i = 0; i < count; i++) {
        uint32_t exponent = gk_float_bits(weights[i]) & EXPONENT;

        largest = exponent > largest ? exponent : largest;
    }
    if (type == GK_TYPE_F32)
        memcpy(out, weights, count * sizeof *weights);
    for (size_t i = 0; type == GK_TYPE_F16 && i < count; i++)
        halves[i] = gk_to_f16(weights[i]);
    for (size_t i = 0; type == GK_TYPE_BF16 && i < count; i++)
        halves[i] = gk_to_bf16(weights[i]);
    return largest != EXPONENT;
}

bool gk_narrow(const struct gk_type *type, const float *weights, size_t count, uint8_t *out)
{
    return narrow(type->id, weights, count, out);
}

int gk_read_floats(const struct gk_model *model, const struct gk_tensor *tensor, uint64_t row, uint32_t rows,
                   struct gk_reader *reader, float *out, struct gk_error *err)
{
    struct gk_window window = { row, 0, rows, (uint32_t)tensor->shape[0] };
    size_t row_bytes = gk_row_bytes(tensor->type, window.cols);

    if (tensor->type->id == GK_TYPE_F32)
        return gk_tensor_read(model, tensor, window, reader, (uint8_t *)out, err);

    uint8_t *stored = malloc(rows * row_bytes);
    int status = stored ? gk_tensor_read(model, tensor, window, reader, stored, err) : gk_fail_memory(err);
    for (size_t i = 0; !status && i < rows; i++)
        gk_widen(tensor->type, stored + i * row_bytes, 0, window.cols, out + i * window.cols);
    free(stored);
    return status;
}
