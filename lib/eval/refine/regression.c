/* The system is Y'Y with M'Y below it. Operations on its columns turn the first into the identity, a block at
 * a time, which leaves the solution in place of the second. Only the blocks' own inverses are the host's. */
#include "eval/refine/regression.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/util.h"
#include "eval/algebra.h"

#define BLOCK 256
#define HELD_OUT_ONE_IN 8
#define LEAST_SAMPLES 64

/* Damping shrinks a correction, so more than all of it may be best. */
#define MOST_SHARE 1.5

/* As for compensated rounding, the damping grows with the count of columns for each sample. */
#define LEAST_DAMPING 0.05

struct solving {
    const struct gk_regression *regression;
    int64_t cols, fitted;
    float *scales, *spare; /* one for each column; they give the damped moments a diagonal of ones */
    float *pivot;
    float *agreements, *sizes; /* one for each sample that is held out */
};

struct ggml_tensor *gk_pick_rows(struct gk_compute *compute, struct ggml_context *graph,
                                 const struct ggml_tensor *matrix, const int32_t *rows, int64_t count)
{
    return ggml_get_rows(graph, gk_graph_borrow(compute, matrix),
                         gk_graph_input(compute, GGML_TYPE_I32, count, 1, 1, rows));
}

static struct ggml_tensor *part_of(struct ggml_context *graph, struct ggml_tensor *system, int64_t row,
                                   int64_t rows, int64_t col, int64_t cols)
{
    return ggml_view_2d(graph, system, cols, rows, system->nb[1],
                        (size_t)row * system->nb[1] + (size_t)col * sizeof(float));
}

static struct ggml_tensor *rows_from(struct ggml_context *graph, struct ggml_tensor *system, int64_t row)
{
    return part_of(graph, system, row, system->ne[1] - row, 0, system->ne[0]);
}

static struct ggml_tensor *diagonal_of(struct ggml_context *graph, struct ggml_tensor *system)
{
    return ggml_view_2d(graph, system, 1, system->ne[0], system->nb[1] + sizeof(float), 0);
}

/* With a sample in each column. */
static struct ggml_tensor *fitted_part(const struct solving *solving, struct ggml_context *graph,
                                       struct gk_sampled_rows sampled)
{
    struct gk_compute *compute = solving->regression->compute;
    struct ggml_tensor *rows = gk_pick_rows(compute, graph, sampled.matrix, sampled.rows, solving->fitted);

    return ggml_mul(graph, gk_transposed(compute, rows),
                    gk_graph_input(compute, GGML_TYPE_F32, solving->fitted, 1, 1, sampled.factors));
}

/* The scales get the diagonal. */
static int fill_system(const struct solving *solving, struct gk_error *err)
{
    const struct gk_regression *regression = solving->regression;
    struct gk_compute *compute = regression->compute;
    struct ggml_context *graph = gk_graph_begin(compute);
    struct ggml_tensor *system = regression->system,
                       *inputs = fitted_part(solving, graph, regression->inputs);

    gk_graph_add(compute,
                 ggml_cpy(graph, gk_row_products(graph, inputs, inputs),
                          part_of(graph, system, 0, solving->cols, 0, solving->cols)),
                 NULL);
    gk_graph_add(compute,
                 ggml_cpy(graph,
                          gk_row_products(graph, inputs, fitted_part(solving, graph, regression->misses)),
                          rows_from(graph, system, solving->cols)),
                 NULL);
    gk_graph_add(compute, ggml_cont(graph, diagonal_of(graph, system)), solving->scales);
    return gk_graph_run(compute, err);
}

static int by_value(const void *a, const void *b)
{
    return GK_COMPARE(*(const float *)a, *(const float *)b);
}

/* The spare floats get the damping, as scaled. Returns false if there is nothing to fit to. */
static bool choose_scales(const struct solving *solving)
{
    double damping = LEAST_DAMPING + (double)solving->cols / (double)solving->fitted;
    size_t active = 0;

    for (int64_t col = 0; col < solving->cols; col++) {
        if (!isfinite(solving->scales[col]))
            return false;
        if (solving->scales[col] > 0)
            solving->spare[active++] = solving->scales[col];
    }
    qsort(solving->spare, active, sizeof *solving->spare, by_value);
    if (!active)
        return false;

    double median = solving->spare[active / 2];
    for (int64_t col = 0; col < solving->cols; col++) {
        double added = damping * (solving->scales[col] + median), whole = solving->scales[col] + added;

        solving->scales[col] = (float)(1 / sqrt(whole));
        solving->spare[col] = (float)(added / whole);
    }
    return true;
}

static void fetch_pivot(const struct solving *solving, struct ggml_context *graph, int64_t first)
{
    int64_t size = GK_MIN(BLOCK, solving->cols - first);

    if (size > 0)
        gk_graph_add(solving->regression->compute,
                     ggml_cont(graph, part_of(graph, solving->regression->system, first, size, first, size)),
                     solving->pivot);
}

