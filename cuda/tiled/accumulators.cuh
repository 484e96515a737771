/* From the tensor cores' accumulators to the output. Of each 8 vectors, lane 4r + q has 2q and 2q + 1: for
 * row r, and then for row r + 8. */
#ifndef GK_CUDA_TILED_ACCUMULATORS_CUH
#define GK_CUDA_TILED_ACCUMULATORS_CUH

#include "tiled/fragments.cuh"

/* The compiler would branch round each store, which doubles the instructions and the time to build. */
template <unsigned OFFSET, typename Value>
__device__ __forceinline__ void store_if_below(uint32_t vector, uint32_t limit, size_t address, Value value)
{
#define STORE(width, constraint)                                               \
    asm volatile("{ .reg .pred wanted;\n"                                      \
                 "setp.lt.u32 wanted, %0, %1;\n"                               \
                 "@wanted st.global." width " [%2 + %3], %4; }" ::"r"(vector), \
                 "r"(limit), "l"(address), "n"(OFFSET), constraint(value))
    if constexpr (sizeof value == 4)
        STORE("b32", "r");
    else
        STORE("b16", "h");
#undef STORE
}

/* Which vector of the output each of an item's is, or NO_ID. Lane n keeps those numbered n, n + 32 and so on.
 */
template <unsigned WIDTH> struct item_vectors {
    uint32_t kept[pieces_of(WIDTH, WARP)];

    __device__ __forceinline__ item_vectors(const tiled_job &job, const tiled_item &item)
    {
#pragma unroll
        for (unsigned first = 0; first < WIDTH; first += WARP) {
            unsigned own = first + threadIdx.x % WARP;

            kept[first / WARP] = own < item.vectors.count ? job.vectors.output_of(item.vectors.first + own) +
                                                                item.split * job.output_vectors
                                                          : NO_ID;
        }
    }

    /* Calls TAKE with each of this lane's vectors, and the index of its first accumulator. */
    template <typename Take> __device__ __forceinline__ void for_each(Take take) const
    {
#pragma unroll
        for (unsigned n = 0; n < WIDTH / 4; n++) {
            unsigned first = n / 2 * 8 + n % 2;

            take(__shfl_sync(ALL_LANES, kept[first / WARP], first % WARP + 2 * lane_quarter()),
                 n / 2 * 4 + n % 2);
        }
    }
};

template <unsigned WIDTH>
__device__ __forceinline__ void store_accumulators(const tiled_job &job, const tiled_item &item,
                                                   const tiled_band &band,
                                                   const float (&accumulators)[WIDTH / 2])
{
    const product_output &to = job.sums;
    item_vectors<WIDTH> vectors(job, item);
    auto limit_of = [&](unsigned row) { return row < band.rows ? NO_ID : 0; };
    uint32_t row = band.first_row + lane_row(), upper = limit_of(lane_row()),
             lower = limit_of(lane_row() + ROW_STEP);
    float biases[] = { upper ? to.bias_of(item.vectors.expert, row) : 0,
                       lower ? to.bias_of(item.vectors.expert, row + ROW_STEP) : 0 };
    auto value = [&](unsigned first, unsigned r) {
        return fmaf(accumulators[first + 2 * r], job.output_scale, biases[r]);
    };
    size_t start = __cvta_generic_to_global(to.values);

    if (to.type == GK_TYPE_F32) {
        vectors.for_each([&](uint32_t vector, unsigned first) {
            size_t address = start + 4 * ((size_t)vector * to.rows + row);

            store_if_below<0>(vector, upper, address, __float_as_uint(value(first, 0)));
            store_if_below<4 * ROW_STEP>(vector, lower, address, __float_as_uint(value(first, 1)));
        });
        return;
    }

    /* Neighbouring rows trade halves, so that one store fills a sector: an even lane then has rows r and
     * r + 1, and an odd one rows r + 7 and r + 8. With an odd number of rows, a pair may be out of line. */
    bool is_odd = lane_row() % 2, in_line = to.rows % 2 == 0;
    unsigned own = is_odd ? lane_row() + ROW_STEP - 1 : lane_row();
    uint32_t of_pair = in_line ? limit_of(own) : 0;
    uint32_t of_low = in_line ? 0 : limit_of(own), of_high = in_line ? 0 : limit_of(own + 1);
    vectors.for_each([&](uint32_t vector, unsigned first) {
        size_t address = start + 2 * ((size_t)vector * to.rows + band.first_row + own);
        uint32_t mine = to.pair(value(first, 0), value(first, 1));
        uint32_t pair =
            __byte_perm(mine, __shfl_xor_sync(ALL_LANES, mine, GK_TILE_QUARTERS), is_odd ? 0x3276 : 0x5410);

        store_if_below<0>(vector, of_pair, address, pair);
        store_if_below<0>(vector, of_low, address, (uint16_t)pair);
        store_if_below<2>(vector, of_high, address, (uint16_t)(pair >> 16));
    });
}

#endif
