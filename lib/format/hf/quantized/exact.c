#include "format/hf/quantized/exact.h"

#include <stdio.h>
#include <string.h>

#include "arch/companions.h"
#include "base/error.h"
#include "base/text.h"
#include "codec/types.h"
#include "format/hf/family/match.h"
#include "format/hf/family/tensors.h"
#include "model/packed/blocks.h"

struct name {
    char text[GK_OUR_NAME_BYTES + sizeof "input_scale"];
};

static struct name beside(const struct gk_tensor *weight, const char *suffix)
{
    struct name name;

    snprintf(name.text, sizeof name.text, "%.*s%s", (int)(weight->name.size - strlen("weight")),
             weight->name.bytes, suffix);
    return name;
}

/* Gemma 4 has a scale of its own for each expert's output, under the same name. */
static void add_factors(struct gk_draft *draft, const struct gk_tensor *weight, enum gk_packed_part part,
                        const char *suffix)
{
    const struct gk_tensor *own = gk_drafted(draft, beside(weight, suffix).text);
    struct gk_tensor factors = { 0 };

    gk_draft_try(draft, gk_view_factors(draft->model, weight, part, own, &factors, draft->err));
    gk_add_tensor(draft, beside(weight, suffix).text, factors);
}

static bool keeps_nvfp4(const struct gk_draft *draft, const struct gk_tensor *weight)
{
    const struct gk_tensor *own = gk_drafted(draft, beside(weight, "scale").text);

    return gk_applies_scale(gk_architecture_named(gk_text_of(draft->family->architecture)), weight->name,
                            gk_drafted(draft, beside(weight, "bias").text)) &&
           gk_has_factors(weight, GK_PACKED_FACTOR) &&
           (!own || (gk_is_scale_of(own, weight) && own->weights == weight->shape[2]));
}

void gk_give_exact_types(struct gk_draft *draft)
{
    size_t count = draft->tensors.size / sizeof(struct gk_tensor), unscaled = 0;
    const char *first_unscaled = NULL;

    for (size_t i = 0; i < count && !draft->status; i++) {
        struct gk_tensor tensor = ((struct gk_tensor *)draft->tensors.bytes)[i];
        const struct gk_type *type = NULL;

        if (!gk_needs_f32(tensor.name, &tensor))
            draft->status = gk_find_exact_type(draft->model, &tensor, &type, draft->err);
        if (!type)
            continue;
        if (type->id == GK_TYPE_NVFP4 && !keeps_nvfp4(draft, &tensor)) {
            first_unscaled = unscaled++ ? first_unscaled : tensor.name.bytes;
            continue;
        }
        gk_view_as_blocks(&tensor, type);
        ((struct gk_tensor *)draft->tensors.bytes)[i] = tensor;
        if (type->id == GK_TYPE_NVFP4)
            add_factors(draft, &tensor, GK_PACKED_FACTOR, "scale");
        if (type->id == GK_TYPE_NVFP4 && gk_has_factors(&tensor, GK_PACKED_INPUT_FACTOR))
            add_factors(draft, &tensor, GK_PACKED_INPUT_FACTOR, "input_scale");
    }
    if (unscaled && !draft->status)
        gk_notify(
            draft->folder->options,
            "%s: llama.cpp's %s would not apply the tensor scale of %s, so that is read as F32, and not "
            "kept in NVFP4 (%zu such in all)",
            draft->folder->path, draft->family->architecture, first_unscaled, unscaled);
}
