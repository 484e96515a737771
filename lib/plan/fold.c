/* A UNet's convolutions have rows of 3, and its linear layers often of 320, which blocks do not fit. ComfyUI
 * takes them recut into rows of 256, with the true shape in a key. */
#include <stdlib.h>

#include "arch/diffusion.h"
#include "base/error.h"
#include "plan/steps.h"
#include "recipe/rules.h"

#define FOLDED_COLS 256

static struct gk_tensor fold(const struct gk_tensor *tensor)
{
    struct gk_tensor like = { .rank = 2, .rows = tensor->weights / FOLDED_COLS };

    for (size_t d = 0; d < GK_MAX_RANK; d++)
        like.shape[d] = d == 0 ? FOLDED_COLS : d == 1 ? like.rows : 1;
    return gk_in_shape_of(tensor, &like);
}

/* An imatrix entry is for the columns as they were. */
static bool gains_by_folding(const struct gk_plan *plan, const struct gk_tensor *tensor)
{
    const struct gk_plan_request *request = &plan->request;

    if (tensor->type->kind != GK_KIND_FLOAT || !tensor->weights || tensor->weights % FOLDED_COLS ||
        tensor->weights > INT32_MAX || tensor->name.size + sizeof GK_KEY_ORIGINAL_SHAPE > GK_MAX_NAME_BYTES ||
        tensor->shape[0] % FOLDED_COLS == 0)
        return false;
    if (gk_stays_f32(&request->facts, tensor) || gk_is_raw_in_comfyui(&request->facts, tensor) ||
        (request->imatrix && gk_imatrix_find(request->imatrix, tensor->name)))
        return false;

    struct gk_tensor folded = fold(tensor);
    return !gk_is_kept(&request->facts, &folded);
}

/* A saved recipe quantizes by rules alone. */
static bool quantizes(const struct gk_recipe *recipe)
{
    bool any = gk_is_quantized(gk_preset_base(recipe->preset));
    const struct gk_rule *rule;

    for (size_t i = 0; !any && (rule = gk_rule_at(&recipe->rules, i)); i++)
        any = gk_is_quantized(rule->type);
    return any;
}

int gk_plan_fold_rows(struct gk_plan *plan, struct gk_error *err)
{
    const struct gk_plan_request *request = &plan->request;

    /* A file that names no architecture is stable-diffusion.cpp's, which knows no such key. */
    if (!request->facts.known->folds_rows || !request->facts.architecture.size ||
        !request->output.format->has_keys || !quantizes(request->recipe))
        return 0;
    plan->folded = calloc(plan->tensor_count + 1, sizeof *plan->folded);
    if (!plan->folded)
        return gk_fail_memory(err);
    for (size_t i = 0; i < plan->tensor_count; i++) {
        if (gains_by_folding(plan, plan->tensors[i].source)) {
            plan->folded[i] = fold(plan->tensors[i].source);
            plan->tensors[i].source = &plan->folded[i];
        }
    }
    return 0;
}

int gk_plan_shape_keys(const struct gk_plan *plan, struct gk_metadata *metadata, struct gk_error *err)
{
    for (size_t i = 0; plan->folded && i < plan->tensor_count; i++) {
        const struct gk_tensor *source = plan->tensors[i].source;
        const struct gk_tensor *unfolded = gk_model_find_tensor(plan->request.model, source->name.bytes);

        /* The input may have a record already. */
        if (unfolded && unfolded != source && !gk_has_shape_record(metadata, source))
            GK_TRY(gk_record_shape(metadata, unfolded, err));
    }
    return 0;
}
