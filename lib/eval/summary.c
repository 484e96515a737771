#include "eval/summary.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "eval/algebra.h"
#include "eval/parallel.h"

/* Added to B'S, whose eigenvalues average 1 over all directions. It hides a GPU's rounding. */
#define SKETCH_RIDGE 0.01
#define BASIS_RIDGE 1e-4

/* Of the old basis in the new, so that it keeps its rank while the text has shown fewer directions. */
#define BASIS_KEPT 0.1f

/* What is known of one moments between the steps. */
struct work {
    struct gk_moments *moments;
    float *small;   /* rank by rank, for each slice */
    float *factors; /* one for each slice, or for each column of each */
    double *levels; /* for each slice: the mean of the diagonal of C */
};

struct job {
    struct work *works;
    size_t count;
    unsigned threads;
    bool is_final;
};

static struct ggml_tensor *small_input(const struct work *work)
{
    const struct gk_moments *moments = work->moments;

    return gk_graph_input(moments->compute, GGML_TYPE_F32, moments->rank, moments->rank, moments->slices,
                          work->small);
}

static struct ggml_tensor *factors_input(const struct work *work, int64_t cols)
{
    return gk_graph_input(work->moments->compute, GGML_TYPE_F32, cols, 1, work->moments->slices,
                          work->factors);
}

/* Each row of MIXES says how much of each of VECTORS goes into one new vector. */
static struct ggml_tensor *mix(const struct work *work, struct ggml_context *graph,
                               struct ggml_tensor *vectors, struct ggml_tensor *mixes)
{
    return gk_row_products(graph, gk_transposed(work->moments->compute, vectors), mixes);
}

static struct ggml_tensor *store(const struct work *work, struct ggml_context *graph,
                                 struct ggml_tensor *value, struct ggml_tensor *place)
{
    struct ggml_tensor *stored = ggml_cpy(graph, value, place);

    gk_graph_add(work->moments->compute, stored, NULL);
    return stored;
}

/* The sketch becomes that of C over its level, and SMALL becomes B'S. */
static int project(struct work *work, struct gk_error *err)
{
    struct gk_moments *moments = work->moments;
    size_t cols = (size_t)moments->cols;

    for (size_t slice = 0; slice < (size_t)moments->slices; slice++) {
        for (size_t i = slice * cols; i < (slice + 1) * cols; i++)
            work->levels[slice] += moments->sums[i] * moments->scales[i] * moments->scales[i] / (double)cols;
        work->factors[slice] = work->levels[slice] > 0 ? (float)(1 / work->levels[slice]) : 0;
    }

    struct ggml_context *graph = gk_graph_begin(moments->compute);
    struct ggml_tensor *sketch = ggml_mul_inplace(graph, moments->sketch, factors_input(work, 1));
    gk_graph_add(moments->compute, gk_row_products(graph, moments->basis, sketch), work->small);
    return gk_graph_run(moments->compute, err);
}

/* FACTORS take a vector from the old scales, over the level, to the mean moments under the new ones. The last
 * scales are exact, and so give correlations. */
static void change_scales(const struct work *work, bool is_final)
{
    struct gk_moments *moments = work->moments;
    size_t cols = (size_t)moments->cols, size = cols * (size_t)moments->slices;

    memcpy(work->factors, moments->scales, size * sizeof *work->factors);
    if (!is_final)
        gk_moments_rescale(moments);
    for (size_t slice = 0; slice < (size_t)moments->slices; slice++) {
        double level = work->levels[slice], count = (double)moments->counts[slice];

        for (size_t i = slice * cols; i < (slice + 1) * cols; i++) {
            double scale = is_final ? sqrt(count / moments->sums[i]) : moments->scales[i];

            work->factors[i] =
                moments->sums[i] > 0 ? (float)(sqrt(level / count) * scale / work->factors[i]) : 0;
        }
    }
}

/* SMALL whitens B'S. The sketch becomes F, with F F' the estimate, and SMALL the products of the next basis
 * with itself, or at the end those of F. */
static int factor(const struct work *work, bool is_final, struct gk_error *err)
{
    struct gk_moments *moments = work->moments;

    change_scales(work, is_final);

    struct ggml_context *graph = gk_graph_begin(moments->compute);
    struct ggml_tensor *vectors = mix(work, graph, moments->sketch, small_input(work));
    vectors =
        store(work, graph, ggml_mul(graph, vectors, factors_input(work, moments->cols)), moments->sketch);
    if (!is_final)
        vectors = store(work, graph, ggml_add(graph, vectors, ggml_scale(graph, moments->basis, BASIS_KEPT)),
                        moments->basis);
    gk_graph_add(moments->compute, gk_row_products(graph, vectors, vectors), work->small);
    return gk_graph_run(moments->compute, err);
}

