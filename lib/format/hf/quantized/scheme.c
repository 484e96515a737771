#include "format/hf/quantized/scheme.h"

#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "format/hf/bounds.h"
#include "format/hf/json.h"

static const struct {
    const char *name;
    enum gk_method method;
    const char *file; /* where older folders have the settings */
} methods[] = {
    { "fp8", GK_BY_FP8, NULL },
    { "fbgemm_fp8", GK_BY_FP8, NULL },
    { "mxfp4", GK_BY_MXFP4, NULL },
    { "compressed-tensors", GK_BY_COMPRESSED_TENSORS, NULL },
    { "modelopt", GK_BY_MODELOPT, "hf_quant_config.json" },
    { "gptq", GK_BY_GPTQ, "quantize_config.json" },
    { "awq", GK_BY_AWQ, "quant_config.json" },
};

static void refuse(struct gk_draft *draft, const char *name, const char *variant)
{
    gk_refuse_setting(
        draft, GK_EUNSUPPORTED,
        "the weights are already quantized with %s%s%s, which cannot be read; use the model's BF16 "
        "release, or one that gguf-quantized-folders(7) lists",
        name, *variant ? " as " : "", variant);
}

static void add_size(struct gk_draft *draft, struct gk_group_sizes *sizes, const json_t *value)
{
    uint32_t size;

    /* A group of -1 is the whole row. */
    if (!gk_json_u32(value, &size) || !size || size > GK_MAX_SIZE)
        return;
    for (size_t i = 0; i < sizes->count; i++)
        if (sizes->all[i] == size)
            return;
    if (sizes->count < GK_MOST_GROUP_SIZES)
        sizes->all[sizes->count++] = size;
    else
        gk_refuse_setting(draft, GK_ELIMIT, "its sizes of groups exceed the limit of %d",
                          GK_MOST_GROUP_SIZES);
}

/* Settings for some of the layers lie at any depth. */
static void gather(struct gk_draft *draft, json_t *settings, struct gk_scheme *scheme)
{
    const char *key;
    json_t *value;
    size_t index;
    uint32_t bits;

    json_array_foreach(settings, index, value)
    {
        gather(draft, value, scheme);
    }
    json_object_foreach(settings, key, value)
    {
        if (gk_is_one_of(key, GK_WORDS("group_size", "q_group_size"))) {
            add_size(draft, &scheme->cols, value);
        } else if (gk_is_one_of(key, GK_WORDS("weight_block_size", "block_structure"))) {
            add_size(draft, &scheme->rows, json_array_get(value, 0));
            add_size(draft, &scheme->cols, json_array_get(value, 1));
        } else if (!gk_text_ends_with(gk_text_of(key), "_activations")) {
            gather(draft, value, scheme);
        }
    }
    if (gk_json_u32(gk_json_get(settings, "num_bits"), &bits) && bits <= 8)
        scheme->widths |= 1u << bits;
    scheme->is_symmetric &= gk_json_flag(settings, "sym", true) && gk_json_flag(settings, "symmetric", true);
    scheme->is_in_order &=
        !gk_json_flag(settings, "desc_act", false) || gk_json_flag(settings, "static_groups", false);
}

/* A rotation that is not folded into weights has to be applied to the activations as the model runs. */
static void check_transforms(struct gk_draft *draft, const json_t *settings)
{
    json_t *groups = gk_json_get(gk_json_get(settings, "transform_config"), "config_groups"), *group, *use;
    const char *name;

    json_object_foreach(groups, name, group)
    {
        for (size_t i = 0; (use = gk_json_item(gk_json_get(group, "apply"), i)); i++)
            if (!gk_text_starts_with(gk_text_of(gk_json_text(use, "location")), "weight_"))
                refuse(draft, "rotated activations", "");
    }
}

/* Returns the name of the variant, which several settings may give, or an empty one. */
static const char *check_variant(struct gk_draft *draft, const json_t *settings, const char *method,
                                 const char *const *keys, const char *const *known)
{
    const char *variant = "";

    for (; *keys && !*variant; keys++)
        variant = gk_json_text(settings, *keys);
    while (*known && strcasecmp(variant, *known) != 0)
        known++;
    if (*variant && !*known)
        refuse(draft, method, variant);
    return variant;
}

static void read_method(struct gk_draft *draft, json_t *settings, struct gk_scheme *scheme)
{
    gather(draft, settings, scheme);
    check_transforms(draft, settings);
    if (scheme->method == GK_BY_GPTQ) {
        const char *format = check_variant(draft, settings, "gptq", GK_WORDS("checkpoint_format", "format"),
                                           GK_WORDS("gptq", "gptq_v2"));

        scheme->has_lowered_zeros = strcasecmp(format, "gptq_v2") != 0;
        if (gk_json_flag(settings, "is_marlin_format", false))
            refuse(draft, "gptq", "marlin");
    } else if (scheme->method == GK_BY_AWQ) {
        check_variant(draft, settings, "awq", GK_WORDS("version", "format", "checkpoint_format"),
                      GK_WORDS("gemm"));
        scheme->is_symmetric = false;
    }
}

struct gk_scheme gk_read_scheme(struct gk_draft *draft)
{
    struct gk_scheme scheme = { .is_symmetric = true, .is_in_order = true };
    json_t *settings = gk_setting(draft, "quantization_config"), *file = NULL;

    settings = settings ? settings : gk_setting(draft, "compression_config");

    const char *name = gk_json_text(settings, "quant_method");
    for (size_t i = 0; i < GK_COUNT(methods) && !scheme.method; i++) {
        if (!*name && methods[i].file)
            gk_draft_try(draft, gk_folder_read_json(draft->folder, methods[i].file, &file, draft->err));
        if (file || strcasecmp(name, methods[i].name) == 0)
            scheme.method = methods[i].method;
    }
    if (scheme.method)
        read_method(draft, file ? file : settings, &scheme);
    else if (*name || gk_setting(draft, "quantization") || json_object_size(settings))
        refuse(draft, *name ? name : gk_setting(draft, "quantization") ? "MLX" : "an unnamed scheme", "");
    json_decref(file);
    return scheme;
}

/* Two sizes may give the same count, and then the one without a short group is taken. */
uint32_t gk_group_size(const struct gk_group_sizes *sizes, uint64_t length, uint64_t count)
{
    uint64_t even = count && length % count == 0 ? length / count : 0, found = 0;

    if (count == 1 || count == length || !sizes->count)
        return (uint32_t)even;
    for (size_t i = 0; i < sizes->count; i++)
        if ((length - 1) / sizes->all[i] + 1 == count && (!found || sizes->all[i] == even))
            found = sizes->all[i];
    return (uint32_t)found;
}
