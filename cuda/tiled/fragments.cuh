/* From a tile to the tensor cores' first operand.
 *
 * Lane 4r + q has rows r and r + 8 of a tile, and quarter q of their columns. A sum does not care for the
 * order of its terms, so the codes stay where they are, and the panels put each activation opposite its
 * weight. That is why the layout only moves bytes: these kernels wait for arithmetic, not for shared memory.
 *
 * The operand is bf16. int8 would need every 32 weights' sums scaled apart, which alone takes longer than
 * cuBLAS's whole product, and f16 would need rows and vectors scaled into its range. */
#ifndef GK_CUDA_TILED_FRAGMENTS_CUH
#define GK_CUDA_TILED_FRAGMENTS_CUH

#include <cuda_bf16.h>
#include <type_traits>

#include "codec/tile_rounding.h"
#include "multiply/runs.cuh"
#include "tiled/hints.cuh"
#include "tiled/job.cuh"

constexpr unsigned LANE_ROWS = 2, ROW_STEP = GK_TILE_ROWS / LANE_ROWS;

__device__ __forceinline__ unsigned lane_row(unsigned thread = threadIdx.x)
{
    return thread % WARP / GK_TILE_QUARTERS;
}

__device__ __forceinline__ unsigned lane_quarter(unsigned thread = threadIdx.x)
{
    return thread % GK_TILE_QUARTERS;
}

template <gk_type_id TYPE>
__device__ __forceinline__ gk_group unpack_round(const uint8_t *tile, uint32_t header, unsigned row,
                                                 unsigned quarter, unsigned round)
{
    unsigned blocks = GK_TILE_COLS / GK_GROUP_WEIGHTS / gk_packing_of(TYPE).block_groups;

    return gk_unpack_tiled(TYPE, { (const uint8_t *)&header, tile, GK_TILE_ROWS, blocks, row },
                           quarter * ROUNDS, round);
}

__device__ __forceinline__ uint32_t pair_of(float low, float high)
{
    __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
    uint32_t bits;

    memcpy(&bits, &pair, sizeof bits);
    return bits;
}

__device__ __forceinline__ uint32_t rounded_pair(float value)
{
    return pair_of(value, value);
}

/* Both halves are VALUE, which a bf16 holds exactly. */
__device__ __forceinline__ uint32_t exact_pair(float value)
{
    return (gk_float_bits(value) >> 16) * 0x10001;
}

__device__ __forceinline__ uint32_t fma_pairs(uint32_t a, uint32_t b, uint32_t c)
{
    uint32_t bits;

    asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(bits) : "r"(a), "r"(b), "r"(c));
    return bits;
}

constexpr uint32_t MINUS_ZEROS = 0x80008000;

/* Scales made of an f16 leave room to be lifted by 2^100. Without an offset, one fma then makes a weight. */
__host__ __device__ constexpr bool takes_one_fma(gk_type_id type)
{
    bool has_wide_scale = hints_of(type).unpacking == GK_UNPACKING_WIDE_SCALE;

#define F32_HEADER(name, codec, id, weights, bytes, header, ...) \
    has_wide_scale |= type == GK_TYPE_##name && (header) >= 4;
    GK_QUANTIZED_TYPES(F32_HEADER)
#undef F32_HEADER
    return !scaling_of(type).offset && !has_wide_scale;
}

/* The weights are made smaller than they are, so the accumulators must be multiplied by this. */
__host__ __device__ constexpr float output_scale_of(gk_type_id type)
{
    return takes_one_fma(type) ? 0x1p33f : 0x1p6f;
}

/* Those of a type with an offset are so already. The others get the type's bias. */
template <gk_type_id TYPE> __device__ __forceinline__ uint32_t unsigned_codes(uint32_t word)
{
    constexpr unsigned BIAS = hints_of(TYPE).bias;

    return scaling_of(TYPE).offset ? word : (word ^ GK_BYTE_SIGNS) - (128 - BIAS) * GK_EACH_BYTE;
}

/* Gives what gk_bf16_weight does, over a power of two. No conversion is needed: read as a bf16, a byte u
 * under a zero byte is u * 2^-133, through the subnormals and the first binade alike. */
