#include "plan/mix.h"

#include "base/text.h"
#include "base/util.h"

static const struct gk_mix_tables *tables_for(const struct gk_facts *facts)
{
    return facts->diffusion ? &gk_diffusion_mix : &gk_language_mix;
}

static int index_of(enum gk_role role)
{
    return __builtin_ctz(role);
}

enum gk_role gk_role_of(const struct gk_facts *facts, struct gk_text name)
{
    const struct gk_mix_tables *tables = tables_for(facts);

    for (const struct gk_role_name *row = tables->roles; row < tables->roles + tables->role_count; row++)
        if ((row->is ? gk_text_is(name, row->is) : gk_text_contains(name, row->has)) &&
            (!row->also_has || gk_text_contains(name, row->also_has)))
            return row->role;
    return OTHER;
}

struct gk_mix gk_mix_start(const struct gk_plan *plan)
{
    struct gk_mix mix = { .plan = plan };

    for (size_t i = 0; i < plan->tensor_count; i++)
        mix.totals[index_of(gk_role_of(&plan->facts, plan->tensors[i].name))]++;
    return mix;
}

static unsigned when(bool holds, enum gk_condition condition)
{
    return holds ? condition : NOT(condition);
}

static unsigned place_conditions(struct gk_mix *mix, struct gk_text name, enum gk_role role)
{
    const struct gk_facts *facts = &mix->plan->facts;
    uint64_t place = mix->turns[index_of(role)]++, count = mix->totals[index_of(role)];

    if (role & (UP | GATE | DOWN) && facts->layers) {
        long layer = gk_layer_of(name);

        count = facts->layers;
        if (facts->experts > 1 && layer >= 0 &&
            !gk_preset_in(mix->plan->recipe->preset, gk_presets_placed_by_turn))
            place = (uint64_t)layer;
    }

    bool middle = place >= count / 8 && place < 7 * count / 8;
    return when(place < 2, FIRST_TWO) | when(place < 4, FIRST_FOUR) | when(place < count / 16, FIRST_16TH) |
           when(place < count / 8, FIRST_8TH) | when(middle, MIDDLE) |
           when(!middle || (place - count / 8) % 3 == 2, SPREAD);
}

/* Told by depth, not by size. */
static bool is_like_70b(const struct gk_facts *facts)
{
    static const struct {
        const char *architecture;
        uint32_t layers;
        bool shares_heads;
    } models[] = { { "llama", 80, true }, { "llama-embed", 80, true }, { "qwen2", 80, false },
                   { "deci", 80, false }, { "olmo", 80, false },       { "jais2", 68, false } };

    for (size_t i = 0; i < GK_COUNT(models); i++)
        if (gk_text_is(facts->architecture, models[i].architecture))
            return facts->layers == models[i].layers &&
                   (!models[i].shares_heads || facts->heads != facts->value_heads);
    return false;
}

static unsigned model_conditions(const struct gk_plan *plan)
{
    const struct gk_facts *facts = &plan->facts;

    return when(facts->value_heads && facts->heads / facts->value_heads >= 4, GROUPED) |
           when(facts->experts >= 4, EXPERTS_4_UP) | when(facts->experts == 8, EXPERTS_8) |
           when(is_like_70b(facts), LIKE_70B) | when(gk_text_is(facts->architecture, "falcon"), FALCON) |
           when(plan->imatrix != NULL, IMATRIX);
}

const struct gk_type *gk_mix_next(struct gk_mix *mix, const struct gk_planned_tensor *tensor,
                                  enum gk_role role)
{
    const struct gk_mix_tables *tables = tables_for(&mix->plan->facts);
    const struct gk_preset *preset = mix->plan->recipe->preset;
    const struct gk_type *base = gk_preset_base(preset);
    const uint64_t *shape = tensor->source->shape;
    unsigned holding = model_conditions(mix->plan) | place_conditions(mix, tensor->name, role) |
                       when(shape[2] > 1, STACKED) | when(shape[0] % base->block_weights != 0, RAGGED);

    for (const struct gk_mix_rule *rule = tables->rules; rule < tables->rules + tables->rule_count; rule++)
        if (rule->roles & role && !(rule->conditions & ~holding) &&
            (!rule->presets || gk_preset_in(preset, rule->presets)))
            return rule->type == GK_TYPE_NONE ? base : gk_type_by_id((uint32_t)rule->type);
    return base;
}
