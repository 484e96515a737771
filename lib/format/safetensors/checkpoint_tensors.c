#include "format/safetensors/checkpoint_tensors.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "codec/floats.h"
#include "model/bounds.h"

#define DIFFUSION_PREFIX "model.diffusion_model."

/* A SUFFIX that starts with a dot replaces ".weight". Any other is added to the whole name. */
static struct gk_tensor *find_beside(const struct gk_model *model, const struct gk_tensor *weight,
                                     const char *suffix)
{
    char name[GK_MAX_NAME_BYTES + 32];

    if (*suffix == '.' && !gk_text_ends_with(weight->name, ".weight"))
        return NULL;
    snprintf(name, sizeof name, "%.*s%s", (int)(weight->name.size - (*suffix == '.' ? strlen(".weight") : 0)),
             weight->name.bytes, suffix);
    return (struct gk_tensor *)gk_model_find_tensor(model, name);
}

/* Names stay until the end, since tensors are looked up by them. */
static void drop(struct gk_tensor *tensor)
{
    if (tensor)
        tensor->type = NULL;
}

static int fold_scale(const struct gk_model *model, struct gk_tensor *weight, struct gk_tensor *scale,
                      struct gk_error *err)
{
    uint32_t bits = 0;

    if (scale->weights != 1 || scale->storage || scale->type->kind != GK_KIND_FLOAT ||
        scale->bytes > sizeof bits)
        return gk_fail(err, GK_EUNSUPPORTED,
                       "%s: tensor %s: only FP8 with one scale for a whole tensor can be read; use the "
                       "model's BF16 release",
                       gk_tensor_path(model, scale), scale->name.bytes);
    GK_TRY(gk_model_read(model, scale, &bits, err));
    weight->stored_scale *= scale->type_id == GK_TYPE_F32   ? gk_bits_float(bits)
                            : scale->type_id == GK_TYPE_F16 ? gk_from_f16(bits)
                                                            : gk_from_bf16(bits);
    weight->type_id = GK_TYPE_F32;
    weight->type = gk_type_by_id(GK_TYPE_F32);
    weight->bytes = weight->weights * sizeof(float);
    drop(scale);
    return 0;
}

/* Scales of activations mean nothing once the weights have left FP8. */
static int fold_scales(const struct gk_model *model, struct gk_tensor *weight, struct gk_error *err)
{
    static const char *const scales[] = { ".scale_weight", ".scale", "_scale", "_scale_inv" };
    static const char *const unused[] = { ".scale_input", ".input_scale" };

    for (size_t i = 0; i < GK_COUNT(scales); i++) {
        struct gk_tensor *scale = find_beside(model, weight, scales[i]);

        if (scale && scale->type)
            GK_TRY(fold_scale(model, weight, scale, err));
    }
    for (size_t i = 0; i < GK_COUNT(unused); i++)
        drop(find_beside(model, weight, unused[i]));
    return 0;
}

static bool is_of_diffusion(const struct gk_tensor *tensor)
{
    return gk_text_starts_with(tensor->name, DIFFUSION_PREFIX);
}

/* Returns how many tensors were left out as not the diffusion model's. */
static size_t sweep(struct gk_header *header, bool bundled)
{
    size_t kept = 0, others = 0, cut = bundled ? strlen(DIFFUSION_PREFIX) : 0;

    for (size_t i = 0; i < header->tensor_count; i++) {
        struct gk_tensor tensor = header->tensors[i];
        char *name = (char *)tensor.name.bytes;

        if (!tensor.type || (bundled && !is_of_diffusion(&tensor))) {
            others += tensor.type != NULL;
            free(name);
            continue;
        }
        tensor.name.size -= cut;
        memmove(name, name + cut, tensor.name.size + 1);
        header->tensors[kept++] = tensor;
    }
    header->tensor_count = kept;
    return others;
}

int gk_checkpoint_tidy(struct gk_model *model, const struct gk_open_options *options, struct gk_error *err)
{
    size_t others = 0;
    bool bundled = false;

    for (size_t i = 0; i < model->tensor_count; i++)
        bundled |= is_of_diffusion(model->tensors[i]);
    for (size_t i = 0; i < model->tensor_count; i++) {
        struct gk_tensor *tensor = (struct gk_tensor *)model->tensors[i];

        if (tensor->storage && tensor->type && (!bundled || is_of_diffusion(tensor)))
            GK_TRY(fold_scales(model, tensor, err));
    }
    /* ComfyUI's mark of a file that has such scales. */
    drop((struct gk_tensor *)gk_model_find_tensor(model,
                                                  bundled ? DIFFUSION_PREFIX "scaled_fp8" : "scaled_fp8"));
    model->tensor_count = 0;
    for (size_t i = 0; i < model->shard_count; i++) {
        others += sweep(&model->shards[i].header, bundled);
        model->tensor_count += model->shards[i].header.tensor_count;
    }
    if (others)
        gk_notify(options, "%s: %zu tensors are not the diffusion model's, and are left out",
                  model->shards[0].input.path, others);
    return 0;
}