template <gk_type_id TYPE> struct weight_maker {
    static constexpr bool OFFSET = scaling_of(TYPE).offset, ONE_FMA = takes_one_fma(TYPE);
    static constexpr unsigned BIAS = hints_of(TYPE).bias;
    static constexpr gk_unpacking UNPACKING = hints_of(TYPE).unpacking;
    static constexpr float OUTPUT_SCALE = output_scale_of(TYPE);

    unsigned shift; /* of the codes in their bytes */
    float zero;     /* the byte that stands for no steps from the middle */
    uint32_t scale, addend;

    __device__ __forceinline__ weight_maker(const gk_group &group, unsigned round)
        : shift(code_shift(UNPACKING, round))
    {
        unsigned middle = gk_packing_of(TYPE).middle_code;

        zero = (float)(OFFSET ? middle : BIAS);
        if (ONE_FMA) {
            scale = rounded_pair(group.scale * (0x1p100f / (float)(1 << shift)));
            addend = fma_pairs(scale, exact_pair(zero * (float)(1 << shift) * -0x1p-133f), MINUS_ZEROS);
        } else {
            scale = rounded_pair(group.scale);
            addend = OFFSET ? rounded_pair(gk_middle_weight(group, middle) / OUTPUT_SCALE) : MINUS_ZEROS;
        }
    }

    /* Codes 0 and 2 of WORD, and codes 1 and 3. A product parts them, since the unit for masks is the busy
     * one. */
    __device__ __forceinline__ void make(uint32_t word, uint32_t &even, uint32_t &odd) const
    {
        uint32_t bytes = unsigned_codes<TYPE>(word) << shift;

        odd = __byte_perm(bytes, 0, 0x4341);
        asm("mad.lo.s32 %0, %1, -256, %2;" : "=r"(even) : "r"(odd), "r"(bytes));
        even = weights_of(even);
        odd = weights_of(odd);
    }

    __device__ __forceinline__ uint32_t weights_of(uint32_t codes) const
    {
        if (!ONE_FMA)
            codes = fma_pairs(codes, exact_pair(0x1p127f / (float)(1 << shift)),
                              exact_pair(zero / -OUTPUT_SCALE));
        return fma_pairs(codes, scale, addend);
    }
};

struct fragment {
    uint32_t pairs[2 * LANE_ROWS];
};

/* Four activations as stored. Loading and rounding are apart, so that many loads can wait together. */
template <gk_type_id TYPE> struct four_activations {
    std::conditional_t<TYPE == GK_TYPE_F32, float4, uint2> stored;

    /* As bf16, paired as the codes of a word are. */
    __device__ __forceinline__ uint2 pairs() const
    {
        if constexpr (TYPE == GK_TYPE_F32)
            return { pair_of(stored.x, stored.z), pair_of(stored.y, stored.w) };
        else if constexpr (TYPE == GK_TYPE_BF16)
            return { __byte_perm(stored.x, stored.y, 0x5410), __byte_perm(stored.x, stored.y, 0x7632) };
        else
            return { pair_of(gk_from_f16(stored.x), gk_from_f16(stored.y)),
                     pair_of(gk_from_f16(stored.x >> 16), gk_from_f16(stored.y >> 16)) };
    }
};

/* Calls USE with the job's activations, as an array of those. */
template <typename Use> __device__ __forceinline__ void with_activations(const tiled_job &job, Use use)
{
    if (job.activation_type == GK_TYPE_F32)
        use((const four_activations<GK_TYPE_F32> *)job.activations);
    else if (job.activation_type == GK_TYPE_BF16)
        use((const four_activations<GK_TYPE_BF16> *)job.activations);
    else
        use((const four_activations<GK_TYPE_F16> *)job.activations);
}

/* 16 rows times 8 vectors, over 16 columns. For sm_80. */
__device__ __forceinline__ void multiply_fragments(float *sums, const fragment &rows, const uint32_t *vectors)
{
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(rows.pairs[0]), "r"(rows.pairs[1]), "r"(rows.pairs[2]), "r"(rows.pairs[3]), "r"(vectors[0]),
          "r"(vectors[1]));
}

struct lane_headers {
    uint32_t of_row[LANE_ROWS] = {};

    lane_headers() = default;

    __device__ __forceinline__ lane_headers(const tiled_job &job, const tiled_band &band)
    {
        if (job.tiling.header_bytes)
            for (unsigned r = 0; r < LANE_ROWS; r++)
                of_row[r] = band.header(job, lane_row() + r * ROW_STEP);
    }

    /* The same in fewer steps, for a band that is aligned and has all its rows. */
    template <gk_type_id TYPE>
    static __device__ __forceinline__ lane_headers of_full_band(const uint8_t *band)
    {
        unsigned bytes = gk_packing_of(TYPE).header_bytes;
        lane_headers headers;

        for (unsigned r = 0; bytes && r < LANE_ROWS; r++) {
            const uint8_t *own = band + (lane_row() + r * ROW_STEP) * bytes;
            headers.of_row[r] = bytes == 2 ? *(const uint16_t *)own : *(const uint32_t *)own;
        }
        return headers;
    }
};

/* A lane's share of a tile. It is read all at once, since its groups have many loads in common. */
template <gk_type_id TYPE> struct lane_groups {
    gk_group at[ROUNDS][LANE_ROWS];

    __device__ __forceinline__ lane_groups(const uint8_t *tile, lane_headers headers, unsigned thread)
    {
#pragma unroll
        for (unsigned r = 0; r < LANE_ROWS; r++)
#pragma unroll
            for (unsigned round = 0; round < ROUNDS; round++)
                at[round][r] = unpack_round<TYPE>(tile, headers.of_row[r], lane_row(thread) + r * ROW_STEP,
                                                  lane_quarter(thread), round);
    }

    __device__ __forceinline__ void make(fragment (&out)[ROUND_PRODUCTS], unsigned round) const
    {
#pragma unroll
        for (unsigned r = 0; r < LANE_ROWS; r++) {
            weight_maker<TYPE> maker(at[scaling_of(TYPE).spans == 1 ? round & ~1u : round][r], round);
#pragma unroll
            for (unsigned p = 0; p < ROUND_PRODUCTS; p++)
                maker.make(at[round][r].codes.word[p], out[p].pairs[r], out[p].pairs[LANE_ROWS + r]);
        }
    }
};

#endif
