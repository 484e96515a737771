/* Which type each tensor gets: the user's choice, else the preset's, and then one that fits its rows. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "plan/mix.h"
#include "plan/steps.h"
#include "plan/unused_rules.h"

struct chooser {
    struct gk_plan *plan;
    struct gk_mix mix;
    pcre2_match_data *scratch;
    struct gk_rule_index rules;
    bool *rule_used;
    bool output_type_used, embedding_type_used;

    /* Tensors whose rows do not fit the type that the user gave them. */
    const struct gk_planned_tensor *first_misfit;
    size_t misfits;
};

static bool mixes_types(const struct gk_recipe *recipe)
{
    const struct gk_type *base = gk_preset_base(recipe->preset);

    return base && base->kind != GK_KIND_FLOAT && !(recipe->flags & GK_RECIPE_PURE);
}

/* A broad pattern such as "ffn" must not catch routers and norms, so a kept tensor has to be spelt out. */
static int find_rule(struct chooser *chooser, struct gk_text name, bool kept, const struct gk_type **out,
                     struct gk_error *err)
{
    const struct gk_rule *rule;

    GK_TRY(gk_rule_index_find(&chooser->rules, name, kept, chooser->scratch, &rule, err));
    if (rule) {
        chooser->rule_used[rule - gk_rule_at(&chooser->plan->request.recipe->rules, 0)] = true;
        *out = rule->type;
    }
    return 0;
}

/* Leaves OUT alone if the user has not chosen. */
static int find_users_type(struct chooser *chooser, struct gk_text name, enum gk_role role, bool kept,
                           const struct gk_type **out, struct gk_error *err)
{
    const struct gk_recipe *recipe = chooser->plan->request.recipe;

    if (role == GK_ROLE_EMBEDDING && recipe->embedding_type) {
        chooser->embedding_type_used = true;
        *out = recipe->embedding_type;
        return 0;
    }
    if (role != GK_ROLE_HEAD || !recipe->output_type)
        GK_TRY(find_rule(chooser, name, kept, out, err));

    bool is_head = role == GK_ROLE_HEAD ||
                   (role == GK_ROLE_EMBEDDING && chooser->plan->request.facts.tied && mixes_types(recipe));
    if (!*out && is_head && recipe->output_type) {
        chooser->output_type_used = true;
        *out = recipe->output_type;
    }
    return 0;
}

static const struct gk_type *presets_type(struct chooser *chooser, const struct gk_planned_tensor *tensor,
                                          enum gk_role role, bool kept)
{
    const struct gk_plan *plan = chooser->plan;
    const struct gk_type *base = gk_preset_base(plan->request.recipe->preset), *source = tensor->source->type;

    if (!base)
        return source;
    if (!plan->request.model->has_keys && plan->request.output.format->has_keys &&
        gk_stays_f32(&plan->request.facts, tensor->source))
        return gk_type_by_id(GK_TYPE_F32);
    /* Dequantizing leaves nothing quantized. */
    if (base->kind == GK_KIND_FLOAT)
        return kept && source->kind == GK_KIND_FLOAT && plan->request.output.format->has_keys ? source : base;
    if (kept || !tensor->source->weights)
        return source;
    if (gk_has_target(plan->request.recipe)) {
        plan->work[tensor - plan->tensors].is_open = true;
        return source;
    }
    if (!mixes_types(plan->request.recipe))
        return base;
    return gk_mix_next(&chooser->mix, tensor,
                       role == GK_ROLE_EMBEDDING && plan->request.facts.tied ? GK_ROLE_HEAD : role);
}

