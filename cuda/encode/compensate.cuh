/* Compensated rounding: see compensation.h. A block of threads takes GK_STEP rows through all the steps.
 *
 * A thread has one row, and four of a square's columns or vectors. The products go a square at a time
 * through shared memory, while the next squares are on their way into registers. One warp does the rounding,
 * but for a trellis, whose search needs a warp for each row. */
#ifndef GK_CUDA_ENCODE_COMPENSATE_CUH
#define GK_CUDA_ENCODE_COMPENSATE_CUH

#include "encode/search.cuh"

#include "codec/encode/recode.h"

struct gk_compensate_buffers {
    gk_search_buffers search;
    gk_compensation compensation;
    const gk_trellis_book *book;
    float4 *state; /* RANK floats for each row, and for those that would fill the last block */
};

constexpr unsigned GK_COMPENSATE_THREADS = GK_STEP * GK_STEP / 4;

/* Each is compiled beside the searches whose code it shares. */
cudaError_t gk_launch_scalar_compensation(const gk_encoding &encoding, const gk_compensate_buffers &buffers,
                                          cudaStream_t stream);
cudaError_t gk_launch_codebook_compensation(const gk_encoding &encoding, const gk_compensate_buffers &buffers,
                                            cudaStream_t stream);
cudaError_t gk_launch_ik_compensation(const gk_encoding &encoding, const gk_compensate_buffers &buffers,
                                      cudaStream_t stream);

struct alignas(16) gk_staged_squares {
    gk_square vectors, gains, state;
};

/* Adds the errors of step N - 1 to the state, and that to the thread's TARGETS for step N. */
__device__ __forceinline__ void gk_pull_targets(const gk_compensate_buffers &buffers, unsigned n,
                                                const gk_square &errors, gk_staged_squares &staged,
                                                float targets[4])
{
    const unsigned squares = buffers.compensation.rank / GK_STEP, r = threadIdx.x % WARP,
                   mine = threadIdx.x / WARP * 4;
    const float4 *vectors = (const float4 *)(buffers.compensation.vectors + (n - 1) * squares) + threadIdx.x,
                 *gains = (const float4 *)(buffers.compensation.gains + n * squares) + threadIdx.x;
    float4 *state = buffers.state + blockIdx.x * squares * GK_COMPENSATE_THREADS + threadIdx.x;
    float4 next_vectors = *vectors, next_gains = *gains, next_state = n > 1 ? *state : float4{};
    float error[GK_STEP];

#pragma unroll
    for (int j = 0; j < GK_STEP; j++)
        error[j] = errors.at[j][r];
#pragma unroll 1
    for (unsigned square = 0; square < squares; square++) {
        float sums[4] = { next_state.x, next_state.y, next_state.z, next_state.w };
        unsigned next = min(square + 1, squares - 1) * GK_COMPENSATE_THREADS;

        __syncthreads();
        ((float4 *)&staged.vectors)[threadIdx.x] = next_vectors;
        ((float4 *)&staged.gains)[threadIdx.x] = next_gains;
        next_vectors = vectors[next], next_gains = gains[next], next_state = n > 1 ? state[next] : float4{};
        __syncwarp(); /* a warp reads only the vectors that it has staged */
#pragma unroll
        for (int t = 0; t < 4; t++) {
#pragma unroll
            for (int j = 0; j < GK_STEP; j += 4) {
                float4 four = *(const float4 *)&staged.vectors.at[mine + t][j];

                sums[t] = fmaf(four.y, error[j + 1], fmaf(four.x, error[j], sums[t]));
                sums[t] = fmaf(four.w, error[j + 3], fmaf(four.z, error[j + 2], sums[t]));
            }
            staged.state.at[mine + t][r] = sums[t];
        }
        state[square * GK_COMPENSATE_THREADS] = { sums[0], sums[1], sums[2], sums[3] };
        __syncthreads();
#pragma unroll
        for (int t = 0; t < GK_STEP; t++) {
            float4 four = *(const float4 *)&staged.gains.at[t][mine];
            float value = staged.state.at[t][r];

            targets[0] = fmaf(four.x, value, targets[0]), targets[1] = fmaf(four.y, value, targets[1]);
            targets[2] = fmaf(four.z, value, targets[2]), targets[3] = fmaf(four.w, value, targets[3]);
        }
    }
}