/* SMALL makes the basis orthonormal. The sketch becomes that of the estimate, for all the inputs so far. */
static int restart(const struct work *work, struct gk_error *err)
{
    struct gk_moments *moments = work->moments;
    struct ggml_context *graph = gk_graph_begin(moments->compute);
    struct ggml_tensor *basis =
        store(work, graph, mix(work, graph, moments->basis, small_input(work)), moments->basis);
    struct ggml_tensor *sketch =
        mix(work, graph, moments->sketch, gk_row_products(graph, moments->sketch, basis));

    for (int64_t slice = 0; slice < moments->slices; slice++)
        work->factors[slice] = (float)moments->counts[slice];
    store(work, graph, ggml_mul(graph, sketch, factors_input(work, 1)), moments->sketch);
    return gk_graph_run(moments->compute, err);
}

static int finish(const struct work *work, struct gk_error *err)
{
    struct gk_moments *moments = work->moments;
    struct ggml_context *graph = gk_graph_begin(moments->compute);

    store(work, graph, mix(work, graph, moments->sketch, small_input(work)), moments->sketch);
    return gk_graph_run(moments->compute, err);
}

/* F'F becomes the mixes that turn F into eigenvectors. Each keeps what its eigenvalue has above the mean of
 * those that were not kept, since the diagonal stands for that much in every direction. */
static int find_principal(float *small, size_t rank, const double *sums, size_t cols, struct gk_error *err)
{
    double *values = malloc(rank * sizeof *values), active = 0, kept = 0;
    int status = values ? gk_diagonalize(small, rank, values, err) : gk_fail_memory(err);

    for (size_t col = 0; col < cols; col++)
        active += sums[col] > 0;
    for (size_t i = 0; !status && i < rank; i++)
        kept += values[i];

    double rest = active > (double)rank ? fmax(active - kept, 0) / (active - (double)rank) : 0;
    for (size_t i = 0; !status && i < rank; i++)
        for (size_t j = 0; j < rank; j++)
            small[i * rank + j] *= values[i] > rest ? (float)sqrt(1 - rest / values[i]) : 0;
    free(values);
    return status;
}

static int solve(const struct work *work, double ridge, struct gk_error *err)
{
    const struct gk_moments *moments = work->moments;
    size_t rank = (size_t)moments->rank, cols = (size_t)moments->cols;

    for (size_t slice = 0; slice < (size_t)moments->slices; slice++) {
        float *small = work->small + slice * rank * rank;

        GK_TRY(ridge > 0 ? gk_whiten(small, rank, ridge, err)
                         : find_principal(small, rank, moments->sums + slice * cols, cols, err));
    }
    return 0;
}

static int solve_sketch(void *context, size_t index, struct gk_error *err)
{
    return solve(&((const struct job *)context)->works[index], SKETCH_RIDGE, err);
}

static int solve_vectors(void *context, size_t index, struct gk_error *err)
{
    const struct job *job = context;

    return solve(&job->works[index], job->is_final ? 0 : BASIS_RIDGE, err);
}

static int begin_work(struct job *job, struct gk_moments *moments, struct gk_error *err)
{
    size_t slices = (size_t)moments->slices;

    GK_TRY(gk_moments_collect(moments, err));
    if (!moments->rank)
        return 0;

    struct work *work = &job->works[job->count++];
    *work = (struct work){ .moments = moments,
                           .small = malloc(slices * (size_t)(moments->rank * moments->rank) * sizeof(float)),
                           .factors = malloc(slices * (size_t)moments->cols * sizeof(float)),
                           .levels = calloc(slices, sizeof(double)) };
    return work->small && work->factors && work->levels ? project(work, err) : gk_fail_memory(err);
}

static int take_steps(struct job *job, struct gk_moments *const *all, size_t count, struct gk_error *err)
{
    for (size_t i = 0; i < count; i++)
        GK_TRY(begin_work(job, all[i], err));
    GK_TRY(gk_parallel_for(job->count, job->threads, NULL, solve_sketch, job, err));
    for (size_t i = 0; i < job->count; i++)
        GK_TRY(factor(&job->works[i], job->is_final, err));
    GK_TRY(gk_parallel_for(job->count, job->threads, NULL, solve_vectors, job, err));
    for (size_t i = 0; i < job->count; i++)
        GK_TRY(job->is_final ? finish(&job->works[i], err) : restart(&job->works[i], err));
    return 0;
}

static int run_job(struct job job, struct gk_moments *const *all, size_t count, struct gk_error *err)
{
    job.works = calloc(count + 1, sizeof *job.works);

    int status = job.works ? take_steps(&job, all, count, err) : gk_fail_memory(err);
    for (size_t i = 0; i < job.count; i++) {
        free(job.works[i].small);
        free(job.works[i].factors);
        free(job.works[i].levels);
    }
    free(job.works);
    return status;
}

int gk_refine_bases(struct gk_moments *const *all, size_t count, unsigned threads, struct gk_error *err)
{
    return run_job((struct job){ .threads = threads }, all, count, err);
}

int gk_summarize(struct gk_moments *const *all, size_t count, unsigned threads, struct gk_error *err)
{
    return run_job((struct job){ .threads = threads, .is_final = true }, all, count, err);
}