static int choose(struct chooser *chooser, struct gk_planned_tensor *tensor, struct gk_error *err)
{
    const struct gk_plan *plan = chooser->plan;
    const struct gk_tensor *source = tensor->source;
    enum gk_role role = gk_role_of(&plan->request.facts, tensor->name);
    bool kept = gk_is_kept(&plan->request.facts, source);
    const struct gk_type *asked = NULL;

    tensor->type = source->type;
    if (source->type->kind == GK_KIND_OPAQUE) {
        GK_TRY(find_users_type(chooser, tensor->name, role, kept, &asked, err));

        bool is_plain_copy = !asked && !gk_preset_base(plan->request.recipe->preset) &&
                             !gk_is_verbatim(plan->request.recipe) && plan->request.output.format->has_keys;
        return is_plain_copy ? 0 : gk_tensor_refuse_opaque(plan->request.model, source, err);
    }
    if (source->type->kind == GK_KIND_INTEGER ||
        (role == GK_ROLE_HEAD && plan->request.recipe->flags & GK_RECIPE_LEAVE_OUTPUT))
        return 0;
    GK_TRY(find_users_type(chooser, tensor->name, role, kept, &asked, err));

    const struct gk_type *wanted = asked ? asked : presets_type(chooser, tensor, role, kept);
    tensor->type =
        wanted == source->type ? wanted : gk_fit_rows(&plan->request.facts, wanted, source->shape[0]);
    if (tensor->type->id == GK_TYPE_NVFP4 && tensor->type != source->type && role == GK_ROLE_EMBEDDING &&
        plan->request.facts.tied) {
        if (asked)
            return gk_fail(
                err, GK_EUSAGE,
                "%s: tensor %s: doubles as the output matrix, which llama.cpp cannot run in NVFP4; "
                "give it another type with --token-embedding-type",
                gk_tensor_path(plan->request.model, source), source->name.bytes);
        tensor->type = gk_type_by_id(GK_TYPE_Q8_0);
    }
    if (tensor->type != wanted)
        tensor->wanted = wanted;
    if (asked && tensor->wanted && !chooser->misfits++)
        chooser->first_misfit = tensor;
    return 0;
}

static int warn_of_unmet_wishes(struct chooser *chooser, struct gk_error *err)
{
    struct gk_plan *plan = chooser->plan;
    const struct gk_planned_tensor *misfit = chooser->first_misfit;

    GK_TRY(gk_warn_of_unused_rules(plan, &chooser->rules, chooser->rule_used, chooser->scratch, err));
    if (plan->request.recipe->flags & GK_RECIPE_LEAVE_OUTPUT && plan->request.facts.tied)
        GK_TRY(gk_plan_warn(plan, err,
                            "--leave-output-tensor changes nothing: there is no output.weight; see "
                            "--token-embedding-type"));
    if (plan->request.recipe->output_type && !chooser->output_type_used)
        GK_TRY(gk_plan_warn(plan, err, "--output-tensor-type changes nothing: %s",
                            plan->request.facts.tied ? "there is no output.weight; see --token-embedding-type"
                                                     : "output.weight is left as it is"));
    if (plan->request.recipe->embedding_type && !chooser->embedding_type_used)
        GK_TRY(
            gk_plan_warn(plan, err, "--token-embedding-type changes nothing: there is no token_embd.weight"));
    if (!misfit)
        return 0;
    return gk_plan_warn(plan, err,
                        "tensor %s: rows of %" PRIu64
                        " do not fit the %s asked for, so it is %s (%zu such in all)",
                        misfit->name.bytes, misfit->source->shape[0], misfit->wanted->name,
                        misfit->type->name, chooser->misfits);
}

static int choose_all(struct chooser *chooser, struct gk_error *err)
{
    struct gk_plan *plan = chooser->plan;
    const char *preset = plan->request.recipe->preset->name;

    if (gk_is_diffusion(&plan->request.facts) && plan->request.recipe->preset->traits & GK_NOT_FOR_DIFFUSION)
        return gk_fail(err, GK_EUSAGE, "%s: %s is not a preset for diffusion models; use one such as Q4_K_M",
                       gk_model_file(plan->request.model, 0)->path, preset);
    if (gk_has_target(plan->request.recipe) &&
        (plan->request.recipe->flags & GK_RECIPE_PURE || !plan->request.output.format->has_keys))
        return gk_fail(err, GK_EUSAGE, "a size target mixes quantized types, so it cannot have %s",
                       !plan->request.output.format->has_keys ? "safetensors as its output"
                                                              : "--pure; limit them with --types");
    for (size_t i = 0; i < plan->tensor_count; i++)
        GK_TRY(choose(chooser, &plan->tensors[i], err));
    return warn_of_unmet_wishes(chooser, err);
}

int gk_plan_types(struct gk_plan *plan, struct gk_error *err)
{
    struct chooser chooser = {
        .plan = plan,
        .mix = gk_mix_start(plan),
        .scratch = pcre2_match_data_create(1, NULL),
        .rule_used = calloc(plan->request.recipe->rules.size / sizeof(struct gk_rule) + 1, sizeof(bool)),
    };
    int status = gk_rule_index_make(&plan->request.recipe->rules, &chooser.rules) && chooser.scratch &&
                         chooser.rule_used
                     ? choose_all(&chooser, err)
                     : gk_fail_memory(err);

    pcre2_match_data_free(chooser.scratch);
    free(chooser.rules.sorted);
    free(chooser.rule_used);
    return status;
}