/* The damping is added, since CUDA takes a copy of one column for a transpose, and ignores the strides. */
static int scale_system(const struct solving *solving, struct gk_error *err)
{
    struct gk_compute *compute = solving->regression->compute;
    struct ggml_context *graph = gk_graph_begin(compute);
    struct ggml_tensor *system = solving->regression->system;
    int64_t cols = solving->cols;

    gk_graph_add(
        compute,
        ggml_mul_inplace(graph, system, gk_graph_input(compute, GGML_TYPE_F32, cols, 1, 1, solving->scales)),
        NULL);
    gk_graph_add(compute,
                 ggml_mul_inplace(graph, part_of(graph, system, 0, cols, 0, cols),
                                  gk_graph_input(compute, GGML_TYPE_F32, 1, cols, 1, solving->scales)),
                 NULL);
    gk_graph_add(compute,
                 ggml_add_inplace(graph, diagonal_of(graph, system),
                                  gk_graph_input(compute, GGML_TYPE_F32, 1, cols, 1, solving->spare)),
                 NULL);
    fetch_pivot(solving, graph, 0);
    return gk_graph_run(compute, err);
}

/* The rows above FIRST are the identity's already, and this block's would become so. Neither is read again.
 */
static int eliminate(const struct solving *solving, int64_t first, struct gk_error *err)
{
    struct gk_compute *compute = solving->regression->compute;
    struct ggml_tensor *system = solving->regression->system;
    int64_t size = GK_MIN(BLOCK, solving->cols - first), end = first + size;

    GK_TRY(gk_whiten(solving->pivot, (size_t)size, 1e-6, err));

    struct ggml_context *graph = gk_graph_begin(compute);
    struct ggml_tensor *root =
        gk_transposed(compute, gk_graph_input(compute, GGML_TYPE_F32, size, size, 1, solving->pivot));
    struct ggml_tensor *below = part_of(graph, system, end, system->ne[1] - end, first, size);
    struct ggml_tensor *multiples =
        gk_row_products(graph, gk_row_products(graph, root, root), ggml_cont(graph, below));
    struct ggml_tensor *block = gk_transposed(compute, part_of(graph, system, first, size, 0, solving->cols));

    gk_graph_add(
        compute,
        ggml_sub_inplace(graph, rows_from(graph, system, end), gk_row_products(graph, block, multiples)),
        NULL);
    gk_graph_add(compute, ggml_cpy(graph, multiples, below), NULL);
    fetch_pivot(solving, graph, end);
    return gk_graph_run(compute, err);
}

static int try_on_held_out(const struct solving *solving, float *correction, float *share,
                           struct gk_error *err)
{
    const struct gk_regression *regression = solving->regression;
    struct gk_sampled_rows inputs = regression->inputs, misses = regression->misses;
    struct gk_compute *compute = regression->compute;
    int64_t first = solving->fitted, count = regression->samples - first;
    struct ggml_context *graph = gk_graph_begin(compute);
    struct ggml_tensor *solution =
        ggml_mul(graph, rows_from(graph, regression->system, solving->cols),
                 gk_graph_input(compute, GGML_TYPE_F32, solving->cols, 1, 1, solving->scales));
    struct ggml_tensor *moves = gk_row_products(
        graph, solution, gk_pick_rows(compute, graph, inputs.matrix, inputs.rows + first, count));
    struct ggml_tensor *wanted = gk_pick_rows(compute, graph, misses.matrix, misses.rows + first, count);
    double agreement = 0, size = 0;

    gk_graph_add(compute, solution, correction);
    gk_graph_add(compute, ggml_sum_rows(graph, ggml_mul(graph, wanted, moves)), solving->agreements);
    gk_graph_add(compute, ggml_sum_rows(graph, ggml_sqr(graph, moves)), solving->sizes);
    GK_TRY(gk_graph_run(compute, err));
    for (int64_t i = 0; i < count; i++) {
        double factor = inputs.factors[first + i];

        agreement += factor * misses.factors[first + i] * solving->agreements[i];
        size += factor * factor * solving->sizes[i];
    }
    *share = isfinite(agreement) && agreement > 0 && size > 0 ? (float)fmin(agreement / size, MOST_SHARE) : 0;
    return 0;
}

static int solve(const struct solving *solving, float *correction, float *share, struct gk_error *err)
{
    GK_TRY(fill_system(solving, err));
    if (!choose_scales(solving))
        return 0;
    GK_TRY(scale_system(solving, err));
    for (int64_t first = 0; first < solving->cols; first += BLOCK)
        GK_TRY(eliminate(solving, first, err));
    return try_on_held_out(solving, correction, share, err);
}

int gk_regress(const struct gk_regression *regression, float *correction, float *share, struct gk_error *err)
{
    int64_t cols = regression->system->ne[0], held = regression->samples / HELD_OUT_ONE_IN;

    *share = 0;
    if (regression->samples < LEAST_SAMPLES)
        return 0;

    float *room = malloc((size_t)(2 * cols + 2 * held + (int64_t)BLOCK * BLOCK) * sizeof *room);
    if (!room)
        return gk_fail_memory(err);

    struct solving solving = { .regression = regression,
                               .cols = cols,
                               .fitted = regression->samples - held,
                               .scales = room,
                               .spare = room + cols,
                               .agreements = room + 2 * cols,
                               .sizes = room + 2 * cols + held,
                               .pivot = room + 2 * cols + 2 * held };
    int status = solve(&solving, correction, share, err);
    free(room);
    return status;
}
