/* Which vectors meet which expert. A routed product takes one of two ways, and the host waits for neither.
 *
 * While few routes share an expert, each is a product of its own with one vector, and looks up its id.
 * Otherwise a first kernel sorts the routes by expert, and cuts each expert's into tiles. The kernels for
 * several vectors then take those tiles as they do a plain product's. */
#ifndef GK_CUDA_MULTIPLY_ROUTES_CUH
#define GK_CUDA_MULTIPLY_ROUTES_CUH

#include "multiply/chain.cuh"
#include "multiply/output.cuh"

/* For the first way. A set is an expert's own vectors, or one route. */
struct vector_sets {
    id_list ids;
    uint32_t count, batch; /* of sets, and of the vectors in each */
    uint32_t sharing;      /* so many sets in a row have the same activations */

    vector_sets() = default;

    explicit vector_sets(const gpu_product &product)
        : ids(product.ids), count(product.top_k ? product.output_vectors() : product.experts),
          batch(product.top_k ? 1 : product.batch), sharing(product.top_k ? product.top_k : 1)
    {
    }

    /* An earlier kernel may have chosen the experts, so this waits for it if there are ids. */
    __device__ __forceinline__ uint32_t expert_of(uint32_t set) const
    {
        if (ids.ids)
            await_earlier_results();
        return ids.at(set);
    }

    __device__ __forceinline__ uint32_t first_input_of(uint32_t set) const
    {
        return ids.ids ? set / sharing : set * batch;
    }
};

/* COUNT vectors of one expert, from number FIRST on in the order of all tiles. */
struct alignas(16) vector_tile {
    uint32_t expert, first, count;
};

/* Of mmq's tiles. */
constexpr unsigned NARROWEST = 16;

/* For the second way, and for plain products. */
struct vector_tiling {
    uint32_t width;
    uint32_t most;              /* of tiles; a plain product has just so many */
    uint32_t batch, per_expert; /* vectors and tiles of an expert in a plain product, and else 1 */

    /* What sorting writes, or null. */
    uint32_t *sorted_count, *order;
    vector_tile *tiles;
    uint32_t top_k;

    __host__ __device__ bool is_sorted() const
    {
        return top_k;
    }

    /* This waits for the sorting, if there is any, and must come before the rest. */
    __device__ __forceinline__ uint32_t count() const
    {
        if (!tiles)
            return most;
        await_earlier_results();
        return *sorted_count;
    }

    __device__ __forceinline__ vector_tile at(uint32_t index) const
    {
        if (tiles)
            return tiles[index];

        uint32_t expert = index / per_expert, vector = index % per_expert * width;
        return { expert, expert * batch + vector, min(width, batch - vector) };
    }

    /* Waits for earlier kernels, with as little as can be left to do. Past the last tile there are no
     * vectors. */
    __device__ __forceinline__ vector_tile await_tile(uint32_t index) const
    {
        let_next_kernel_start();

        vector_tile tile = index < count() ? at(index) : vector_tile{};
        await_earlier_results();
        return tile;
    }

    __device__ __forceinline__ unsigned fitted_width(const vector_tile &tile) const
    {
        return is_sorted() ? min(width, 1u << (32 - __clz(max(tile.count, NARROWEST) - 1))) : width;
    }

    __device__ __forceinline__ uint32_t output_of(uint32_t number) const
    {
        return is_sorted() ? order[number] : number;
    }

    __device__ __forceinline__ uint32_t input_of(uint32_t number) const
    {
        return is_sorted() ? order[number] / top_k : number;
    }

    /* The same order of ROUTES, with each as a tile. */
    vector_tiling singly(uint32_t routes) const
    {
        return { 1, routes, 1, 1, nullptr, order, nullptr, top_k };
    }
};

/* Sorting keeps a counter for each in shared memory. With more, every route goes the first way. */
constexpr uint32_t MOST_SORTED_EXPERTS = 4096;

inline bool can_sort(const gpu_product &product)
{
    return product.experts <= MOST_SORTED_EXPERTS;
}

/* How many vectors an expert has, or has on average. */
inline uint32_t vectors_an_expert(const gpu_product &product)
{
    return (uint32_t)pieces_of(product.output_vectors(), product.experts);
}

/* Sorting takes so much from the start of the scratch, which is nothing for a plain product. */
size_t gk_sorting_bytes(const gpu_product &product);

vector_tiling gk_tile_vectors(const gpu_product &product, unsigned width);

/* Does nothing for a plain product. It also gives zeros to the routes that name no expert. */
cudaError_t gk_launch_sorting(const gpu_product &product, const vector_tiling &tiling, cudaStream_t stream);

#endif
