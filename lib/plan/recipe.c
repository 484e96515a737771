#include "plan/recipe.h"

#include <stdlib.h>
#include <strings.h>

#include "base/error.h"
#include "base/util.h"

static const struct gk_preset presets[] = {
    { "F32", 0, GK_TYPE_F32 },
    { "F16", 1, GK_TYPE_F16 },
    { "BF16", 32, GK_TYPE_BF16 },
    { "F64", GK_NO_FILE_TYPE, GK_TYPE_F64 },
};

const char *gk_preset_name(size_t index)
{
    return index < GK_COUNT(presets) ? presets[index].name : NULL;
}

int gk_recipe_create(const char *preset, struct gk_recipe **out, struct gk_error *err)
{
    for (size_t i = 0; i < GK_COUNT(presets); i++) {
        if (strcasecmp(presets[i].name, preset) == 0) {
            *out = malloc(sizeof **out);
            if (!*out)
                return gk_fail_memory(err);
            **out = (struct gk_recipe){ .preset = &presets[i], .effort = GK_EFFORT_DEFAULT };
            return 0;
        }
    }
    return gk_fail(err, GK_EUSAGE, "'%s' is not a type that can be written; --help lists them", preset);
}

void gk_recipe_free(struct gk_recipe *recipe)
{
    free(recipe);
}

const char *gk_recipe_preset(const struct gk_recipe *recipe)
{
    return recipe->preset->name;
}