template <enum gk_levels LEVELS>
__device__ __forceinline__ void gk_recode_step(const gk_encoding &encoding, const gk_trellis_book *book,
                                               const float *entries, const gk_square &carries, gk_step &step)
{
    const bool is_first_warp = threadIdx.x < WARP;

#pragma unroll 1
    for (int first = 0; first < GK_STEP && (is_first_warp || LEVELS == GK_LEVELS_TRELLIS);
         first += GK_RUN_WIDTH(LEVELS)) {
        if (is_first_warp)
            gk_aim_run(&step, &carries, first, GK_RUN_WIDTH(LEVELS), 0);
        if constexpr (LEVELS == GK_LEVELS_TRELLIS) {
            __syncthreads();
#pragma unroll 1
            for (int r = threadIdx.x / WARP; r < GK_STEP; r += GK_COMPENSATE_THREADS / WARP)
                gk_choose_trellis_runs(&encoding, book, &step, first, r);
            __syncthreads();
        } else {
            gk_choose_run(LEVELS, &encoding, entries, &step, first, 0);
        }
        if (is_first_warp)
            gk_settle_run(&step, first, GK_RUN_WIDTH(LEVELS), 0);
    }
}

/* Rows past the last have no weights. Searches with the same levels share a kernel. */
template <enum gk_levels LEVELS>
__global__ void __launch_bounds__(GK_COMPENSATE_THREADS)
    gk_compensate_kernel(gk_encoding encoding, gk_compensate_buffers buffers)
{
    __shared__ gk_step step;
    __shared__ gk_staged_squares staged;
    __shared__ float entries[2 * GK_HALF_STEPS];
    const gk_compensation &compensation = buffers.compensation;
    const int r = threadIdx.x % WARP, mine = threadIdx.x / WARP * 4;
    const bool has_row = blockIdx.x * GK_STEP + r < buffers.search.rows;
    const gk_row row = gk_row_at(buffers.search, has_row ? blockIdx.x * GK_STEP + r : 0);
    gk_shape shape = gk_shape_of(encoding.search);

    shape.levels = LEVELS;
    gk_fill_entries(shape, &encoding, threadIdx.x, GK_COMPENSATE_THREADS, entries);
    for (int j = mine; j < mine + 4; j++)
        step.codes.at[j][r] = step.weights.at[j][r] = step.scales.at[j][r] = step.offsets.at[j][r] =
            step.shifts.at[j][r] = 0;
#pragma unroll 1
    for (unsigned n = 0; n < compensation.cols / GK_STEP; n++) {
        const uint4 four = ((const uint4 *)compensation.order)[(n * GK_STEP + mine) / 4];
        const uint32_t cols[4] = { four.x, four.y, four.z, four.w };
        const float4 carries = ((const float4 *)(compensation.carries + n))[threadIdx.x];
        float targets[4];

#pragma unroll
        for (int j = 0; j < 4; j++) {
            if (has_row)
                gk_gather(shape, &encoding, row, cols[j], &step, mine + j, r);
            if (r == 0)
                step.importance[mine + j] = compensation.importance[cols[j]];
            targets[j] = step.weights.at[mine + j][r];
        }
        if (n)
            gk_pull_targets(buffers, n, step.values, staged, targets);
#pragma unroll
        for (int j = 0; j < 4; j++)
            step.targets.at[mine + j][r] = targets[j];
        ((float4 *)&staged.vectors)[threadIdx.x] = carries;
        __syncthreads();
        gk_recode_step<LEVELS>(encoding, buffers.book, entries, staged.vectors, step);
        __syncthreads();
#pragma unroll
        for (int j = 0; j < 4; j++)
            gk_scatter(&step, mine + j, r, row.codes + cols[j]);
    }
    __syncthreads();
    if (has_row && threadIdx.x < WARP)
        gk_end_recoding(&encoding, row);
}

template <enum gk_levels LEVELS>
cudaError_t gk_launch_compensation(const gk_encoding &encoding, const gk_compensate_buffers &buffers,
                                   cudaStream_t stream)
{
    unsigned blocks = (unsigned)pieces_of(buffers.search.rows, GK_STEP);

    gk_compensate_kernel<LEVELS><<<blocks, GK_COMPENSATE_THREADS, 0, stream>>>(encoding, buffers);
    return cudaGetLastError();
}

#define GK_LAUNCH_COMPENSATION(name, levels, ...) \
    case GK_SEARCH_##name:                        \
        return gk_launch_compensation<GK_LEVELS_##levels>(encoding, buffers, stream);

#endif
