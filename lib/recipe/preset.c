#include "recipe/preset.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/util.h"

#define ROW(name, file_type, base, alias, traits) \
    { #name, file_type, GK_TYPE_##base, alias, traits, GK_PRESET(name) },

/* Publishers' names for another preset with precise ends. They come last, since its number means that one. */
#define PRECISE(name, mix, file_type, base)                                     \
    {                                                                           \
#name, file_type, GK_TYPE_##base, NULL, GK_PRECISE_ENDS, GK_PRESET(mix) \
    }

/* clang-format off */
static const struct gk_preset presets[] = {
    GK_PRESETS(ROW)
    PRECISE(Q6_K_L,  Q6_K,   18, Q6_K),
    PRECISE(Q5_K_L,  Q5_K_M, 17, Q5_K),
    PRECISE(Q4_K_L,  Q4_K_M, 15, Q4_K),
    PRECISE(Q3_K_XL, Q3_K_L, 13, Q3_K),
    PRECISE(Q2_K_L,  Q2_K,   10, Q2_K),
};
/* clang-format on */

_Static_assert(GK_PRESET_MIXES <= 64, "a set of presets has a bit for each");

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
