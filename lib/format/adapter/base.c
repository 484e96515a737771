#include "format/adapter/base.h"

#include "arch/facts.h"
#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "format/adapter/names.h"
#include "format/hf/family/table.h"

const struct gk_family *gk_family_of_base(const struct gk_model *base, size_t index)
{
    struct gk_text architecture = gk_metadata_text(gk_model_metadata(base), GK_KEY_ARCHITECTURE);
    const struct gk_family *family;

    for (size_t i = 0; (family = gk_family_at(i)); i++)
        if (gk_text_is(architecture, family->architecture) && !index--)
            break;
    return family;
}

/* 0 if there is no such key. Of a count for each layer, the largest. */
static uint64_t count_of(const struct gk_facts *facts, const char *name)
{
    const struct gk_key *key = gk_model_find_key(facts->model, gk_architecture_key(facts, name).text);
    uint64_t count, largest = 0;
    struct gk_value element;
    struct gk_array array;

    if (key && gk_value_array(key->value, &array))
        while (gk_array_next(&array, &element))
            largest = gk_value_unsigned(element, &count) ? GK_MAX(largest, count) : largest;
    return key && gk_value_unsigned(key->value, &count) ? count : largest;
}

static void settings_from_keys(struct gk_draft *draft, const struct gk_facts *facts)
{
    uint64_t heads = count_of(facts, "attention.head_count"),
             head_size = count_of(facts, "attention.key_length");
    uint64_t value_heads = count_of(facts, "ssm.time_step_rank"),
             rotated = count_of(facts, "rope.dimension_count");
    uint64_t latent_size = count_of(facts, "attention.key_length_mla");
    const struct {
        const char *name;
        uint64_t count;
    } settings[] = {
        { "num_attention_heads", heads },
        { "head_dim", head_size ? head_size : count_of(facts, "embedding_length") / GK_MAX(heads, 1) },
        { "qk_nope_head_dim", latent_size - GK_MIN(rotated, latent_size) },
        { "v_head_dim", count_of(facts, "attention.value_length_mla") },
        { "linear_num_key_heads", count_of(facts, "ssm.group_count") },
        { "linear_num_value_heads", value_heads },
        { "linear_key_head_dim", count_of(facts, "ssm.state_size") },
        { "linear_value_head_dim", count_of(facts, "ssm.inner_size") / GK_MAX(value_heads, 1) },
    };

    for (size_t i = 0; i < GK_COUNT(settings); i++)
        gk_set_setting(draft, settings[i].name, json_real((double)settings[i].count));
}

void gk_draft_base(struct gk_draft *draft, const struct gk_model *base)
{
    struct gk_facts facts = gk_facts_of(base, &(struct gk_metadata){ 0 });

    draft->blocks = facts.layers - (uint32_t)GK_MIN(count_of(&facts, "nextn_predict_layers"), facts.layers);
    if (!base->settings)
        settings_from_keys(draft, &facts);
    else if (json_object_update(draft->settings, base->settings))
        gk_draft_try(draft, gk_fail_memory(draft->err));
}

bool gk_is_tied(const struct gk_model *base)
{
    const struct gk_family *family = gk_family_of_base(base, 0);

    return gk_model_find_tensor(base, GK_EMBEDDING) && !gk_model_find_tensor(base, GK_HEAD) &&
           !(family && family->traits & GK_ENCODER);
}
