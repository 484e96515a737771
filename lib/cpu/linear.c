/* The outputs are sorted by their experts, and cut into shares. A task is one share times one band. */
#include "cpu/linear.h"

#include <stdlib.h>

#include "base/error.h"
#include "cpu/band.h"
#include "cpu/team.h"

/* Enough to repay decoding the weights, while a panel's length of each stays in the second-level cache. */
#define SHARE_VECTORS 96u

/* Decoding a weight takes about as long as its products with this many vectors. */
#define VECTORS_A_DECODING 4

#define CACHE_LINE 64

/* Some of the sorted outputs. */
struct share {
    uint32_t expert, first, count;
};

struct job {
    const struct gk_request *request;
    const struct gk_isa *isa;
    uint32_t top_k;    /* outputs to a vector */
    uint32_t *outputs; /* their numbers, in the order of the experts */
    struct share *shares;
    size_t share_count;
    float *vectors; /* the activations, aligned and in F32 */
    size_t stride;
};

static void widen(const struct gk_type *type, const void *values, size_t first, size_t count,
                  float *restrict out)
{
    const uint16_t *halves = (const uint16_t *)values + first;

    if (type->id == GK_TYPE_F32)
        memcpy(out, (const float *)values + first, count * sizeof *out);
    else if (type->id == GK_TYPE_BF16)
        for (size_t i = 0; i < count; i++)
            out[i] = gk_from_bf16(halves[i]);
    else
        for (size_t i = 0; i < count; i++)
            out[i] = gk_from_f16(halves[i]);
}

/* All ones is a NaN in both narrow types. */
static void narrow(const struct gk_type *type, const float *sums, size_t count, void *values, size_t first)
{
    uint16_t *halves = (uint16_t *)values + first;

    if (type->id == GK_TYPE_F32)
        memcpy((float *)values + first, sums, count * sizeof *sums);
    else if (type->id == GK_TYPE_BF16)
        for (size_t i = 0; i < count; i++)
            halves[i] = isnan(sums[i]) ? UINT16_MAX : gk_to_bf16(sums[i]);
    else
        for (size_t i = 0; i < count; i++)
            halves[i] = isnan(sums[i]) ? UINT16_MAX : gk_to_f16(sums[i]);
}

static void widen_vectors(struct gk_team *team, const void *context)
{
    const struct job *job = context;
    size_t cols = job->request->matrix.cols;

    for (uint64_t vector; gk_team_take(team, &vector);)
        widen(job->request->value_type, job->request->activations, vector * cols, cols,
              job->vectors + vector * job->stride);
}

static void multiply_band(const struct job *job, struct share share, uint64_t band, uint8_t *room)
{
    const struct gk_request *request = job->request;
    const struct gk_matrix *matrix = &request->matrix;
    struct gk_band_place place = gk_band_place(matrix, share.expert, band);
    const uint32_t *outputs = job->outputs + share.first;
    const float *vectors[SHARE_VECTORS];
    float bias[GK_TILE_ROWS] = { 0 }, sums[SHARE_VECTORS][GK_TILE_ROWS];

    if (request->bias)
        widen(request->out_type, request->bias, place.first, place.rows, bias);
    for (uint32_t i = 0; i < share.count; i++) {
        vectors[i] = job->vectors + outputs[i] / job->top_k * job->stride;
        memcpy(sums[i], bias, sizeof bias);
    }
    job->isa->band(&(struct gk_band){ matrix->type, gk_band_rows(matrix, request->in, place, room),
                                      place.rows, (uint32_t)matrix->cols, share.count, vectors, sums });
    for (uint32_t i = 0; i < share.count; i++)
        narrow(request->out_type, sums[i], place.rows, request->out,
               outputs[i] * matrix->rows + band * GK_TILE_ROWS);
}

static void multiply_bands(struct gk_team *team, const void *context)
{
    const struct job *job = context;
    uint64_t bands = gk_bands_in(&job->request->matrix);
    uint8_t *room = malloc(gk_band_room(&job->request->matrix));

    for (uint64_t task; room && gk_team_take(team, &task);)
        multiply_band(job, job->shares[task / bands], task % bands, room);
    free(room);
}

/* Reads each id once, so the caller's memory cannot change between its check and its use. An output without
 * an expert is left out, and becomes zeros. */
static void sort_outputs(struct job *job, uint32_t count, uint32_t *experts, uint32_t *ends)
{
    const struct gk_request *request = job->request;
    size_t out_bytes = gk_row_bytes(request->out_type, request->matrix.rows);
    uint32_t none = (uint32_t)request->matrix.experts;

    memset(ends, 0, ((size_t)none + 1) * sizeof *ends);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t id = request->ids ? gk_id_at(request, i) : i / request->batch;

        experts[i] = (uint32_t)GK_MIN(id, none);
        ends[experts[i]]++;
    }
    for (uint32_t expert = 0, first = 0; expert < none; expert++) {
        uint32_t end = first + ends[expert];

        for (uint32_t at = first; at < end; at += SHARE_VECTORS)
            job->shares[job->share_count++] = (struct share){ expert, at, GK_MIN(SHARE_VECTORS, end - at) };
        ends[expert] = first;
        first = end;
    }
    for (uint32_t i = 0; i < count; i++) {
        if (experts[i] == none)
            memset((uint8_t *)request->out + i * out_bytes, 0, out_bytes);
        else
            job->outputs[ends[experts[i]]++] = i;
    }
}

static int run(struct job *job, const struct gk_host *host, uint32_t count, struct gk_error *err)
{
    const struct gk_matrix *matrix = &job->request->matrix;
    uint64_t vectors = count / job->top_k;

    sort_outputs(job, count, job->outputs + count, job->outputs + 2 * (size_t)count);
    GK_TRY(gk_team_run(host, widen_vectors, job, vectors, vectors * matrix->cols, err));

    /* The cost only has to show whether the job is small, and the whole of it could overflow. */
    uint64_t passes = GK_MIN(job->share_count + count / VECTORS_A_DECODING, UINT16_MAX);
    return gk_team_run(host, multiply_bands, job, job->share_count * gk_bands_in(matrix),
                       passes * matrix->rows * matrix->cols, err);
}

int gk_cpu_linear(const struct gk_request *request, const struct gk_host *host, const struct gk_isa *isa,
                  struct gk_error *err)
{
    const struct gk_matrix *matrix = &request->matrix;
    size_t count = request->batch * (request->ids ? request->top_k : matrix->experts);
    struct job job = { .request = request,
                       .isa = isa,
                       .top_k = request->ids ? request->top_k : 1,

                       /* Vectors a power of two apart would compete for the cache's sets. */
                       .stride = matrix->cols + CACHE_LINE / sizeof(float) };

    job.outputs = malloc((2 * count + matrix->experts + 1) * sizeof *job.outputs);
    job.shares = malloc((count / SHARE_VECTORS + GK_MIN(count, matrix->experts)) * sizeof *job.shares);
    job.vectors = aligned_alloc(CACHE_LINE, count / job.top_k * job.stride * sizeof(float));

    int status = job.outputs && job.shares && job.vectors ? run(&job, host, (uint32_t)count, err)
                                                          : gk_fail_memory(err);
    free(job.outputs);
    free(job.shares);
    free(job.vectors);
    return status;
}
