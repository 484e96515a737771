/* A step of a few vectors, in a warp's registers as the tensor cores' second operand. */
#ifndef GK_CUDA_TILED_FEW_VECTORS_CUH
#define GK_CUDA_TILED_FEW_VECTORS_CUH

#include "tiled/fragments.cuh"

/* A lane wants a quarter of one vector, but memory wants to be read a line at a time. So the vectors are
 * transposed in shared memory, a few at once. A spare piece after each quarter keeps the lanes in different
 * banks. */
constexpr unsigned TRANSPOSED_VECTORS = 4, QUARTER_PIECES = PANEL_LINE / 16, TRANSPOSE_LINE = PANEL_LINE + 16;
constexpr unsigned TRANSPOSE_LINES = TRANSPOSED_VECTORS * GK_TILE_QUARTERS,
                   TRANSPOSE_BYTES = TRANSPOSE_LINES * TRANSPOSE_LINE;

template <unsigned WIDTH> class vector_fragments
{
    /* The warp reads a step of a vector in this many loads, each of two quarters. */
    static constexpr unsigned LOADS = GK_TILE_COLS / 4 / WARP;

    /* Lanes 0 to 15 take the first of two transposes, and the others the second. */
    template <typename Four>
    static __device__ __forceinline__ void transpose(uint32_t *held, const Four *fours, unsigned which,
                                                     uint8_t *buffer)
    {
        unsigned lane = threadIdx.x % WARP, half = lane / TRANSPOSE_LINES, in_half = lane % TRANSPOSE_LINES;

#pragma unroll
        for (unsigned n = 0; n < TRANSPOSED_VECTORS * LOADS; n++)
            ((uint2 *)(buffer + (2 * n + half) * TRANSPOSE_LINE))[in_half] = fours[n].pairs();
        __syncwarp();
        if (half >= which)
#pragma unroll
            for (unsigned n = 0; n < QUARTER_PIECES; n++)
                gk_load_words(held + 4 * n, 4, buffer + in_half * TRANSPOSE_LINE, n, 16);
        __syncwarp();
    }

    /* Past the last vector, it is read again. */
    template <unsigned TRANSPOSES, typename Four>
    static __device__ __forceinline__ void load_eight(uint32_t *held, const tiled_job &job, const Four *start,
                                                      unsigned first, int cols_left, uint8_t *buffer)
    {
        Four fours[TRANSPOSES * TRANSPOSED_VECTORS * LOADS] = {};

#pragma unroll
        for (unsigned n = 0; n < TRANSPOSES * TRANSPOSED_VECTORS * LOADS; n++) {
            unsigned vector = min(first + n / LOADS, job.sets.batch - 1), four = n % LOADS * WARP;

            if ((int)(4 * four) < cols_left)
                fours[n] = (start + (size_t)vector * (job.cols / 4))[four];
        }
#pragma unroll
        for (unsigned which = 0; which < TRANSPOSES; which++)
            transpose(held, fours + which * TRANSPOSED_VECTORS * LOADS, which, buffer);
    }

  public:
    /* For each 8 vectors, two words for each product of the step. */
    uint32_t pairs[WIDTH / 8][ROUNDS * ROUND_PRODUCTS * 2];

    __device__ __forceinline__ void load(const tiled_job &job, uint32_t expert, uint32_t step,
                                         uint8_t *buffer)
    {
        uint32_t col = step * GK_TILE_COLS + threadIdx.x % WARP * 4;

        with_activations(job, [&](auto *activations) {
            auto *start = activations + ((size_t)expert * job.sets.batch * job.cols + col) / 4;

            if (WIDTH == 8 && job.sets.batch <= TRANSPOSED_VECTORS)
                return load_eight<1>(pairs[0], job, start, 0, (int)(job.cols - col), buffer);
#pragma unroll
            for (unsigned first = 0; first < WIDTH; first += 8)
                load_eight<2>(pairs[first / 8], job, start, first, (int)(job.cols - col), buffer);
        });
    }
};

#endif
