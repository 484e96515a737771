/* What dmmv and mmvq share: a warp takes a few rows and a few vectors, and its lanes split the rows. */
#ifndef GK_CUDA_MULTIPLY_VECTORS_CUH
#define GK_CUDA_MULTIPLY_VECTORS_CUH

#include "multiply/activations.cuh"

constexpr unsigned VECTOR_WARPS = 4, VECTOR_THREADS = VECTOR_WARPS * WARP;

struct vectors_job {
    const uint8_t *weights, *activations;
    product_output output;
    vector_sets sets;
    vector_tiling sorted; /* if routes are sorted, its tiles stand for the sets */
    gk_type_id activation_type;
    size_t row_bytes;
    uint32_t row_groups, row_blocks, vector_blocks;
};

template <unsigned ROWS, unsigned VECTORS> struct warp_share {
    uint32_t expert, first_row, vectors;
    uint32_t first_input, first_output; /* counted through all sets */
    uint32_t row_groups;                /* none without an expert */
    const uint8_t *row[ROWS];           /* past the end, the last one again */

    /* Blocks that share rows are neighbours, so that the weights come from memory once. */
    __device__ __forceinline__ explicit warp_share(const vectors_job &job)
    {
        uint32_t rows_block = blockIdx.x / job.vector_blocks, set = rows_block / job.row_blocks;
        uint32_t vector = blockIdx.x % job.vector_blocks * VECTORS;

        first_row = (rows_block % job.row_blocks * VECTOR_WARPS + threadIdx.x / WARP) * ROWS;
        if (VECTORS > 1 && job.sorted.is_sorted()) {
            vector_tile tile = set < job.sorted.count() ? job.sorted.at(set) : vector_tile{ NO_ID, 0, 0 };

            vectors = uniform(tile.count);
            first_input = first_output = uniform(tile.first);
            expert = uniform(tile.expert);
        } else {
            vectors = VECTORS == 1 ? 1 : min(VECTORS, job.sets.batch - vector);
            first_input = job.sets.first_input_of(set) + vector;
            first_output = set * job.sets.batch + vector;
            expert = job.sets.expert_of(set);
        }
        row_groups = expert == NO_ID ? 0 : job.row_groups;
#pragma unroll
        for (unsigned r = 0; r < ROWS; r++)
            row[r] = opaque_address(
                job.weights +
                ((size_t)expert * job.output.rows + min(first_row + r, job.output.rows - 1)) * job.row_bytes);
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

        uint32_t own_row = first_row + mine % ROWS, vector = first_output + mine / ROWS;
        if (lane < vectors * ROWS && own_row < job.output.rows)
            job.output.store(VECTORS > 1 ? job.sorted.output_of(vector) : vector, own_row,
                             sums[0] + job.output.bias_of(expert, own_row));
    }

    static cudaError_t launch(void (*kernel)(vectors_job), const gpu_product &product,
                              const uint8_t *activations, cudaStream_t stream,
                              const vector_tiling &sorted = {})
    {
        vector_sets sets(product);
        vectors_job job = { product.weights,
                            activations,
                            output_of(product),
                            sets,
                            sorted,
                            gk_id_of(product.activation_type),
                            gk_row_bytes(product.type, product.cols),
                            product.cols / GK_GROUP_WEIGHTS,
                            (uint32_t)pieces_of(product.rows, VECTOR_WARPS * ROWS),
                            (uint32_t)pieces_of(sets.batch, VECTORS) };
        size_t count = sorted.is_sorted() ? sorted.most : sets.count;

        return launch_chained(kernel, job, count * job.row_blocks * job.vector_blocks, VECTOR_THREADS, 0,
                              stream);
    }
};

#endif
