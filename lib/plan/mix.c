#include "plan/mix.h"

#include "base/text.h"
#include "plan/mix_rules.h"

static const struct gk_mix_rules *rules_for(const struct gk_facts *facts)
{
    return gk_is_diffusion(facts) ? &gk_diffusion_mix : &gk_language_mix;
}

static int index_of(enum gk_role role)
{
    return __builtin_ctz(role);
}

struct gk_mix gk_mix_start(const struct gk_plan *plan)
{
    struct gk_mix mix = { .plan = plan };

    for (size_t i = 0; i < plan->tensor_count; i++)
        mix.totals[index_of(gk_role_of(&plan->request.facts, plan->tensors[i].name))]++;
    return mix;
}

static unsigned when(bool holds, enum gk_condition condition)
{
    return holds ? condition : NOT(condition);
}

static unsigned place_conditions(struct gk_mix *mix, struct gk_text name, enum gk_role role)
{
    const struct gk_facts *facts = &mix->plan->request.facts;
    uint64_t place = mix->turns[index_of(role)]++, count = mix->totals[index_of(role)];

    if (role & (GK_ROLE_UP | GK_ROLE_GATE | GK_ROLE_DOWN) && facts->layers) {
        long layer = gk_layer_of(name);

        count = facts->layers;
        if (facts->experts > 1 && layer >= 0 &&
            !(mix->plan->request.recipe->preset->traits & GK_PLACES_BY_TURN))
            place = (uint64_t)layer;
    }

    bool middle = place >= count / 8 && place < 7 * count / 8;
    return when(place < 2, FIRST_TWO) | when(place < 4, FIRST_FOUR) | when(place < count / 16, FIRST_16TH) |
           when(place < count / 8, FIRST_8TH) | when(middle, MIDDLE) |
           when(!middle || (place - count / 8) % 3 == 2, SPREAD);
}

static bool is_like_70b(const struct gk_facts *facts)
{
    const struct gk_architecture *known = facts->known;

    return known->layers_of_70b && facts->layers == known->layers_of_70b &&
           (!known->only_with_shared_heads || facts->heads != facts->value_heads);
}

static unsigned model_conditions(const struct gk_plan *plan)
{
    const struct gk_facts *facts = &plan->request.facts;

    return when(facts->value_heads && facts->heads / facts->value_heads >= 4, GROUPED) |
           when(facts->experts >= 4, EXPERTS_4_UP) | when(facts->experts == 8, EXPERTS_8) |
           when(is_like_70b(facts), LIKE_70B) | when(facts->known->has_falcon_mix, FALCON) |
           when(plan->request.imatrix != NULL, IMATRIX);
}

const struct gk_type *gk_mix_next(struct gk_mix *mix, const struct gk_planned_tensor *tensor,
                                  enum gk_role role)
{
    const struct gk_mix_rules *rules = rules_for(&mix->plan->request.facts);
    const struct gk_preset *preset = mix->plan->request.recipe->preset;
    const struct gk_type *base = gk_preset_base(preset);
    const uint64_t *shape = tensor->source->shape;
    unsigned holding = model_conditions(mix->plan) | place_conditions(mix, tensor->name, role) |
                       when(gk_is_of_experts(tensor->source), STACKED) |
                       when(shape[0] % base->block_weights != 0, RAGGED);

    if ((preset->traits & GK_PRECISE_ENDS && role & (GK_ROLE_HEAD | GK_ROLE_EMBEDDING)) ||
        gk_matches_any(gk_text_contains, tensor->name, mix->plan->request.facts.known->precise_parts))
        return gk_type_by_id(GK_TYPE_Q8_0);
    for (const struct gk_mix_rule *rule = rules->all; rule < rules->all + rules->count; rule++)
        if (rule->roles & role && !(rule->conditions & ~holding) && rule->presets & preset->bit)
            return rule->type == GK_TYPE_NONE ? base : gk_type_by_id((uint32_t)rule->type);
    return base;
}
