/* What dmmv and mmvq share: a warp takes a few rows and a few vectors, and its lanes split the rows. */
#ifndef GK_CUDA_MULTIPLY_VECTORS_CUH
#define GK_CUDA_MULTIPLY_VECTORS_CUH

#include "multiply/activations.cuh"

constexpr unsigned VECTOR_WARPS = 4, VECTOR_THREADS = VECTOR_WARPS * WARP;

struct vectors_job {
    const uint8_t *weights, *activations;
    float *out;
    gk_type_id activation_type;
    size_t row_bytes;
    uint32_t rows, row_groups, batch, row_blocks, vector_blocks;
};

template <unsigned ROWS, unsigned VECTORS> struct warp_share {
    uint32_t first_row, vectors;
    size_t first_vector;      /* counted through all experts */
    const uint8_t *row[ROWS]; /* past the end, the last one again */

    /* Blocks that share rows are neighbours, so that the weights come from memory once. */
    __device__ __forceinline__ explicit warp_share(const vectors_job &job)
    {
        uint32_t rows_block = blockIdx.x / job.vector_blocks, expert = rows_block / job.row_blocks;
        uint32_t vector = blockIdx.x % job.vector_blocks * VECTORS;

        first_row = (rows_block % job.row_blocks * VECTOR_WARPS + threadIdx.x / WARP) * ROWS;
        vectors = VECTORS == 1 ? 1 : min(VECTORS, job.batch - vector);
        first_vector = (size_t)expert * job.batch + vector;
#pragma unroll
        for (unsigned r = 0; r < ROWS; r++)
            row[r] = opaque_address(
                job.weights + ((size_t)expert * job.rows + min(first_row + r, job.rows - 1)) * job.row_bytes);
    }

    /* Adds up each of the lanes' sums. While several are left, a lane hands half of its own to a partner and
     * takes over the partner's other half, so 32 sums cost 31 shuffles and not 160. */
    __device__ __forceinline__ void store(const vectors_job &job, float (&sums)[VECTORS * ROWS]) const
    {
        constexpr unsigned COUNT = VECTORS * ROWS;
        unsigned lane = threadIdx.x % WARP, mine = lane % COUNT;

#pragma unroll
        for (unsigned half = COUNT / 2; half; half /= 2)
#pragma unroll
            for (unsigned n = 0; n < COUNT / 2; n++)
                if (n < half) {
                    float low = sums[n], high = sums[n + half];
                    sums[n] = (lane & half ? high : low) +
                              __shfl_xor_sync(ALL_LANES, lane & half ? low : high, half);
                }
#pragma unroll
        for (unsigned apart = COUNT; apart < WARP; apart *= 2)
            sums[0] += __shfl_xor_sync(ALL_LANES, sums[0], apart);
        if (lane < vectors * ROWS && first_row + mine % ROWS < job.rows)
            job.out[(first_vector + mine / ROWS) * job.rows + first_row + mine % ROWS] = sums[0];
    }

    static cudaError_t launch(void (*kernel)(vectors_job), const gk_product &product,
                              const gk_product_buffers &buffers, const uint8_t *activations,
                              cudaStream_t stream)
    {
        vectors_job job = { buffers.weights,
                            activations,
                            buffers.out,
                            gk_id_of(product.activation_type),
                            gk_row_bytes(product.type, product.cols),
                            product.rows,
                            product.cols / GK_GROUP_WEIGHTS,
                            product.batch,
                            (uint32_t)pieces_of(product.rows, VECTOR_WARPS * ROWS),
                            (uint32_t)pieces_of(product.batch, VECTORS) };

        return launch_chained(kernel, job, (size_t)product.experts * job.row_blocks * job.vector_blocks,
                              VECTOR_THREADS, 0, stream);
    }
};

#endif
