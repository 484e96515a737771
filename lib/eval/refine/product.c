/* A token makes one choice, or one for each expert that it is routed to. The two copies may choose
 * differently. Where the experts' outputs are added up, each expert in turn answers for what its tokens' sums
 * still miss. Otherwise a choice is compared with the first copy's of the same expert, if that has one. */
#include "eval/refine/product.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"
#include "eval/refine/regression.h"

struct work {
    const struct gk_twin_product *product;
    const struct ggml_tensor *weight;
    int64_t tokens, used, choices;      /* of one copy; a token makes USED choices */
    struct ggml_tensor inputs, outputs; /* of both copies, as plain matrices */
    struct ggml_tensor *misses, *system;

    int32_t *experts; /* for each choice of both copies */
    int32_t *twins;   /* for each of the second's: the first's that it is compared with, or else its own */
    float *gates;     /* likewise */
    float *emphasis;  /* for each token */

    /* The samples: one expert's choices. */
    int64_t count;
    int32_t *input_rows, *output_rows, *miss_rows;
    float *input_factors, *miss_factors, *sample_gates;
};

/* COLS of the rows of TENSOR, from column FIRST. It only describes them, for gk_graph_borrow. */
static struct ggml_tensor columns_of(const struct ggml_tensor *tensor, int64_t first, int64_t cols)
{
    struct ggml_tensor part = *tensor;

    part.data = (char *)tensor->data + (size_t)first * sizeof(float);
    part.ne[0] = cols, part.ne[1] = ggml_nrows(tensor), part.ne[2] = part.ne[3] = 1;
    part.nb[1] = (size_t)tensor->ne[0] * sizeof(float);
    part.nb[2] = part.nb[3] = part.nb[1] * (size_t)part.ne[1];
    return part;
}

static int read_experts(const struct work *work, struct gk_error *err)
{
    const struct ggml_tensor *ids = work->product->node->src[2];
    char *values = malloc(ggml_nbytes(ids));

    if (!values)
        return gk_fail_memory(err);
    ggml_backend_tensor_get(ids, values, 0, ggml_nbytes(ids));
    for (int64_t choice = 0; choice < 2 * work->choices; choice++)
        work->experts[choice] = gk_expert_at(ids, values, choice);
    free(values);
    return 0;
}

static int read_choices(const struct work *work, struct gk_error *err)
{
    size_t gate_bytes = (size_t)work->choices * sizeof(float);

    if (work->product->node->op == GGML_OP_MUL_MAT_ID)
        GK_TRY(read_experts(work, err));
    for (int64_t choice = 0; choice < work->choices; choice++) {
        int64_t first = choice - choice % work->used;

        work->gates[choice] = 1;
        work->twins[choice] = (int32_t)(work->choices + choice);
        for (int64_t other = first; other < first + work->used; other++)
            if (work->experts[other] == work->experts[work->choices + choice])
                work->twins[choice] = (int32_t)other;
    }
    if (work->product->gates)
        ggml_backend_tensor_get(work->product->gates, work->gates, gate_bytes, gate_bytes);
    return 0;
}

/* One copy's rows of a tensor that has USED for each token: those of choice SLOT. */
static struct ggml_tensor *copy_of(const struct work *work, struct ggml_context *graph,
                                   struct ggml_tensor *both, int64_t copy, int64_t used, int64_t slot)
{
    size_t row_bytes = (size_t)both->ne[0] * sizeof(float);

    return ggml_view_2d(graph, both, both->ne[0], work->tokens, (size_t)used * row_bytes,
                        (size_t)(copy * work->tokens * used + slot) * row_bytes);
}

static struct ggml_tensor *sum_of(const struct work *work, struct ggml_context *graph, int64_t copy)
{
    const struct gk_twin_product *product = work->product;
    struct ggml_tensor *outputs = gk_graph_borrow(product->compute, product->node), *sum = NULL;
    struct ggml_tensor *gates = product->gates ? gk_graph_borrow(product->compute, product->gates) : NULL;

    for (int64_t slot = 0; slot < work->used; slot++) {
        struct ggml_tensor *term = copy_of(work, graph, outputs, copy, work->used, slot);

        if (gates)
            term = ggml_mul(graph, term, copy_of(work, graph, gates, copy, work->used, slot));
        sum = sum ? ggml_add(graph, sum, term) : term;
    }
    for (size_t i = 0; i < product->stream_count; i++) {
        struct ggml_tensor *stream = gk_graph_borrow(product->compute, product->streams[i]);

        sum = ggml_add(graph, sum,
                       ggml_scale(graph, copy_of(work, graph, stream, copy, 1, 0), 1 / product->gains[i]));
    }
    return sum;
}

