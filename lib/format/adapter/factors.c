#include "format/adapter/factors.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/number.h"
#include "base/text.h"
#include "base/util.h"
#include "format/adapter/names.h"
#include "format/hf/family/steps.h"
#include "format/hf/family/tensors.h"
#include "model/weight_view.h"

#define ANOTHER_MODEL "; the adapter is for another model"

static void add(struct gk_draft *draft, const char *name, const char *suffix, struct gk_tensor tensor)
{
    char whole[GK_OUR_NAME_BYTES + sizeof GK_LORA_MAGNITUDES];

    snprintf(whole, sizeof whole, "%s%s", name, suffix);
    if (gk_drafted(draft, whole))
        gk_refuse_tensor(draft, GK_EFORMAT, &tensor, "is a second change to %s", name);
    gk_add_tensor(draft, whole, tensor);
}

static void add_factors(struct gk_draft *draft, const char *name, struct gk_factors factors)
{
    bool is_embedding = strcmp(name, GK_EMBEDDING) == 0;

    if (is_embedding)
        gk_step_transpose(draft, &factors.right);
    add(draft, name, GK_LORA_A, is_embedding ? factors.left : factors.right);
    add(draft, name, GK_LORA_B, is_embedding ? factors.right : factors.left);
    if (factors.magnitudes.type)
        add(draft, name, GK_LORA_MAGNITUDES, factors.magnitudes);
}

static void reshape(struct gk_draft *draft, struct gk_tensor *tensor, uint64_t cols, uint64_t rows,
                    uint64_t slices)
{
    if (cols * rows * GK_MAX(slices, 1) != tensor->weights)
        gk_refuse_tensor(draft, GK_EFORMAT, tensor, "its shape does not suit the base" ANOTHER_MODEL);
    gk_draft_try(draft, gk_view_reshape(draft->model, tensor, slices ? 3 : 2,
                                        (uint64_t[]){ cols, rows, slices }, draft->err));
}

/* Of COUNT matrices, of which the Nth is PART of FACTORS[N]. */
static struct gk_tensor stack(struct gk_draft *draft, const struct gk_factors *factors, size_t count,
                              size_t part)
{
    struct gk_tensor *parts = calloc(count, sizeof *parts), first, out;

    memcpy(&first, (const char *)factors + part, sizeof first);
    out = first;
    if (!parts)
        gk_draft_try(draft, gk_fail_memory(draft->err));
    for (size_t i = 0; parts && i < count; i++) {
        memcpy(&parts[i], (const char *)&factors[i] + part, sizeof *parts);
        if (parts[i].type != first.type || memcmp(parts[i].shape, first.shape, sizeof first.shape) != 0)
            gk_refuse_tensor(draft, GK_EUNSUPPORTED, &factors[i].module,
                             "has another rank or type than %s, and experts must all be alike",
                             factors->module.name.bytes);
    }
    if (first.type) {
        gk_draft_try(draft, gk_view_join(draft->model, parts, count, &out, draft->err));
        reshape(draft, &out, first.shape[0], first.rows, count);
    }
    free(parts);
    return out;
}

static struct gk_factors stack_factors(struct gk_draft *draft, const struct gk_factors *factors, size_t count)
{
    return (struct gk_factors){ factors->module,
                                stack(draft, factors, count, offsetof(struct gk_factors, left)),
                                stack(draft, factors, count, offsetof(struct gk_factors, right)),
                                stack(draft, factors, count, offsetof(struct gk_factors, magnitudes)) };
}

