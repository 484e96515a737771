#include "recipe/preset.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/util.h"

static const struct gk_preset presets[] = {
    { "F32", 0, GK_TYPE_F32, NULL },
    { "F16", 1, GK_TYPE_F16, NULL },
    { "BF16", 32, GK_TYPE_BF16, NULL },
    { "F64", GK_NO_FILE_TYPE, GK_TYPE_F64, NULL },
    { "Q8_0", 7, GK_TYPE_Q8_0, NULL },
    { "Q6_K", 18, GK_TYPE_Q6_K, NULL },
    { "Q5_K_M", 17, GK_TYPE_Q5_K, "Q5_K" },
    { "Q5_K_S", 16, GK_TYPE_Q5_K, NULL },
    { "Q5_1", 9, GK_TYPE_Q5_1, NULL },
    { "Q5_0", 8, GK_TYPE_Q5_0, NULL },
    { "Q4_K_M", 15, GK_TYPE_Q4_K, "Q4_K" },
    { "Q4_K_S", 14, GK_TYPE_Q4_K, NULL },
    { "Q4_1", 3, GK_TYPE_Q4_1, NULL },
    { "Q4_0", 2, GK_TYPE_Q4_0, NULL },
    { "IQ4_NL", 25, GK_TYPE_IQ4_NL, NULL },
    { "IQ4_XS", 30, GK_TYPE_IQ4_XS, NULL },
    { "NVFP4", 39, GK_TYPE_NVFP4, NULL },
    { "MXFP4_MOE", 38, GK_TYPE_MXFP4, NULL },
    { "Q3_K_L", 13, GK_TYPE_Q3_K, NULL },
    { "Q3_K_M", 12, GK_TYPE_Q3_K, "Q3_K" },
    { "Q3_K_S", 11, GK_TYPE_Q3_K, NULL },
    { "IQ3_M", 27, GK_TYPE_IQ3_S, NULL },
    { "IQ3_S", 26, GK_TYPE_IQ3_S, NULL },
    { "IQ3_XS", 22, GK_TYPE_IQ3_S, NULL },
    { "IQ3_XXS", 23, GK_TYPE_IQ3_XXS, NULL },
    { "Q2_K", 10, GK_TYPE_Q2_K, NULL },
    { "Q2_K_S", 21, GK_TYPE_Q2_K, NULL },
    { "IQ2_M", 29, GK_TYPE_IQ2_S, NULL },
    { "IQ2_S", 28, GK_TYPE_IQ2_XS, NULL },
    { "IQ2_XS", 20, GK_TYPE_IQ2_XS, NULL },
    { "IQ2_XXS", 19, GK_TYPE_IQ2_XXS, NULL },
    { "Q2_0", 41, GK_TYPE_Q2_0, NULL },
    { "TQ2_0", 37, GK_TYPE_TQ2_0, NULL },
    { "TQ1_0", 36, GK_TYPE_TQ1_0, NULL },
    { "IQ1_M", 31, GK_TYPE_IQ1_M, NULL },
    { "IQ1_S", 24, GK_TYPE_IQ1_S, NULL },
    { "Q1_0", 40, GK_TYPE_Q1_0, NULL },
    { "COPY", GK_NO_FILE_TYPE, GK_TYPE_NONE, NULL },

    /* ik_llama.cpp's */
    { "Q8_KV", 149, GK_TYPE_Q8_KV, NULL },
    { "IQ6_K", 142, GK_TYPE_IQ6_K, NULL },
    { "Q6_0", 135, GK_TYPE_Q6_0, NULL },
    { "IQ5_K", 141, GK_TYPE_IQ5_K, NULL },
    { "IQ5_KS", 150, GK_TYPE_IQ5_KS, NULL },
    { "IQ4_K", 140, GK_TYPE_IQ4_K, NULL },
    { "IQ4_KS", 145, GK_TYPE_IQ4_KS, NULL },
    { "IQ4_KSS", 148, GK_TYPE_IQ4_KSS, NULL },
    { "IQ4_KT", 153, GK_TYPE_IQ4_KT, NULL },
    { "IQ3_K", 139, GK_TYPE_IQ3_K, NULL },
    { "IQ3_KS", 154, GK_TYPE_IQ3_KS, NULL },
    { "IQ3_KT", 152, GK_TYPE_IQ3_KT, NULL },
    { "IQ2_KL", 155, GK_TYPE_IQ2_KL, NULL },
    { "IQ2_K", 138, GK_TYPE_IQ2_K, NULL },
    { "IQ2_KS", 147, GK_TYPE_IQ2_KS, NULL },
    { "IQ2_KT", 151, GK_TYPE_IQ2_KT, NULL },
    { "IQ2_BN", 137, GK_TYPE_IQ2_BN, NULL },
    { "IQ1_KT", 156, GK_TYPE_IQ1_KT, NULL },
    { "IQ1_BN", 136, GK_TYPE_IQ1_BN, NULL },
};

const char *gk_preset_name(size_t index)
{
    return index < GK_COUNT(presets) ? presets[index].name : NULL;
}

static bool answers_to(const struct gk_preset *preset, const char *name)
{
    char number[16];

    snprintf(number, sizeof number, "%d", preset->file_type);
    return strcasecmp(preset->name, name) == 0 || (preset->alias && strcasecmp(preset->alias, name) == 0) ||
           (preset->file_type != GK_NO_FILE_TYPE && strcmp(number, name) == 0);
}

const struct gk_preset *gk_preset_find(const char *name)
{
    for (size_t i = 0; i < GK_COUNT(presets); i++)
        if (answers_to(&presets[i], name))
            return &presets[i];
    return NULL;
}

/* But for case and punctuation. */
static bool is_spelt_like(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "_-.");
        b += strspn(b, "_-.");
        if (!*a || strncasecmp(a, b, 1) != 0)
            return !*a && !*b;
    }
}

const struct gk_preset *gk_preset_like(const char *name)
{
    for (size_t i = 0; i < GK_COUNT(presets); i++)
        if (is_spelt_like(presets[i].name, name))
            return &presets[i];
    return NULL;
}

const struct gk_preset *gk_preset_for(const struct gk_type *type)
{
    const struct gk_preset *preset = gk_preset_find(type->id == GK_TYPE_MXFP4 ? "MXFP4_MOE" : type->name);

    return preset && preset->file_type != GK_NO_FILE_TYPE ? preset : NULL;
}

const char *gk_preset_short_name(const char *name)
{
    const struct gk_preset *preset = gk_preset_find(name);

    if (!preset)
        return NULL;
    return preset->alias ? preset->alias : preset->name;
}