static bool is_by_token(const struct work *work)
{
    return work->product->gates || work->used == 1;
}

/* The stream is read through a norm, so an error in it counts by its share of the token's size there. */
static int find_misses(const struct work *work, struct gk_error *err)
{
    const struct gk_twin_product *product = work->product;
    struct gk_compute *compute = product->compute;
    struct ggml_context *graph = gk_graph_begin(compute);
    struct ggml_tensor *wanted, *got;
    double mean = 0;

    if (is_by_token(work)) {
        wanted = sum_of(work, graph, 0);
        got = sum_of(work, graph, 1);
    } else {
        struct ggml_tensor *outputs = gk_graph_borrow(compute, &work->outputs);

        wanted = gk_pick_rows(compute, graph, &work->outputs, work->twins, work->choices);
        got = ggml_view_2d(graph, outputs, outputs->ne[0], work->choices, outputs->nb[1],
                           (size_t)work->choices * outputs->nb[1]);
    }
    gk_graph_add(compute, ggml_cpy(graph, ggml_sub(graph, wanted, got), work->misses), NULL);
    if (product->stream_count)
        gk_graph_add(compute, ggml_sum_rows(graph, ggml_sqr(graph, wanted)), work->emphasis);
    GK_TRY(gk_graph_run(compute, err));
    for (int64_t token = 0; token < work->tokens; token++)
        mean += work->emphasis[token] / (double)work->tokens;
    for (int64_t token = 0; token < work->tokens; token++)
        work->emphasis[token] = mean > 0 ? (float)(1 / sqrt(work->emphasis[token] / mean + 1e-4)) : 1;
    return 0;
}

static void take_samples(struct work *work, int64_t expert)
{
    int64_t inputs_a_token = work->inputs.ne[1] / (2 * work->tokens);

    work->count = 0;
    for (int64_t choice = 0; choice < work->choices; choice++) {
        if (work->experts[work->choices + choice] != expert)
            continue;

        int64_t token = choice / work->used, n = work->count++;
        bool is_compared = work->product->gates || work->twins[choice] < work->choices;

        work->input_rows[n] =
            (int32_t)((work->tokens + token) * inputs_a_token + choice % work->used % inputs_a_token);
        work->output_rows[n] = (int32_t)(work->choices + choice);
        work->miss_rows[n] = (int32_t)(is_by_token(work) ? token : choice);
        work->sample_gates[n] = work->gates[choice];
        work->miss_factors[n] = work->emphasis[token];
        work->input_factors[n] = is_compared ? work->gates[choice] * work->emphasis[token] : 0;
    }
}

static void add_to_rows(const struct work *work, struct ggml_context *graph, const struct ggml_tensor *matrix,
                        const int32_t *rows, struct ggml_tensor *amounts)
{
    struct gk_compute *compute = work->product->compute;
    struct ggml_tensor *all = gk_graph_borrow(compute, matrix),
                       *places = gk_graph_input(compute, GGML_TYPE_I32, work->count, 1, 1, rows);

    gk_graph_add(
        compute,
        ggml_set_rows(graph, all, ggml_add(graph, ggml_get_rows(graph, all, places), amounts), places), NULL);
}

/* The exchange has the errors of the rows that give OUTPUTS. */
static int apply_errors(const struct work *work, const struct ggml_tensor *outputs,
                        const struct ggml_tensor *misses, struct gk_error *err)
{
    struct gk_compute *compute = work->product->compute;
    struct ggml_context *graph = gk_graph_begin(compute);
    struct ggml_tensor *errors = gk_graph_input(compute, GGML_TYPE_F32, work->inputs.ne[0], outputs->ne[0], 1,
                                                work->product->rounder->exchange);
    struct ggml_tensor *moves = gk_row_products(
        graph, errors, gk_pick_rows(compute, graph, &work->inputs, work->input_rows, work->count));

    add_to_rows(work, graph, outputs, work->output_rows, moves);
    if (work->product->gates && work->product->takes_correction) {
        struct ggml_tensor *gates =
            gk_graph_input(compute, GGML_TYPE_F32, 1, work->count, 1, work->sample_gates);

        add_to_rows(work, graph, misses, work->miss_rows, ggml_mul(graph, moves, ggml_neg(graph, gates)));
    }
    return gk_graph_run(compute, err);
}

