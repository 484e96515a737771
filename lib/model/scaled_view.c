#include "model/scaled_view.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/util.h"
#include "codec/floats.h"
#include "model/fp8_view.h"

struct scaled_view {
    struct gk_view view;
    float levels[256]; /* by byte */
    uint64_t run;      /* weights to a scale, which unlike rows stay the same in another shape */
    float scales[];
};

static int read_scaled(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_window window,
                       struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    const struct scaled_view *view = (const struct scaled_view *)tensor->view;
    uint64_t first = window.row * tensor->shape[0] + window.col;
    size_t left = (size_t)window.rows * window.cols;

    GK_TRY(gk_tensor_read_stored(model, tensor, first, left, reader, out, err));

    /* From the end, since the floats take the place of the bytes. */
    while (left) {
        uint64_t step = (first + left - 1) / view->run;
        size_t start = GK_MAX(step * view->run, first) - first;
        float scale = view->scales[step];

        while (left > start) {
            left--;
            memcpy(out + sizeof(float) * left, &(float){ view->levels[out[left]] * scale }, sizeof(float));
        }
    }
    return 0;
}

bool gk_scales_rows(const struct gk_tensor *scale, const struct gk_tensor *weight)
{
    if (scale->storage || scale->type->kind != GK_KIND_FLOAT || scale->type_id == GK_TYPE_F64)
        return false;
    return scale->weights == 1 ||
           (scale->weights && weight->rank > 1 && scale->weights == weight->shape[weight->rank - 1] &&
            scale->weights == scale->shape[scale->rank - 1]);
}

static void widen_scales(const struct gk_tensor *scale, float *scales)
{
    for (uint64_t i = scale->weights; scale->type_id != GK_TYPE_F32 && i--;) {
        uint16_t bits;

        memcpy(&bits, (const uint8_t *)scales + i * sizeof bits, sizeof bits);
        scales[i] = scale->type_id == GK_TYPE_F16 ? gk_from_f16(bits) : gk_from_bf16(bits);
    }
}

int gk_make_scaled_view(struct gk_model *model, struct gk_tensor *weight, const struct gk_tensor *scale,
                        struct gk_error *err)
{
    struct scaled_view *view = gk_model_allocate(model, sizeof *view + scale->weights * sizeof(float));

    if (!view)
        return gk_fail_memory(err);
    GK_TRY(gk_model_read(model, scale, view->scales, err));
    widen_scales(scale, view->scales);
    view->view.read = read_scaled;
    view->run = weight->weights / scale->weights;
    weight->storage = weight->storage ? weight->storage : GK_STORED_I8;
    for (uint32_t byte = 0; byte < GK_COUNT(view->levels); byte++)
        view->levels[byte] =
            weight->storage == GK_STORED_I8 ? (float)(int8_t)byte : gk_from_fp8(weight->storage, byte);

    weight->view = &view->view;
    weight->stored_scale = scale->weights == 1 ? *view->scales : 1;
    weight->type_id = GK_TYPE_F32;
    weight->type = gk_type_by_id(GK_TYPE_F32);
    weight->bytes = weight->weights * sizeof(float);
    return 0;
}
