#include "eval/moments.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"

/* A column that has hardly been active yet is not scaled up without bound. */
#define FLOOR_OF_MEDIAN 0.1

/* Experts go through the device together, padded to one count of rows. Up to this many of the busiest have
 * their other rows added one by one, so that the padding stays small. */
#define MOST_BUSY_EXPERTS 32

/* The same on every run, so that results repeat. */
static int draw_basis(const struct gk_moments *moments, struct gk_error *err)
{
    size_t count = (size_t)(moments->cols * moments->rank);
    float *signs = malloc(count * sizeof *signs), size = 1 / sqrtf((float)moments->cols);
    uint64_t state = 0;

    if (!signs)
        return gk_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        signs[i] = size * (1 - 2 * (float)(int)(state >> 63));
    }
    for (size_t slice = 0; slice < (size_t)moments->slices; slice++)
        ggml_backend_tensor_set(moments->basis, signs, slice * count * sizeof *signs, count * sizeof *signs);
    free(signs);
    return 0;
}

int gk_moments_open(struct gk_moments *moments, const struct gk_moments *twin, struct gk_error *err)
{
    struct ggml_context *context =
        ggml_init((struct ggml_init_params){ .mem_size = 4 * ggml_tensor_overhead(), .no_alloc = true });
    size_t size = (size_t)(moments->cols * moments->slices);

    moments->scales = malloc(size * sizeof *moments->scales);
    moments->sums = calloc(size, sizeof *moments->sums);
    moments->counts = calloc((size_t)moments->slices, sizeof *moments->counts);
    if (!context || !moments->scales || !moments->sums || !moments->counts)
        return gk_fail_memory(err);
    moments->scale = ggml_new_tensor_3d(context, GGML_TYPE_F32, moments->cols, 1, moments->slices);
    moments->squares = ggml_new_tensor_3d(context, GGML_TYPE_F32, 1, moments->cols, moments->slices);
    if (moments->rank) {
        moments->basis =
            ggml_new_tensor_3d(context, GGML_TYPE_F32, moments->cols, moments->rank, moments->slices);
        moments->sketch = ggml_dup_tensor(context, moments->basis);
    }
    GK_TRY(gk_compute_allocate(moments->compute, context, err));
    gk_moments_rescale(moments);
    if (moments->rank && twin)
        ggml_backend_tensor_copy(twin->basis, moments->basis);
    return moments->rank && !twin ? draw_basis(moments, err) : 0;
}

int gk_moments_collect(struct gk_moments *moments, struct gk_error *err)
{
    size_t size = (size_t)(moments->cols * moments->slices);
    float *squares = malloc(size * sizeof *squares);
    bool is_finite = true;

    if (!squares)
        return gk_fail_memory(err);
    ggml_backend_tensor_get(moments->squares, squares, 0, size * sizeof *squares);
    for (size_t i = 0; i < size; i++) {
        moments->sums[i] += squares[i] / ((double)moments->scales[i] * moments->scales[i]);
        is_finite &= isfinite((float)moments->sums[i]);
        squares[i] = 0;
    }
    ggml_backend_tensor_set(moments->squares, squares, 0, size * sizeof *squares);
    free(squares);
    return is_finite ? 0
                     : gk_fail(err, GK_EVALUE,
                               "tensor %s: its inputs are not finite; check the model with gguf-verify",
                               moments->name);
}

static int by_value(const void *a, const void *b)
{
    return GK_COMPARE(*(const double *)a, *(const double *)b);
}

/* The median is that of a sample of the active columns, since it need only be near. */
static double find_floor(const double *sums, size_t cols)
{
    double sample[63];
    size_t count = 0;

    for (size_t col = 0; col < cols && count < GK_COUNT(sample); col++)
        if (sums[col] > 0 && col * GK_COUNT(sample) >= count * cols)
            sample[count++] = sums[col];
    qsort(sample, count, sizeof *sample, by_value);
    return count ? FLOOR_OF_MEDIAN * sample[count / 2] : 0;
}

