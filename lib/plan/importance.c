/* Giving tensors their imatrix entries, and refusing what cannot do without one. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "codec/type_facts.h"
#include "plan/steps.h"

/* Two lists share one error message. */
#define MOST_LIST_BYTES 1800

int gk_plan_warn_of_filters(struct gk_plan *plan, struct gk_error *err)
{
    const struct gk_recipe *recipe = plan->request.recipe;
    const struct gk_imatrix *imatrix = plan->request.imatrix;
    const char *parts = (const char *)recipe->filters.bytes;

    if (!recipe->imatrix_paths.size && recipe->filters.size)
        return gk_plan_warn(plan, err,
                            "--include-weights and --exclude-weights do nothing without --imatrix");
    if (recipe->imatrix_paths.size && !imatrix)
        return gk_plan_warn(plan, err, "%s: the filters leave none of its entries, so it is not used",
                            gk_string_at(&recipe->imatrix_paths, 0));
    for (size_t at = 0; at < recipe->filters.size; at += strlen(parts + at) + 1) {
        size_t i = 0;

        while (i < imatrix->entry_count && !gk_text_contains(imatrix->entries[i].name, parts + at))
            i++;
        if (i == imatrix->entry_count)
            GK_TRY(gk_plan_warn(plan, err, "%s: --%s-weights '%s' matches none of its entries",
                                imatrix->input.path, recipe->filters_include ? "include" : "exclude",
                                parts + at));
    }
    return 0;
}

/* Calibration does not usually measure these. */
static bool is_head_or_embedding(const struct gk_plan *plan, const struct gk_planned_tensor *tensor)
{
    return gk_role_of(&plan->request.facts, tensor->name) & (GK_ROLE_HEAD | GK_ROLE_EMBEDDING);
}

static bool lacks_needed_entry(const struct gk_plan *plan, const struct gk_planned_tensor *tensor)
{
    if (!gk_is_encoded(tensor) || tensor->has_importance || is_head_or_embedding(plan, tensor))
        return false;
    return gk_type_has(tensor->type, GK_NEEDS_IMATRIX) ||
           (plan->request.recipe->preset->traits & GK_BASE_NEEDS_IMATRIX &&
            tensor->type == gk_preset_base(plan->request.recipe->preset));
}

int gk_plan_bind_entry(const struct gk_plan *plan, const struct gk_planned_tensor *tensor,
                       const struct gk_imatrix_entry **out, struct gk_error *err)
{
    const struct gk_tensor *source = tensor->source;
    struct gk_imatrix_entry *entry =
        plan->request.imatrix ? gk_imatrix_entry_for(plan->request.imatrix, source) : NULL;

    *out = NULL;
    if (!entry || !gk_recipe_admits_entry(plan->request.recipe, source->name) ||
        (!plan->request.recipe->filters_include &&
         !gk_recipe_admits_entry(plan->request.recipe, entry->name)))
        return 0;
    if (!gk_imatrix_fits(entry, source) &&
        gk_role_of(&plan->request.facts, tensor->name) == GK_ROLE_EMBEDDING)
        return 0;
    *out = entry;
    return gk_imatrix_bind_tensor(plan->request.imatrix, entry, source, err);
}

/* The feed-forward norm's gains say little of its outputs' sizes, so they are not used. */
const struct gk_tensor *gk_plan_find_gains(const struct gk_plan *plan, const struct gk_planned_tensor *tensor)
{
    static const char *const readers[] = { "attn_q.weight", "attn_k.weight", "attn_v.weight",
                                           "attn_qkv.weight" };
    const struct gk_tensor *source = tensor->source;
    long layer = gk_layer_of(source->name);
    char name[64] = "";

    if (gk_text_is(source->name, plan->request.facts.tied ? "token_embd.weight" : "output.weight"))
        strcpy(name, "output_norm.weight");
    for (size_t i = 0; layer >= 0 && i < GK_COUNT(readers); i++)
        if (strcmp(gk_name_in_layer(source->name) + 1, readers[i]) == 0)
            snprintf(name, sizeof name, "blk.%ld.attn_norm.weight", layer);

    const struct gk_tensor *gains = *name ? gk_model_find_tensor(plan->request.model, name) : NULL;
    return gains && gains->type->id == GK_TYPE_F32 && gains->rows == 1 &&
                   gains->weights == source->shape[0] && gains->weights <= GK_ROW_PIECE &&
                   (!plan->request.imatrix_file || gk_recipe_admits_entry(plan->request.recipe, source->name))
               ? gains
               : NULL;
}

int gk_plan_find_correlated(const struct gk_plan *plan, const struct gk_imatrix_entry *entry,
                            struct gk_correlated_entry *out, struct gk_error *err)
{
    return gk_find_correlated(plan->request.imatrix, plan->request.has_correlations ? entry : NULL, out, err);
}

/* A bad value anywhere means that the calibration went wrong. */
static int check_spare_entries(const struct gk_plan *plan, struct gk_error *err)
{
    for (size_t i = 0; i < plan->request.imatrix->entry_count; i++) {
        struct gk_imatrix_entry *entry = &plan->request.imatrix->entries[i];

        if (!entry->divisors && gk_recipe_admits_entry(plan->request.recipe, entry->name))
            GK_TRY(
                gk_imatrix_bind(plan->request.imatrix, entry, entry->values / GK_MAX(entry->counts, 1), err));
    }
    return 0;
}

static void append(struct gk_buffer *out, const char *string)
{
    gk_buffer_append(out, string, strlen(string));
}

static void append_literal(struct gk_buffer *out, const char *string)
{
    size_t room = 4 * strlen(string) + 1;
    char *pattern = gk_buffer_extend(out, room);

    if (pattern)
        out->size -= room - gk_escape(pattern, room, gk_text_of(string), GK_ESCAPE_PATTERN);
}

