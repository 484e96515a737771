#include "arch/companions.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "codec/types.h"
#include "model/bounds.h"

const struct gk_tensor *gk_find_companion(const struct gk_model *model, const struct gk_tensor *weight,
                                          const char *suffix)
{
    char name[GK_MAX_NAME_BYTES + sizeof "input_scale"];

    /* Cut at a NUL, the name would lead to another tensor's companion. */
    if (strlen(weight->name.bytes) != weight->name.size || !gk_text_ends_with(weight->name, ".weight"))
        return NULL;
    snprintf(name, sizeof name, "%.*s%s", (int)(weight->name.size - strlen("weight")), weight->name.bytes,
             suffix);
    return gk_model_find_tensor(model, name);
}

bool gk_is_scale_of(const struct gk_tensor *scale, const struct gk_tensor *weight)
{
    return scale && scale->type_id == GK_TYPE_F32 && scale->rows == 1 &&
           (scale->weights == 1 || scale->weights == weight->shape[2]);
}
