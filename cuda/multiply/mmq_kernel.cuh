/* mmq's kernel. Types that are scaled alike share one, and so do several widths: all threads branch alike,
 * and 12 kernels compile far sooner than the 322 that would give each type and width its own. */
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

template <unsigned STRIPS>
__device__ __forceinline__ void store_accumulators(const float (&accumulators)[STRIPS][2 * QUARTET],
                                                   unsigned width, const tile_place &place, float *out,
                                                   uint32_t pitch)
{
    unsigned first = first_of_strips(width) + threadIdx.x % 4 * 2, row = row_in_tile(owned_quartet(), 0);
    unsigned end = min(place.vectors, first_of_strips(width) + width / VECTOR_WARPS);

#pragma unroll
    for (unsigned n = 0; n < 2 * STRIPS; n++) {
        unsigned vector = first + n / 2 * STRIP + n % 2;
        float *column = out + (size_t)vector * pitch + row;
#pragma unroll
        for (unsigned r = 0; r < QUARTET; r++)
            if (vector < end && row + 8 * r < place.rows)
                column[8 * r] = accumulators[n / 2][2 * r + n % 2];
    }
}

/* Steps FIRST to END of a tile. */
template <template <unsigned> class Form, unsigned LEAST, unsigned MOST, unsigned SPANS, bool OFFSET>
__device__ __forceinline__ void multiply_tile(const mmq_job &job, uint32_t index, uint32_t first,
                                              uint32_t end)
{
    extern __shared__ uint4 shared[];
    shared_tile<SPANS, OFFSET> tile = { (uint8_t *)shared };
    tile_place place(job, index);
    unsigned pieces = panel_shape{ STEP_RUNS, job.width, { SPANS, OFFSET } }.bytes() / sizeof(uint4);
    const uint4 *panel =
        (const uint4 *)job.panels +
        (((size_t)place.expert * job.vector_tiles + place.vector_tile) * job.steps + first) * pieces;
    tile_rows rows = { job.weights + ((size_t)place.expert * job.rows + place.first_row) * job.row.bytes,
                       place.rows - 1, job.row, (uint4 *)tile.panel() + pieces };
    float accumulators[MOST / VECTOR_WARPS / STRIP][2 * QUARTET] = {};

    rows.prefetch_step(first);
    await_earlier_kernels();
    rows.start_staging(first);
    end_batch_of_copies();
#pragma unroll 1
    for (uint32_t step = first; step < end; step++, panel += pieces) {
#pragma unroll 1
        for (unsigned piece = threadIdx.x; piece < pieces; piece += TILE_THREADS)
            copy_to_shared((uint4 *)tile.panel() + piece, panel + piece);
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
        multiply_any<Form, LEAST, MOST>(job.width, tile, accumulators);
        __syncthreads();
    }

    tile_place again(job, opaque(index)); /* cheaper than holding it in registers through the loop */
    float *out = first ? job.partials + (size_t)blockIdx.x * job.width * TILE_ROWS : again.out(job);
    store_accumulators(accumulators, job.width, again, out, first ? TILE_ROWS : job.rows);
}

template <template <unsigned> class Form, unsigned LEAST, unsigned MOST, unsigned SPANS, bool OFFSET>
__global__ void __launch_bounds__(TILE_THREADS, 2) mmq(mmq_job job)
{
    uint32_t whole = blockIdx.x, at = job.first_step_of(blockIdx.x);

    for (;;) {
        uint32_t tile = whole, first = 0, end = job.steps, last = job.first_step_of(blockIdx.x + 1);

        if (whole < job.whole_tiles) {
            whole += job.blocks;
        } else if (at < last) {
            tile = job.whole_tiles + at / job.steps;
            first = at % job.steps;
            end = min(job.steps, first + last - at);
            at += end - first;
        } else {
            return;
        }
        multiply_tile<Form, LEAST, MOST, SPANS, OFFSET>(job, tile, first, end);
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
