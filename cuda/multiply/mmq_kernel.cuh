/* mmq's kernel. Types that are scaled alike share one, and so do several widths: all threads branch alike,
 * and 16 kernels compile far sooner than the 322 that would give each type and width its own. */
#ifndef GK_CUDA_MULTIPLY_MMQ_KERNEL_CUH
#define GK_CUDA_MULTIPLY_MMQ_KERNEL_CUH

#include "multiply/split.cuh"

template <unsigned SPANS, bool OFFSET>
__device__ __forceinline__ void unpack_any(const mmq_job &job, shared_tile<SPANS, OFFSET> tile,
                                           const tile_rows &rows, uint32_t step)
{
    switch (job.type) {
#define CASE(name, ...)                                            \
    case GK_TYPE_##name:                                           \
        if constexpr (scaling_of(GK_TYPE_##name).spans == SPANS && \
                      scaling_of(GK_TYPE_##name).offset == OFFSET) \
            unpack_step<GK_TYPE_##name>(tile, rows, step);         \
        break;
        GK_QUANTIZED_TYPES(CASE)
#undef CASE
    default:
        break;
    }
}

template <template <unsigned> class Form, unsigned LEAST, unsigned MOST, typename Tile>
__device__ __forceinline__ void multiply_any(unsigned width, Tile tile, float (*accumulators)[2 * QUARTET])
{
    if (LEAST == MOST || width == MOST)
        multiply_step<Form, MOST>(tile, accumulators);
    else if constexpr (LEAST < MOST)
        multiply_any<Form, LEAST, MOST / 2>(width, tile, accumulators);
}

/* Calls TAKE with each of this lane's vectors that exists, and its sums for the lane's quartet of rows. */
template <unsigned STRIPS, typename Take>
__device__ __forceinline__ void for_own_vectors(const float (&accumulators)[STRIPS][2 * QUARTET],
                                                unsigned width, unsigned vectors, Take take)
{
    unsigned first = first_of_strips(width) + opaque(threadIdx.x) % 4 * 2;
    unsigned end = min(vectors, first_of_strips(width) + width / VECTOR_WARPS);

#pragma unroll
    for (unsigned n = 0; n < 2 * STRIPS; n++) {
        const float *sums = accumulators[n / 2] + n % 2;
        unsigned vector = first + n / 2 * STRIP + n % 2;

        if (vector < end)
            take(vector, some_floats<QUARTET>{ { sums[0], sums[2], sums[4], sums[6] } });
    }
}

/* A kernel without the narrowest tiles takes no routes, and so need not keep a tile's width in a register. */
template <unsigned LEAST>
__device__ __forceinline__ unsigned width_of(const mmq_job &job, const tile_place &place)
{
    return LEAST == NARROWEST ? job.vectors.fitted_width(place.vectors) : job.vectors.width;
}

/* What is opaque here would else be worked out before the steps, and take registers from them. */
template <unsigned LEAST, unsigned STRIPS>
__device__ __forceinline__ void store_accumulators(const mmq_job &job, const tile_place &place,
                                                   float *partials,
                                                   const float (&accumulators)[STRIPS][2 * QUARTET])
{
    product_output to = partials ? product_output{ partials, nullptr, GK_TYPE_F32, TILE_ROWS } : job.output;
    unsigned row = row_in_tile(opaque(owned_quartet()), 0),
             first_row = row + (partials ? 0 : place.first_row);
    float biases[QUARTET];

#pragma unroll
    for (unsigned r = 0; r < QUARTET; r++)
        biases[r] = row + 8 * r < place.rows ? to.bias_of(place.vectors.expert, first_row + 8 * r) : 0;
    for_own_vectors(accumulators, opaque(width_of<LEAST>(job, place)), place.vectors.count,
                    [&](unsigned own, auto sums) {
                        uint32_t vector = partials ? own : job.vectors.output_of(place.vectors.first + own);

#pragma unroll
                        for (unsigned r = 0; r < QUARTET; r++)
                            if (row + 8 * r < place.rows)
                                to.store(vector, first_row + 8 * r, sums.at[r] + biases[r]);
                    });
}

template <template <unsigned> class Form, unsigned LEAST, unsigned MOST, unsigned SPANS, bool OFFSET>
__device__ __forceinline__ void multiply_tile(const mmq_job &job, uint32_t turn, tile_piece piece)
{
    extern __shared__ uint4 shared[];
    shared_tile<SPANS, OFFSET> tile = { (uint8_t *)shared };
    tile_place place(job, piece.tile);
    uint32_t first = piece.first, end = piece.end;
    panel_shape own = { STEP_RUNS, width_of<LEAST>(job, place), { SPANS, OFFSET } };
    unsigned room = panel_shape{ STEP_RUNS, job.vectors.width, own.weights }.bytes() / sizeof(uint4);
    const uint4 *panel = (const uint4 *)job.panels + ((size_t)place.of_vectors * job.steps + first) * room;
    tile_rows rows = { job.weights +
                           ((size_t)uniform(place.vectors.expert) * job.output.rows + place.first_row) *
                               job.row.bytes,
                       place.rows - 1, job.row, (uint4 *)tile.panel() + room };
    float accumulators[MOST / VECTOR_WARPS / STRIP][2 * QUARTET] = {};

    rows.prefetch_step(first);
    await_earlier_kernels();
    rows.start_staging(first);
    end_batch_of_copies();
#pragma unroll 1
    for (uint32_t step = first; step < end; step++, panel += room) {
#pragma unroll 1
        for (unsigned at = threadIdx.x; at < own.bytes() / (unsigned)sizeof(uint4); at += TILE_THREADS)
            copy_to_shared((uint4 *)tile.panel() + at, panel + at);
        end_batch_of_copies();
        await_copies<1>(); /* of this step's weights */
        __syncwarp();
        unpack_any(job, tile, rows, step);
        __syncwarp();
        if (step + 1 < end)
            rows.start_staging(step + 1);
        end_batch_of_copies();
        await_copies<1>(); /* of the panel */
        __syncthreads();
        multiply_any<Form, LEAST, MOST>(own.width, tile, accumulators);
        __syncthreads();
    }

    /* With many accumulators, this is cheaper than holding them in registers through the loop. */
    if (MOST > WIDEST_NARROW) {
        piece = { job, opaque(turn) };
        place = { job, piece.tile };
    }

    bool is_whole = piece.end - piece.first == job.steps;
    store_accumulators<LEAST>(job, place, is_whole ? nullptr : job.partials_of(blockIdx.x, !piece.first),
                              accumulators);
}

template <template <unsigned> class Form, unsigned LEAST, unsigned MOST, unsigned SPANS, bool OFFSET>
__global__ void __launch_bounds__(TILE_THREADS, 2) mmq(mmq_job job)
{
    for (uint32_t turn = blockIdx.x;; turn += job.blocks) {
        tile_piece piece(job, turn);

        if (piece.first >= piece.end)
            return;
        multiply_tile<Form, LEAST, MOST, SPANS, OFFSET>(job, turn, piece);
    }
}

template <template <unsigned> class Form, unsigned LEAST, unsigned MOST>
mmq_kernel kernel_for(scaling weights)
{
    if (weights.spans == 1)
        return weights.offset ? mmq<Form, LEAST, MOST, 1, true> : mmq<Form, LEAST, MOST, 1, false>;
    return weights.offset ? mmq<Form, LEAST, MOST, 2, true> : mmq<Form, LEAST, MOST, 2, false>;
}

#endif