void gk_moments_rescale(struct gk_moments *moments)
{
    size_t cols = (size_t)moments->cols;

    for (size_t slice = 0; slice < (size_t)moments->slices; slice++) {
        const double *sums = moments->sums + slice * cols;
        double least = find_floor(sums, cols), count = (double)moments->counts[slice];

        for (size_t col = 0; col < cols; col++)
            moments->scales[slice * cols + col] = least > 0 ? (float)sqrt(count / (sums[col] + least)) : 1;
    }
    ggml_backend_tensor_set(moments->scale, moments->scales, 0, ggml_nbytes(moments->scale));
}

/* Inputs for a run of slices, with the same count of rows for each. */
struct block {
    int64_t first_slice, slices, first_row, rows;
};

/* Which rows of the input go to which expert. */
struct routing {
    struct block blocks[1 + MOST_BUSY_EXPERTS];
    size_t block_count;
    int64_t rows;     /* of all the blocks */
    int32_t *sources; /* for padding, a row of zeros after the last */
};

static struct ggml_tensor *slices_of(struct ggml_context *graph, struct ggml_tensor *whole,
                                     struct block block)
{
    return ggml_view_3d(graph, whole, whole->ne[0], whole->ne[1], block.slices, whole->nb[1], whole->nb[2],
                        (size_t)block.first_slice * whole->nb[2]);
}

static void add_block(const struct gk_moments *moments, struct ggml_context *graph, struct ggml_tensor *rows,
                      struct block block)
{
    size_t stride = rows->nb[1];
    struct ggml_tensor *x = ggml_view_3d(graph, rows, moments->cols, block.rows, block.slices, stride,
                                         (size_t)block.rows * stride, (size_t)block.first_row * stride);
    struct ggml_tensor *scaled = ggml_mul(graph, x, slices_of(graph, moments->scale, block));
    struct ggml_tensor *columns = gk_transposed(moments->compute, scaled);

    if (moments->rank && moments->is_scaled) {
        struct ggml_tensor *along_basis =
            gk_row_products(graph, scaled, slices_of(graph, moments->basis, block));

        gk_graph_add(moments->compute,
                     ggml_add_inplace(graph, slices_of(graph, moments->sketch, block),
                                      gk_row_products(graph, columns, along_basis)),
                     NULL);
    }
    gk_graph_add(moments->compute,
                 ggml_add_inplace(graph, slices_of(graph, moments->squares, block),
                                  ggml_sum_rows(graph, ggml_sqr(graph, columns))),
                 NULL);
}

static int run_blocks(const struct gk_moments *moments, const struct ggml_tensor *input,
                      const struct routing *routing, struct gk_error *err)
{
    struct gk_compute *compute = moments->compute;
    struct ggml_context *graph = gk_graph_begin(compute);
    struct ggml_tensor *rows = gk_graph_borrow(compute, input);

    if (rows->type != GGML_TYPE_F32 || !ggml_is_contiguous(rows))
        rows = ggml_cast(graph, rows, GGML_TYPE_F32);
    if (routing->sources)
        rows =
            ggml_pad(graph, ggml_reshape_1d(graph, rows, ggml_nelements(rows)), (int)moments->cols, 0, 0, 0);
    rows = ggml_reshape_2d(graph, rows, moments->cols, ggml_nelements(rows) / moments->cols);
    if (routing->sources)
        rows = ggml_get_rows(graph, rows,
                             gk_graph_input(compute, GGML_TYPE_I32, routing->rows, 1, 1, routing->sources));
    for (size_t i = 0; i < routing->block_count; i++)
        add_block(moments, graph, rows, routing->blocks[i]);
    return gk_graph_run(compute, err);
}

static int by_load(const void *a, const void *b)
{
    return GK_COMPARE(*(const int64_t *)b, *(const int64_t *)a);
}

