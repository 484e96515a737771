/* How much a tensor's error matters: the KL divergence that it adds, for each unit of relative squared error.
 *
 * The constants are those that tests/bench/fit_harm.py prints. docs/performance.md has the method. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "plan/size/choices.h"

/* For all of a model's tensors of one role together, were they in its middle: without and with an imatrix. */
static const struct {
    enum gk_role role;
    double harm[2];
} roles[] = {
    { GK_ROLE_QUERY, { 1.71, 1.23 } },         { GK_ROLE_KEY, { 1.48, 1.36 } },
    { GK_ROLE_VALUE, { 6.65, 6.29 } },         { GK_ROLE_FUSED_QKV, { 7.41, 6.71 } },
    { GK_ROLE_ATTENTION_OUT, { 1.66, 1.35 } }, { GK_ROLE_UP, { 3.54, 3.29 } },
    { GK_ROLE_GATE, { 2.05, 2.06 } },          { GK_ROLE_DOWN, { 3.50, 2.46 } },
};

/* Likewise by place: the first layer, the three thirds, and the last layer. */
static const double attention_places[2][5] = { { 0.99, 0.87, 1, 0.59, 0.37 }, { 1.06, 0.77, 1, 0.86, 0.60 } };
static const double feed_forward_places[2][5] = { { 2.84, 1.23, 1, 1.00, 3.39 },
                                                  { 3.33, 1.32, 1, 1.07, 1.33 } };

/* Not measured: as a feed-forward tensor, on average. */
#define OTHER_HARM 2.6

#define TABLE_HARM 0.91

/* For each unit of squared error in a logit. Where the logits' size is unknown, the least that a model has
 * shown for relative squared error. */
static const double logit_harm[2] = { 0.21, 0.32 };
#define BLIND_HEAD_HARM 7.64

static double place_factor(const struct gk_plan *plan, const struct gk_choice *choice)
{
    long layer = gk_layer_of(choice->source->name), layers = plan->request.facts.layers;

    if (layer < 0 || layer >= layers || choice->role == GK_ROLE_OTHER)
        return 1;

    size_t place = layer == 0 ? 0 : layer == layers - 1 ? 4 : (size_t)(1 + 3 * layer / GK_MAX(layers, 1));
    return (choice->role & (GK_ROLE_UP | GK_ROLE_GATE | GK_ROLE_DOWN)
                ? feed_forward_places
                : attention_places)[choice->entry != NULL][place];
}

/* Granite and MiniCPM divide their logits by this key, and Command R multiplies. All make them smaller. */
static double logit_scale(const struct gk_facts *facts)
{
    const struct gk_key *key =
        gk_model_find_key(facts->model, gk_architecture_key(facts, "logit_scale").text);
    double scale;

    return key && gk_value_real(key->value, &scale) && isnormal(scale) && scale > 0 ? fmin(scale, 1 / scale)
                                                                                    : 1;
}

static double head_harm(const struct gk_plan *plan, const struct gk_choice *choice)
{
    const struct gk_sample *sample = &choice->sample;
    double scale = logit_scale(&plan->request.facts);

    /* NVFP4's weights may lack a factor, which is a tensor of its own. */
    if (!(sample->input_squares > 0) || choice->source->type->id == GK_TYPE_NVFP4)
        return BLIND_HEAD_HARM / sample->norm;
    return logit_harm[plan->request.imatrix != NULL] * scale * scale * sample->input_squares /
           (double)sample->rows;
}

static double role_harm(const struct gk_choice *choice)
{
    enum gk_role role = gk_text_contains(choice->source->name, "attn_qkv") ? GK_ROLE_FUSED_QKV : choice->role;

    for (size_t i = 0; i < GK_COUNT(roles); i++)
        if (roles[i].role == role)
            return roles[i].harm[choice->entry != NULL];
    return OTHER_HARM;
}

/* What a candidate's error is multiplied by. Where a few inputs stand out more than in the tensor's
 * namesakes, the layer has massive activations, and errors in them reach far. */
static double harm_per_error(const struct gk_plan *plan, const struct gk_choice *choice,
                             double usual_peakiness)
{
    const struct gk_sample *sample = &choice->sample;

    if (choice->role == GK_ROLE_HEAD)
        return head_harm(plan, choice);
    if (choice->role == GK_ROLE_EMBEDDING)
        return TABLE_HARM / sample->norm;
    return role_harm(choice) / GK_MAX(plan->request.facts.layers, 1) * place_factor(plan, choice) *
           (sample->peakiness / usual_peakiness) / sample->norm;
}

/* A sample of zeros says nothing of the rest, which is taken to lose what weights usually do: a factor of
 * four in squared error for each bit. */
static void assume_usual_errors(struct gk_choice *choice)
{
    choice->sample =
        (struct gk_sample){ .rows = choice->sample.rows, .norm = 1, .peakiness = choice->sample.peakiness };
    for (struct gk_candidate *each = choice->candidates; each < choice->candidates + choice->count; each++) {
        double twice_bits = 16.0 * each->type->block_bytes / each->type->block_weights;

        each->error = each->type == choice->source->type
                          ? 0
                          : ldexp(2 - twice_bits + floor(twice_bits), -(int)twice_bits);
    }
}

/* Tensors without an entry are no one's namesakes. */
static int compare_kinds(const struct gk_choice *a, const struct gk_choice *b)
{
    if (!a->entry || !b->entry)
        return GK_COMPARE(!a->entry, !b->entry);
    return strcmp(gk_name_in_layer(a->source->name), gk_name_in_layer(b->source->name));
}

static int by_kind_then_peakiness(const void *first, const void *second)
{
    const struct gk_choice *a = *(struct gk_choice *const *)first, *b = *(struct gk_choice *const *)second;
    int order = compare_kinds(a, b);

    return order ? order : GK_COMPARE(a->sample.peakiness, b->sample.peakiness);
}

int gk_choices_weigh(const struct gk_plan *plan, struct gk_choices *choices, struct gk_error *err)
{
    struct gk_choice **sorted = calloc(choices->count + 1, sizeof(void *));

    if (!sorted)
        return gk_fail_memory(err);
    for (size_t i = 0; i < choices->count; i++) {
        sorted[i] = &choices->all[i];
        if (!(sorted[i]->sample.norm > 0))
            assume_usual_errors(sorted[i]);
    }
    qsort(sorted, choices->count, sizeof(void *), by_kind_then_peakiness);
    for (size_t first = 0, end = 0; first < choices->count; first = end) {
        while (end < choices->count && compare_kinds(sorted[first], sorted[end]) == 0)
            end++;

        double median = sorted[(first + end - 1) / 2]->sample.peakiness;
        for (size_t i = first; i < end; i++) {
            double factor = harm_per_error(plan, sorted[i], median) * (1 - sorted[i]->sample.cancelled);

            for (struct gk_candidate *each = sorted[i]->candidates;
                 each < sorted[i]->candidates + sorted[i]->count; each++)
                each->harm = isfinite(each->error) ? factor * each->error : INFINITY;
        }
    }
    free(sorted);
    return 0;
}