/* Each head is a matrix of its own, and that of the keys is transposed. */
static void split_latent(struct gk_draft *draft, struct gk_factors *factors, bool wants_values)
{
    uint64_t keys = gk_setting_size(draft, "qk_nope_head_dim"), values = gk_setting_size(draft, "v_head_dim");
    size_t heads = gk_setting_size(draft, "num_attention_heads");
    struct gk_tensor left = factors->left;

    if (factors->magnitudes.type)
        gk_refuse_tensor(draft, GK_EUNSUPPORTED, &factors->magnitudes,
                         "is DoRA's, which is not read for this matrix; merge it with PEFT");
    reshape(draft, &left, left.shape[0], keys + values, heads);
    gk_draft_try(draft, gk_view_pick(draft->model, &left, keys + values, wants_values ? keys : 0,
                                     wants_values ? values : keys, draft->err));

    struct gk_factors *copies = draft->status ? NULL : calloc(heads, sizeof *copies);
    if (!copies) {
        gk_draft_try(draft, gk_fail_memory(draft->err));
        return;
    }
    for (size_t i = 0; i < heads; i++)
        copies[i] = *factors;

    struct gk_tensor right = stack(draft, copies, heads, offsetof(struct gk_factors, right));
    free(copies);
    factors->left = wants_values ? left : right;
    factors->right = wants_values ? right : left;
    if (!wants_values) {
        gk_step_transpose(draft, &factors->left);
        gk_step_transpose(draft, &factors->right);
    }
}

static bool moves_only_rows(gk_step_fn *step)
{
    static gk_step_fn *const steps[] = {
        gk_step_pair_rows,   gk_step_pair_latent_query, gk_step_pair_latent_key, gk_step_first_half,
        gk_step_second_half, gk_step_tile_gate,         gk_step_tile_qkv,        gk_step_tile_heads,
        gk_step_qkv_of_qkvz, gk_step_z_of_qkvz,         gk_step_ungroup_qkv
    };

    for (size_t i = 0; i < GK_COUNT(steps); i++)
        if (step == steps[i])
            return true;
    return false;
}

/* PEFT's factors are those of outputs by inputs, also where the matrix is stored transposed. */
static void take_step(struct gk_draft *draft, gk_step_fn *step, struct gk_factors *factors)
{
    if (!step || step == gk_step_transpose || step == gk_step_gemma2_query || draft->status)
        return;
    if (step == gk_step_tile_columns) {
        step(draft, &factors->right);
    } else if (step == gk_step_latent_keys || step == gk_step_latent_values) {
        split_latent(draft, factors, step == gk_step_latent_values);
    } else if (moves_only_rows(step)) {
        step(draft, &factors->left);
        if (factors->magnitudes.type)
            step(draft, &factors->magnitudes);
    } else {
        gk_refuse_tensor(draft, GK_EUNSUPPORTED, &factors->module,
                         "cannot take a LoRA in the form that GGUF has it in; merge it with PEFT");
    }
}

/* The matches have one name. Their sources are among MODULES, which are in step with ALL_FACTORS. */
static void draft_one(struct gk_draft *draft, const struct gk_match *matches, size_t count,
                      const struct gk_tensor *modules, const struct gk_factors *all_factors)
{
    struct gk_factors *all = calloc(count, sizeof *all);

    if (!all) {
        gk_draft_try(draft, gk_fail_memory(draft->err));
        return;
    }
    for (size_t i = 0; i < count; i++) {
        all[i] = all_factors[matches[i].source - modules];
        if (matches->expert == GK_NO_EXPERT && i)
            gk_refuse_tensor(draft, GK_EUNSUPPORTED, matches[i].source,
                             "is a second change to %s, which llama.cpp has once", matches->name);
        if (matches->expert != GK_NO_EXPERT && matches[i].expert != i)
            gk_refuse_tensor(draft, GK_EUNSUPPORTED, matches[i].source,
                             "is changed, but expert %zu is not; all or none of them must be", i);
    }

    struct gk_factors factors = matches->expert == GK_NO_EXPERT ? *all : stack_factors(draft, all, count);
    take_step(draft, matches->rule->step, &factors);
    add_factors(draft, matches->name, factors);
    free(all);
}

void gk_draft_factors(struct gk_draft *draft, const struct gk_factors *factors, size_t count)
{
    struct gk_tensor *modules = gk_model_allocate(draft->model, (count + 1) * sizeof *modules);
    struct gk_buffer found = { 0 };

    for (size_t i = 0; modules && i < count; i++)
        modules[i] = factors[i].module;
    gk_draft_try(draft, modules ? gk_model_set_tensors(draft->model, modules, count, draft->err)
                                : gk_fail_memory(draft->err));
    if (draft->status)
        return;
    gk_match_tensors(draft, &found);

    struct gk_match *matches = (struct gk_match *)found.bytes;
    size_t match_count = found.size / sizeof *matches;
    gk_sort_matches(matches, match_count);
    for (size_t first = 0, end; first < match_count && !draft->status; first = end) {
        for (end = first + 1; end < match_count && strcmp(matches[end].name, matches[first].name) == 0;)
            end++;
        draft_one(draft, matches + first, end - first, modules, factors);
    }
    gk_buffer_free(&found);
}

