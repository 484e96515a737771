/* Which type each tensor gets. */
#include "base/text.h"
#include "base/util.h"
#include "plan/plan.h"

/* llama.cpp's operations want these as they are: norms, routers, position tables, short convolutions. */
static const char *const kept_names[] = { "position_embd.weight", "token_types.weight" };
static const char *const kept_parts[] = {
    "_norm.weight",
    "ffn_gate_inp.weight",
    "attn_rel_b.weight",
    "ssm_conv1d",
    "shortconv.conv.weight",
    "altup",
    "laurel",
    "per_layer_model_proj",
    "time_mix_first.weight",
    "time_mix_lerp_fused.weight",
    "time_mix_decay_w1.weight",
    "time_mix_decay_w2.weight",
    "time_mix_g1.weight",
    "time_mix_g2.weight",
    "time_mix_a0.weight",
    "time_mix_a1.weight",
    "time_mix_a2.weight",
    "time_mix_v0.weight",
    "time_mix_v1.weight",
    "time_mix_v2.weight",
    "time_mix_w0.weight",
    "time_mix_w1.weight",
    "time_mix_w2.weight",
    ".patch_embd",
    ".patch_merger",
    ".position_embd",
    ".rel_pos",
    "sam.neck.",
    "sam.net_",
    "sam.pos_embd",
    "ffn_gate_tid2eid.weight",
    "indexer.k_proj.weight",
    "indexer.q_proj.weight",
    "a.rvq.codebook",
    "mm.a.code_embd",
};

static bool is_kept(const struct gk_tensor *tensor)
{
    if (tensor->rows == 1 || !gk_text_ends_with(tensor->name, "weight"))
        return true;
    for (size_t i = 0; i < GK_COUNT(kept_names); i++)
        if (gk_text_is(tensor->name, kept_names[i]))
            return true;
    for (size_t i = 0; i < GK_COUNT(kept_parts); i++)
        if (gk_text_contains(tensor->name, kept_parts[i]))
            return true;
    return false;
}

int gk_plan_types(struct gk_plan *plan, struct gk_error *err)
{
    const struct gk_type *base = gk_type_by_id((uint32_t)plan->recipe->preset->base);

    (void)err;
    for (size_t i = 0; i < plan->tensor_count; i++) {
        const struct gk_tensor *source = plan->tensors[i].source;
        enum gk_kind kind = source->type->kind;

        plan->tensors[i].type =
            kind == GK_KIND_INTEGER || (kind == GK_KIND_FLOAT && is_kept(source)) ? source->type : base;
    }
    return 0;
}
