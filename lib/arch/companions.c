#include "arch/companions.h"

#include <stdio.h>
#include <string.h>

#include "arch/facts.h"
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

const struct gk_tensor *gk_find_scaled(const struct gk_model *model, struct gk_text name)
{
    char weight[GK_MAX_NAME_BYTES + sizeof "weight"];

    if (strlen(name.bytes) != name.size || !gk_text_ends_with(name, ".scale"))
        return NULL;
    snprintf(weight, sizeof weight, "%.*sweight", (int)(name.size - strlen("scale")), name.bytes);
    return gk_model_find_tensor(model, weight);
}

bool gk_is_scale_of(const struct gk_tensor *scale, const struct gk_tensor *weight)
{
    return scale && scale->type_id == GK_TYPE_F32 && scale->rows == 1 &&
           (scale->weights == 1 || scale->weights == weight->shape[2]);
}

/* A feed-forward network adds its bias first, and would scale that too. */
bool gk_applies_scale(const struct gk_architecture *known, struct gk_text name, bool has_bias)
{
    const char *rest = gk_name_in_layer(name);

    if (!known->applies_scales || gk_layer_of(name) < 0)
        return false;
    if (gk_is_one_of(rest,
                     GK_WORDS(".attn_q.weight", ".attn_k.weight", ".attn_v.weight", ".attn_output.weight",
                              ".attn_gate.weight", ".ssm_in.weight", ".ssm_out.weight", ".ssm_alpha.weight",
                              ".ssm_beta.weight", ".attn_qkv.weight")))
        return true;
    return !has_bias && gk_is_one_of(rest, GK_WORDS(".ffn_gate.weight", ".ffn_up.weight", ".ffn_down.weight",
                                                    ".ffn_gate_exps.weight", ".ffn_up_exps.weight",
                                                    ".ffn_down_exps.weight", ".ffn_gate_shexp.weight",
                                                    ".ffn_up_shexp.weight", ".ffn_down_shexp.weight"));
}