/* LOADS is overwritten with where each busy expert's own block starts. SPARE has a place for each expert. */
static void plan_blocks(struct routing *routing, int64_t *loads, int64_t *spare, int64_t experts)
{
    memcpy(spare, loads, (size_t)experts * sizeof *loads);
    qsort(spare, (size_t)experts, sizeof *spare, by_load);

    int64_t common = GK_MAX(spare[GK_MIN(experts / 2, MOST_BUSY_EXPERTS)], 1);
    routing->blocks[routing->block_count++] = (struct block){ .slices = experts, .rows = common };
    routing->rows = experts * common;
    for (int64_t expert = 0; expert < experts; expert++) {
        int64_t more = loads[expert] - common;

        loads[expert] = routing->rows;
        if (more > 0) {
            routing->blocks[routing->block_count++] = (struct block){ expert, 1, routing->rows, more };
            routing->rows += more;
        }
    }
}

/* IDS has a row for each token, of the experts that it chose. INPUT has a row for each choice, or one for all
 * of a token's. VALUES has room for those of IDS, and LOADS has two zeros for each expert. */
static int route(struct gk_moments *moments, const struct ggml_tensor *input, const struct ggml_tensor *ids,
                 char *values, int64_t *loads, struct routing *routing, struct gk_error *err)
{
    int64_t choices = ggml_nelements(ids), experts = moments->slices, *placed = loads + experts;

    ggml_backend_tensor_get(ids, values, 0, ggml_nbytes(ids));
    for (int64_t choice = 0; choice < choices; choice++) {
        int32_t expert = gk_expert_at(ids, values, choice);

        if (expert < 0 || expert >= experts)
            return gk_fail(err, GK_EVALUE,
                           "tensor %s: a token is routed to no expert; check the model with gguf-verify",
                           moments->name);
        loads[expert]++;
        moments->counts[expert]++;
    }
    plan_blocks(routing, loads, placed, experts);
    memset(placed, 0, (size_t)experts * sizeof *placed);
    routing->sources = calloc((size_t)routing->rows, sizeof *routing->sources);
    if (!routing->sources)
        return gk_fail_memory(err);
    for (int64_t row = 0; row < routing->rows; row++)
        routing->sources[row] = (int32_t)ggml_nrows(input);
    for (int64_t choice = 0, common = routing->blocks[0].rows; choice < choices; choice++) {
        int64_t expert = gk_expert_at(ids, values, choice), order = placed[expert]++;
        int64_t row = order < common ? expert * common + order : loads[expert] + order - common;

        routing->sources[row] =
            (int32_t)(choice / ids->ne[0] * input->ne[1] + choice % ids->ne[0] % input->ne[1]);
    }
    return 0;
}

static int find_routing(struct gk_moments *moments, const struct ggml_tensor *input,
                        const struct ggml_tensor *ids, struct routing *routing, struct gk_error *err)
{
    if (!ids) {
        struct block all = { .slices = moments->slices, .rows = ggml_nrows(input) / moments->slices };

        routing->blocks[routing->block_count++] = all;
        for (int64_t slice = 0; slice < moments->slices; slice++)
            moments->counts[slice] += (uint64_t)all.rows;
        return 0;
    }

    char *values = malloc(ggml_nbytes(ids));
    int64_t *loads = calloc(2 * (size_t)moments->slices, sizeof *loads);
    int status =
        values && loads ? route(moments, input, ids, values, loads, routing, err) : gk_fail_memory(err);
    free(values);
    free(loads);
    return status;
}

/* The first rows go through twice, since the sketch needs scales from the start. */
static int find_first_scales(struct gk_moments *moments, const struct ggml_tensor *input,
                             const struct routing *routing, struct gk_error *err)
{
    GK_TRY(run_blocks(moments, input, routing, err));
    GK_TRY(gk_moments_collect(moments, err));
    gk_moments_rescale(moments);
    memset(moments->sums, 0, (size_t)(moments->cols * moments->slices) * sizeof *moments->sums);
    moments->is_scaled = true;
    return 0;
}

int gk_moments_add(struct gk_moments *moments, const struct ggml_tensor *input, const struct ggml_tensor *ids,
                   struct gk_error *err)
{
    struct routing routing = { 0 };
    int status = find_routing(moments, input, ids, &routing, err);

    if (!status && moments->rank && !moments->is_scaled)
        status = find_first_scales(moments, input, &routing, err);
    if (!status)
        status = run_blocks(moments, input, &routing, err);
    free(routing.sources);
    return status;
}
