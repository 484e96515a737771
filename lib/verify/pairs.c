/* Finding each tensor's reference, and the tensors that are missing, extra or reshaped. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arch/companions.h"
#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "verify/steps.h"

struct shape_text {
    char text[GK_MAX_RANK * 24];
};

/* A tensor that the model should have. */
struct wanted {
    struct gk_text name;
    const struct gk_tensor *source;
    const struct gk_planned_tensor *planned; /* NULL without a plan */
    bool found;
};

struct pairing {
    const struct gk_verification *verification;
    struct wanted *wanted; /* sorted by name */
    size_t count;
};

static int by_name(const void *a, const void *b)
{
    return gk_text_compare(((const struct wanted *)a)->name, ((const struct wanted *)b)->name);
}

static struct wanted *find_wanted(const struct pairing *pairing, struct gk_text name)
{
    return bsearch(&(struct wanted){ .name = name }, pairing->wanted, pairing->count, sizeof(struct wanted),
                   by_name);
}

static struct shape_text show_shape(const struct gk_tensor *tensor)
{
    struct shape_text shape = { "1" };
    size_t used = 0;

    for (uint32_t d = 0; d < tensor->rank; d++)
        used += (size_t)snprintf(shape.text + used, sizeof shape.text - used, "%s%" PRIu64, d ? " x " : "",
                                 tensor->shape[d]);
    return shape;
}

/* A weight that enters NVFP4 may gain companions, and one that leaves it may lose them. This is the one of
 * WEIGHT's that is accounted for so, if its COUNTERPART in the other model lacks it. */
static const struct gk_tensor *lone_companion(const struct gk_model *model, const struct gk_tensor *weight,
                                              const struct gk_model *other,
                                              const struct gk_tensor *counterpart, const char *suffix)
{
    if (weight->type->id != GK_TYPE_NVFP4 || counterpart->type->id == GK_TYPE_NVFP4)
        return NULL;

    const struct gk_tensor *companion = gk_find_companion(model, weight, suffix);
    return gk_is_scale_of(companion, weight) && !gk_find_companion(other, counterpart, suffix) ? companion
                                                                                               : NULL;
}

static bool is_comparable(const struct gk_verification *verification, struct gk_pair *pair,
                          const struct wanted *wanted)
{
    const struct gk_tensor *tensor = pair->result.tensor, *source = wanted->source;
    const char *path = gk_pair_path(verification, pair);
    bool integer = gk_is_only_copied(tensor->type) || gk_is_only_copied(source->type);
    const struct gk_type *type = wanted->planned ? wanted->planned->type
                                 : integer       ? source->type
                                                 : tensor->type;

    if (memcmp(tensor->shape, source->shape, sizeof tensor->shape) != 0)
        gk_report_add_of(verification->report, GK_FAULT_STRUCTURE, pair, GK_NO_ROW,
                         "%s: tensor %s: is %s, but the reference's is %s", path, tensor->name.bytes,
                         show_shape(tensor).text, show_shape(source).text);
    else if (tensor->type != type)
        gk_report_add_of(verification->report, GK_FAULT_STRUCTURE, pair, GK_NO_ROW,
                         "%s: tensor %s: is %s, but should be %s", path, tensor->name.bytes,
                         tensor->type->name, type->name);
    return pair->result.passed;
}

/* Marks the companions that need no counterpart: the reference's as found, and the model's in EXCUSED, by
 * name. */
static void fold_companions(const struct pairing *pairing, struct gk_pair *pair, struct gk_buffer *excused)
{
    static const char *const suffixes[] = { "input_scale", "scale" };
    const struct gk_model *model = pairing->verification->model,
                          *reference = pairing->verification->reference;
    const struct gk_tensor *tensor = pair->result.tensor, *source = pair->result.reference;

    /* The last suffix is the one that multiplies the weights. */
    for (size_t i = 0; i < GK_COUNT(suffixes); i++) {
        pair->factors = lone_companion(model, tensor, reference, source, suffixes[i]);
        pair->reference_factors = lone_companion(reference, source, model, tensor, suffixes[i]);
        if (pair->factors)
            gk_buffer_append(excused, &(struct wanted){ .name = pair->factors->name }, sizeof(struct wanted));
        if (pair->reference_factors && !pairing->verification->plan)
            find_wanted(pairing, pair->reference_factors->name)->found = true;
    }
}

static void match(const struct pairing *pairing, struct gk_pair *pair, struct gk_buffer *excused)
{
    struct wanted *wanted = find_wanted(pairing, pair->result.tensor->name);

    if (!wanted)
        return;
    wanted->found = true;
    if (!is_comparable(pairing->verification, pair, wanted))
        return;
    pair->result.reference = wanted->source;
    if (wanted->planned && wanted->planned->measured)
        pair->encoded_error = &wanted->planned->squared_error;
    fold_companions(pairing, pair, excused);
}

static int match_all(const struct pairing *pairing, struct gk_error *err)
{
    const struct gk_verification *verification = pairing->verification;
    struct gk_report *report = verification->report;
    struct gk_buffer names = { 0 };

    for (size_t i = 0; i < report->pair_count; i++)
        match(pairing, &report->pairs[i], &names);

    /* A spare entry keeps the list from being null. */
    if (!gk_buffer_extend(&names, sizeof(struct wanted)) || names.failed) {
        gk_buffer_free(&names);
        return gk_fail_memory(err);
    }

    struct pairing excused = { NULL, (struct wanted *)names.bytes, names.size / sizeof(struct wanted) - 1 };
    qsort(excused.wanted, excused.count, sizeof *excused.wanted, by_name);
    for (struct gk_pair *pair = report->pairs; pair < report->pairs + report->pair_count; pair++) {
        struct gk_text name = pair->result.tensor->name;

        if (!find_wanted(pairing, name) && !find_wanted(&excused, name))
            gk_report_add_of(report, GK_FAULT_STRUCTURE, pair, GK_NO_ROW,
                             "%s: tensor %s: is not in the reference", gk_pair_path(verification, pair),
                             name.bytes);
    }
    for (const struct wanted *wanted = pairing->wanted; wanted < pairing->wanted + pairing->count; wanted++)
        if (!wanted->found)
            gk_report_add(report, GK_FAULT_STRUCTURE, wanted->name, "%s: tensor %s: is missing",
                          gk_verified_path(verification), wanted->name.bytes);
    gk_buffer_free(&names);
    return 0;
}

int gk_verify_tensors(const struct gk_verification *verification, struct gk_error *err)
{
    const struct gk_plan *plan = verification->plan;
    const struct gk_tensor *const *sources = verification->reference->tensors;
    size_t count = plan ? plan->tensor_count : verification->reference->tensor_count;
    struct wanted *wanted = calloc(count + 1, sizeof *wanted);

    if (!wanted)
        return gk_fail_memory(err);
    for (size_t i = 0; i < count; i++)
        wanted[i] =
            plan ? (struct wanted){ plan->tensors[i].name, plan->tensors[i].source, &plan->tensors[i], false }
                 : (struct wanted){ sources[i]->name, sources[i], NULL, false };
    qsort(wanted, count, sizeof *wanted, by_name);

    int status = match_all(&(struct pairing){ verification, wanted, count }, err);
    free(wanted);
    return status;
}
