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
    bool of_experts;
    double harm[2];
} roles[] = {
    { GK_ROLE_QUERY, false, { 1.27, 0.96 } },
    { GK_ROLE_KEY, false, { 1.03, 1.05 } },
    { GK_ROLE_VALUE, false, { 5.40, 4.42 } },
    { GK_ROLE_FUSED_QKV, false, { 8.05, 6.41 } },
    { GK_ROLE_ATTENTION_OUT, false, { 1.43, 1.17 } },
    { GK_ROLE_UP, false, { 3.32, 3.13 } },
    { GK_ROLE_GATE, false, { 1.83, 2.05 } },
    { GK_ROLE_DOWN, false, { 3.04, 2.24 } },
    { GK_ROLE_UP, true, { 1.26, 1.32 } },
    { GK_ROLE_GATE, true, { 0.72, 0.81 } },
    { GK_ROLE_DOWN, true, { 1.74, 1.22 } },
};

/* Likewise by place: the first layer, the three thirds, and the last layer. */
static const double attention_places[2][5] = { { 0.83, 0.73, 1, 0.62, 0.58 }, { 0.52, 0.70, 1, 0.94, 1.03 } };
static const double feed_forward_places[2][5] = { { 1.28, 1.23, 1, 1.22, 4.90 },
                                                  { 1.40, 1.19, 1, 1.37, 2.09 } };

/* Not measured: as a feed-forward tensor, on average. */
#define OTHER_HARM 2.6

#define TABLE_HARM 0.40

/* For each unit of squared error in a logit, by what is known of the output matrix's inputs. */
#define LOGIT_HARM_FROM_GAINS 0.15
#define LOGIT_HARM_FROM_LAST_LAYER 0.24
#define LOGIT_HARM_MEASURED 0.20

/* Where the logits' size is unknown: for relative squared error. */
#define BLIND_HEAD_HARM 3.57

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

    double harm = choice->entry           ? LOGIT_HARM_MEASURED
                  : plan->request.imatrix ? LOGIT_HARM_FROM_LAST_LAYER
                                          : LOGIT_HARM_FROM_GAINS;
    return harm * scale * scale * sample->input_squares / (double)sample->rows;
}

static double role_harm(const struct gk_choice *choice)
{
    enum gk_role role = gk_text_contains(choice->source->name, "attn_qkv") ? GK_ROLE_FUSED_QKV : choice->role;

    for (size_t i = 0; i < GK_COUNT(roles); i++)
        if (roles[i].role == role && roles[i].of_experts == gk_is_of_experts(choice->source))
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