static int refine_rows(const struct work *work, int64_t expert, int64_t first, int64_t rows,
                       struct gk_error *err)
{
    const struct gk_twin_product *product = work->product;
    struct ggml_tensor outputs = columns_of(&work->outputs, first, rows), misses = { 0 };
    float share = 0;

    if (work->system) {
        struct ggml_tensor system = *work->system;

        misses = columns_of(work->misses, first, rows);
        system.ne[1] = system.ne[0] + rows;
        system.nb[2] = system.nb[3] = system.nb[1] * (size_t)system.ne[1];
        GK_TRY(gk_regress(&(struct gk_regression){ product->compute,
                                                   { &work->inputs, work->input_rows, work->input_factors },
                                                   { &misses, work->miss_rows, work->miss_factors },
                                                   work->count,
                                                   &system },
                          product->rounder->exchange, &share, err));
    }
    GK_TRY(gk_ask_errors(product->rounder, work->weight, expert * work->weight->ne[1] + first, rows, share,
                         err));
    return work->count ? apply_errors(work, &outputs, &misses, err) : 0;
}

static int refine_matrices(struct work *work, struct gk_error *err)
{
    int64_t rows = work->weight->ne[1], at_once = gk_rows_to_ask(work->weight);

    GK_TRY(read_choices(work, err));
    if (work->product->takes_correction)
        GK_TRY(find_misses(work, err));
    for (int64_t expert = 0; expert < work->weight->ne[2]; expert++) {
        take_samples(work, expert);
        for (int64_t first = 0; first < rows; first += at_once)
            GK_TRY(refine_rows(work, expert, first, GK_MIN(at_once, rows - first), err));
    }
    return 0;
}

static int refine_in_room(struct work *work, struct ggml_context *context, struct gk_error *err)
{
    const struct ggml_tensor *weight = work->weight;
    ggml_backend_buffer_t buffer = NULL;

    if (work->product->takes_correction) {
        work->misses = ggml_new_tensor_2d(context, GGML_TYPE_F32, weight->ne[1],
                                          is_by_token(work) ? work->tokens : work->choices);
        work->system =
            ggml_new_tensor_2d(context, GGML_TYPE_F32, weight->ne[0], weight->ne[0] + gk_rows_to_ask(weight));
        GK_TRY(gk_compute_allocate(work->product->compute, context, err));
        buffer = work->system->buffer;
    }

    int status = refine_matrices(work, err);
    if (buffer && work->misses->buffer != buffer)
        ggml_backend_buffer_free(work->misses->buffer);
    ggml_backend_buffer_free(buffer);
    return status;
}

int gk_refine_product(const struct gk_twin_product *product, struct gk_error *err)
{
    const struct ggml_tensor *node = product->node;
    int64_t choices = ggml_nrows(node) / 2, used = node->op == GGML_OP_MUL_MAT_ID ? node->ne[1] : 1;
    int32_t *indices = calloc(6 * (size_t)choices, sizeof *indices);
    float *factors = calloc(5 * (size_t)choices, sizeof *factors);
    struct ggml_context *context =
        ggml_init((struct ggml_init_params){ .mem_size = 2 * ggml_tensor_overhead(), .no_alloc = true });
    int status = indices && factors && context ? 0 : gk_fail_memory(err);

    if (!status) {
        struct work work = { .product = product,
                             .weight = node->src[0],
                             .tokens = choices / used,
                             .used = used,
                             .choices = choices,
                             .inputs = columns_of(node->src[1], 0, node->src[1]->ne[0]),
                             .outputs = columns_of(node, 0, node->ne[0]),
                             .experts = indices,
                             .twins = indices + 2 * choices,
                             .input_rows = indices + 3 * choices,
                             .output_rows = indices + 4 * choices,
                             .miss_rows = indices + 5 * choices,
                             .gates = factors,
                             .emphasis = factors + choices,
                             .input_factors = factors + 2 * choices,
                             .miss_factors = factors + 3 * choices,
                             .sample_gates = factors + 4 * choices };

        status = refine_in_room(&work, context, err);
    }
    ggml_free(context);
    free(indices);
    free(factors);
    return status;
}