/* Appends a pattern for NAMES[0] and its namesakes in other layers, and returns how many names remain. */
static size_t take_namesakes(struct gk_buffer *out, struct gk_text *names, size_t count)
{
    const char *tail = gk_name_in_layer(names[0]);
    size_t left = 0;

    if (tail == names[0].bytes) {
        append_literal(out, names[0].bytes);
        memmove(names, names + 1, (count - 1) * sizeof *names);
        return count - 1;
    }
    for (size_t i = 0; i < count; i++) {
        const char *other = gk_name_in_layer(names[i]), *number = names[i].bytes + strlen("blk.");

        if (other != names[i].bytes && strcmp(other, tail) == 0) {
            append(out, i ? "|" : "blk\\.(");
            gk_buffer_append(out, number, (size_t)(other - number));
        } else {
            names[left++] = names[i];
        }
    }
    append(out, ")");
    append_literal(out, tail);
    return left;
}

/* Lists the tensors by name as far as there is room; the pattern, being denser, covers them all. */
static int refuse_uncovered(const struct gk_plan *plan, size_t count, struct gk_error *err)
{
    struct gk_text *names = calloc(count, sizeof *names);
    struct gk_buffer list = { 0 }, pattern = { 0 };
    size_t left = 0, listed = 0;

    if (!names)
        return gk_fail_memory(err);
    for (size_t i = 0; i < plan->tensor_count; i++) {
        const struct gk_planned_tensor *tensor = &plan->tensors[i];

        if (!lacks_needed_entry(plan, tensor))
            continue;
        names[left++] = tensor->name;
        if (list.size + tensor->source->name.size < MOST_LIST_BYTES) {
            append(&list, listed++ ? ", " : "");
            append(&list, tensor->source->name.bytes);
        }
    }
    append(&list, listed < count ? " and more" : "");
    while (left && pattern.size < MOST_LIST_BYTES) {
        append(&pattern, pattern.size ? "|" : "^(");
        left = take_namesakes(&pattern, names, left);
    }
    append(&pattern, ")$");
    if (pattern.size > MOST_LIST_BYTES) {
        pattern.size = 0;
        append(&pattern, "PATTERN");
    }

    int status =
        list.failed || pattern.failed
            ? gk_fail_memory(err)
            : gk_fail(err, GK_EUSAGE,
                      "%s: has no entry for %zu of the tensors whose type needs one: %.*s; use a complete "
                      "imatrix, or give them a safe type with --tensor-type '%.*s=q4_k'",
                      plan->request.imatrix->input.path, count, (int)list.size, list.bytes, (int)pattern.size,
                      pattern.bytes);
    gk_buffer_free(&list);
    gk_buffer_free(&pattern);
    free(names);
    return status;
}

static int check_needs(struct gk_plan *plan, struct gk_error *err)
{
    const struct gk_planned_tensor *first = NULL;
    char message[sizeof err->message];
    size_t count = 0;

    for (size_t i = 0; i < plan->tensor_count; i++)
        if (lacks_needed_entry(plan, &plan->tensors[i]) && !count++)
            first = &plan->tensors[i];
    if (!first || plan->request.recipe->flags & GK_RECIPE_ALLOW_NO_IMATRIX)
        return 0;
    if (plan->request.imatrix)
        return refuse_uncovered(plan, count, err);
    snprintf(
        message, sizeof message,
        "%s: tensor %s: %s needs an imatrix (%zu such in all); give one with --imatrix, or accept a much "
        "worse model with --allow-no-imatrix",
        gk_tensor_path(plan->request.model, first->source), first->source->name.bytes, first->type->name,
        count);
    return plan->request.recipe->flags & GK_RECIPE_PREVIEW ? gk_plan_warn(plan, err, "%s", message)
                                                           : gk_fail(err, GK_EUSAGE, "%s", message);
}

static int warn_of_missing_entries(struct gk_plan *plan, struct gk_error *err)
{
    const char *first = NULL;
    size_t count = 0;

    for (size_t i = 0; i < plan->tensor_count; i++) {
        const struct gk_planned_tensor *tensor = &plan->tensors[i];

        if (gk_is_encoded(tensor) && !tensor->has_importance && !is_head_or_embedding(plan, tensor) &&
            gk_recipe_admits_entry(plan->request.recipe, tensor->source->name) && !count++)
            first = tensor->source->name.bytes;
    }
    if (!count)
        return 0;
    return gk_plan_warn(
        plan, err,
        "%s: has no entry for %zu of the tensors, starting with %s, so they are fitted unweighted; "
        "check that it is this model's imatrix",
        plan->request.imatrix->input.path, count, first);
}

int gk_plan_importance(struct gk_plan *plan, struct gk_error *err)
{
    for (size_t i = 0; i < plan->tensor_count; i++) {
        struct gk_planned_tensor *tensor = &plan->tensors[i];
        struct gk_tensor_work *work = &plan->work[i];

        if (!gk_is_encoded(tensor))
            continue;
        GK_TRY(gk_plan_bind_entry(plan, tensor, &work->importance, err));
        GK_TRY(gk_plan_find_correlated(plan, work->importance, &work->correlated, err));
        tensor->has_importance = work->importance != NULL;
        work->gains = tensor->has_importance ? NULL : gk_plan_find_gains(plan, tensor);
    }
    if (!plan->request.imatrix)
        return check_needs(plan, err);
    GK_TRY(check_spare_entries(plan, err));
    GK_TRY(check_needs(plan, err));
    return warn_of_missing_entries(plan, err);
}