struct name {
    char text[GK_OUR_NAME_BYTES];
};

/* Empty unless the module is in a block. */
static struct name experts_name(const struct gk_factors *experts, const char *part)
{
    const char *layers = strstr(experts->module.name.bytes, "layers.");
    struct name name = { "" };
    uint64_t block;

    if (layers && gk_scan_unsigned(layers + strlen("layers."), &block))
        snprintf(name.text, sizeof name.text, "blk.%" PRIu64 ".ffn_%s_exps.weight", block, part);
    return name;
}

static const struct gk_tensor *find_experts(const struct gk_model *base, const struct gk_factors *experts,
                                            const char *part)
{
    return gk_model_find_tensor(base, experts_name(experts, part).text);
}

static bool is_down(const struct gk_model *base, const struct gk_factors *experts)
{
    const struct gk_tensor *down = find_experts(base, experts, "down");

    return down && experts->right.shape[0] == down->shape[0] && experts->left.rows == down->shape[1];
}

const char *gk_fused_parameter(const struct gk_model *base, const struct gk_factors *experts)
{
    bool has_gate = find_experts(base, experts, "gate") || find_experts(base, experts, "gate_up");

    return is_down(base, experts) ? "down_proj" : has_gate ? "gate_up_proj" : "up_proj";
}

uint64_t gk_fused_rank(const struct gk_model *base, const struct gk_factors *experts)
{
    const struct gk_tensor *down = find_experts(base, experts, "down");

    return down && down->shape[2] ? experts->right.rows / down->shape[2] : 0;
}

bool gk_has_alternating_experts(const struct gk_family *family)
{
    for (size_t i = 0; i < GK_MOST_SETS; i++)
        for (const struct gk_name_rule *rule = family->always[i]; rule && rule->theirs; rule++)
            if (rule->step == gk_step_even_columns)
                return true;
    return false;
}

static void add_half(struct gk_draft *draft, struct gk_factors experts, const char *part, uint64_t half)
{
    uint64_t rows = experts.left.shape[1] / 2;
    bool alternates = gk_has_alternating_experts(draft->family);

    if (experts.left.shape[1] % 2)
        gk_refuse_tensor(draft, GK_EFORMAT, &experts.left, "its shape does not suit the base" ANOTHER_MODEL);
    gk_draft_try(draft, alternates ? gk_view_pick(draft->model, &experts.left, 2, half, 1, draft->err)
                                   : gk_view_pick(draft->model, &experts.left, 2 * rows, half * rows, rows,
                                                  draft->err));
    add_factors(draft, experts_name(&experts, part).text, experts);
}

/* A has one expert's rows after another's, but B has their columns in turn. */
void gk_draft_fused_factors(struct gk_draft *draft, const struct gk_model *base, struct gk_factors experts)
{
    uint64_t rank = gk_fused_rank(base, &experts), outputs = experts.left.rows;
    const char *part = is_down(base, &experts)                   ? "down"
                       : find_experts(base, &experts, "gate_up") ? "gate_up"
                       : find_experts(base, &experts, "gate")    ? NULL
                                                                 : "up";

    if (!rank) {
        gk_refuse_tensor(draft, GK_EFORMAT, &experts.left, "the base has no such experts" ANOTHER_MODEL);
        return;
    }

    uint64_t count = find_experts(base, &experts, "down")->shape[2];
    reshape(draft, &experts.right, experts.right.shape[0], rank, count);
    reshape(draft, &experts.left, count, outputs * rank, 0);
    gk_step_transpose(draft, &experts.left);
    reshape(draft, &experts.left, rank, outputs, count);
    if (part) {
        add_factors(draft, experts_name(&experts, part).text, experts);
    } else {
        add_half(draft, experts, "gate", 0);
        add_half(draft, experts, "up", 1);
    }
}
