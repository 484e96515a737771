#include "model/packed/blocks.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/util.h"
#include "codec/floats.h"
#include "model/packed/row.h"
#include "model/packed/view.h"
#include "model/view.h"

#define SAMPLED_SCALES 256

static const struct gk_type *holder_of(const struct gk_packing *packing)
{
    uint32_t scale_type = packing->parts[GK_PACKED_SCALES]->type->id;
    bool has_whole_blocks = packing->group_cols % 32 == 0 || packing->group_cols >= packing->cols;

    if (packing->levels == GK_E2M1_LEVELS)
        return gk_type_by_id(packing->group_cols == 16 ? GK_TYPE_NVFP4 : GK_TYPE_MXFP4);
    if (packing->levels != GK_INTEGER_LEVELS || !packing->is_in_order || !has_whole_blocks ||
        (scale_type != GK_TYPE_F16 && scale_type != GK_TYPE_BF16))
        return NULL;
    if (packing->is_symmetric && packing->bits <= 4)
        return gk_type_by_id(GK_TYPE_Q4_0);
    return packing->is_symmetric || packing->bits < 8 ? gk_type_by_id(GK_TYPE_Q8_0) : NULL;
}

static const struct gk_type *common_holder(const struct gk_tensor *tensor)
{
    const struct gk_view *view = tensor->view;
    const struct gk_packing *packing = gk_packing_of_view(tensor);

    if (!packing && !(view && view->whole_run))
        return NULL;

    const struct gk_type *type = packing ? holder_of(packing) : common_holder(view->sources);
    for (size_t i = 1; !packing && type && i < view->source_count; i++)
        type = common_holder(&view->sources[i]) == type ? type : NULL;
    return type && (packing ? packing->cols : view->whole_run) % type->block_weights == 0 ? type : NULL;
}

/* F16 holds a BF16 scale from 2^-17 up. Smaller ones are those of nearly dead groups, unless the whole matrix
 * is faint, which its first ones show. Reading all would take a pass over a sixteenth of the model. */
static int has_faint_scales(const struct gk_model *model, const struct gk_tensor *scales, bool *out,
                            struct gk_error *err)
{
    uint64_t rows = GK_MIN(SAMPLED_SCALES / scales->shape[0] + 1, scales->rows),
             count = rows * scales->shape[0];
    uint16_t *stored = malloc(count * sizeof *stored);
    int status = stored ? gk_model_read_start(model, scales, count * sizeof *stored, stored, err)
                        : gk_fail_memory(err);
    size_t rounded = 0;

    for (size_t i = 0; !status && i < count; i++) {
        float scale = gk_from_bf16(stored[i]);

        rounded += !isnan(scale) && gk_from_f16(gk_to_f16(scale)) != scale;
    }
    *out = rounded > count / 16;
    free(stored);
    return status;
}

int gk_find_exact_type(const struct gk_model *model, const struct gk_tensor *tensor,
                       const struct gk_type **out, struct gk_error *err)
{
    bool is_faint = false;

    if (!(*out = common_holder(tensor)))
        return 0;
    while (!gk_packing_of_view(tensor))
        tensor = tensor->view->sources;

    const struct gk_tensor *scales = gk_packing_of_view(tensor)->parts[GK_PACKED_SCALES];
    if (scales->type->id == GK_TYPE_BF16)
        GK_TRY(has_faint_scales(model, scales, &is_faint, err));
    *out = is_faint ? NULL : *out;
    return 0;
}

/* A view has its own copies of its sources. */
void gk_view_as_blocks(struct gk_tensor *tensor, const struct gk_type *type)
{
    for (size_t i = 0; !gk_packing_of_view(tensor) && i < tensor->view->source_count; i++)
        gk_view_as_blocks((struct gk_tensor *)&tensor->view->sources[i], type);
    tensor->type = type;
    tensor->type_id = type->id;
    tensor->storage = GK_STORED_AS_IS;
    gk_set_shape(tensor, tensor->rank, tensor->shape);
}

/* Counts the packed matrices under TENSOR, and if OUT is not NULL, copies them there. */
static size_t list_matrices(const struct gk_tensor *tensor, enum gk_packed_part part, struct gk_tensor *out,
                            bool *have_part)
{
    size_t count = 0;

    if (gk_packing_of_view(tensor)) {
        *have_part &= gk_packing_of_view(tensor)->parts[part] != NULL;
        if (out)
            *out = *tensor;
        return 1;
    }
    for (size_t i = 0; i < tensor->view->source_count; i++)
        count += list_matrices(&tensor->view->sources[i], part, out ? out + count : NULL, have_part);
    return count;
}

bool gk_has_factors(const struct gk_tensor *tensor, enum gk_packed_part part)
{
    bool have_part = true;

    return list_matrices(tensor, part, NULL, &have_part) == tensor->shape[2] && have_part;
}

struct factors {
    struct gk_view view;
    enum gk_packed_part part;
    struct gk_tensor sources[]; /* each matrix, and then any other vector */
};

static int read_factors(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_window window,
                        struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    const struct factors *view = (const struct factors *)tensor->view;
    float *factors = (float *)out;

    for (uint32_t i = 0; i < window.cols; i++) {
        float times = 1;

        GK_TRY(gk_read_packed_factor(model, gk_packing_of_view(&view->sources[window.col + i]), view->part,
                                     reader, &factors[i], err));
        if (view->view.source_count > tensor->weights)
            GK_TRY(gk_tensor_read(model, &view->sources[tensor->weights],
                                  (struct gk_window){ 0, window.col + i, 1, 1 }, reader, (uint8_t *)&times,
                                  err));
        factors[i] *= times;
    }
    return 0;
}

int gk_view_factors(struct gk_model *model, const struct gk_tensor *tensor, enum gk_packed_part part,
                    const struct gk_tensor *times, struct gk_tensor *out, struct gk_error *err)
{
    uint64_t count = tensor->shape[2];
    struct factors *factors = gk_model_allocate(model, sizeof *factors + (count + 1) * sizeof *tensor);

    if (!factors)
        return gk_fail_memory(err);
    factors->view = (struct gk_view){ .read = read_factors,
                                      .sources = factors->sources,
                                      .source_count = count + !!times };
    factors->part = part;
    list_matrices(tensor, part, factors->sources, &(bool){ true });
    if (times)
        factors->sources[count] = *times;
    *out = (struct gk_tensor){ .type = gk_type_by_id(GK_TYPE_F32),
                               .type_id = GK_TYPE_F32,
                               .file = tensor->file,
                               .offset = tensor->offset,
                               .view = &factors->view };
    gk_set_shape(out, 1, &count);
    return 0;
}
