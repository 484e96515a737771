/* One step of mmq: 256 weights of 128 rows, unpacked in shared memory, are multiplied by a panel.
 *
 * The eight warps stand 4 by 2. Each has 32 rows and half of the panel's vectors, which it takes eight at a
 * time: a strip. In a strip, lane 4r + p owns rows r, r + 8, r + 16 and r + 24, of vectors 2p and 2p + 1. */
#ifndef GK_CUDA_MULTIPLY_TILE_CUH
#define GK_CUDA_MULTIPLY_TILE_CUH

#include "multiply/activations.cuh"
#include "multiply/instructions.cuh"

constexpr unsigned TILE_THREADS = 256, TILE_ROWS = 128, STEP_RUNS = 8;
constexpr unsigned ROW_WARPS = 4, VECTOR_WARPS = 2, STRIP = 8;

/* The rows that a thread unpacks, and those that it owns, are a quartet: four rows, 8 apart. */
constexpr unsigned QUARTET = 4, QUARTETS = TILE_ROWS / QUARTET;

__device__ __forceinline__ unsigned row_in_tile(unsigned quartet, unsigned member)
{
    return quartet / 8 * 32 + member * 8 + quartet % 8;
}

template <unsigned COUNT> struct alignas(4 * COUNT) some_floats {
    float at[COUNT];
};

/* The spare element of each line keeps eight neighbouring lines in different banks. */
using tile_codes = uint4[TILE_ROWS][RUN_GROUPS * STEP_RUNS + 1]; /* [row][group of the run, run] */
using quartet_floats = some_floats<QUARTET>[QUARTETS + 1];

/* Shared memory holds the codes, the scales, any offsets, the panel, and last the stage. */
__host__ __device__ constexpr unsigned panel_at(scaling weights)
{
    return sizeof(tile_codes) + (weights.offset ? 2 : 1) * weights.spans * STEP_RUNS * sizeof(quartet_floats);
}

template <unsigned SPANS, bool OFFSET> struct shared_tile {
    static constexpr unsigned STEP_SPANS = SPANS * STEP_RUNS;
    uint8_t *bytes;

    __device__ __forceinline__ tile_codes &codes() const
    {
        return *(tile_codes *)bytes;
    }
    /* Both by span of the run, then run. */
    __device__ __forceinline__ quartet_floats *scales() const
    {
        return (quartet_floats *)(bytes + sizeof(tile_codes));
    }
    __device__ __forceinline__ quartet_floats *offsets() const
    {
        return scales() + STEP_SPANS;
    }
    __device__ __forceinline__ uint8_t *panel() const
    {
        return bytes + panel_at({ SPANS, OFFSET });
    }
};

/* A dot product that starts from these bits is, read as a float, DOT_BIAS more than itself. That saves
 * converting it, and the multiply-add that scales it takes the bias off, exactly, if the scale has two bits
 * to spare and is below 2^104. */
constexpr int DOT_START = 0x4b400000;
constexpr float DOT_BIAS = 0x1.8p23f;

__device__ __forceinline__ float with_spare_bits(float scale)
{
    return gk_bits_float(gk_float_bits(scale) & ~3u);
}

/* The two forms. Each holds a span of a warp's rows, and gives a lane's eight dot products with a strip.
 * A span's second group is STEP_RUNS elements further in a row, and NEXT_GROUP further in the panel. */
template <unsigned GROUPS> struct tensor_cores {
    uint32_t matrices[2][2 * GROUPS];

    __device__ __forceinline__ tensor_cores(const tile_codes &codes, unsigned quartet, unsigned span)
    {
        unsigned lane = threadIdx.x % WARP, first = row_in_tile(quartet / 8 * 8, 0);

#pragma unroll
        for (unsigned m = 0; m < 2; m++)
            load_matrices<2 * GROUPS>(
                matrices[m], &codes[first + 16 * m + lane % 16][span + lane / 16 % GROUPS * STEP_RUNS]);
    }

    __device__ __forceinline__ void multiply(int (&dots)[2 * QUARTET], const uint4 *strip,
                                             unsigned next_group) const
    {
        uint32_t vectors[GROUPS];

        load_matrices<GROUPS>(vectors,
                              strip + threadIdx.x % STRIP + threadIdx.x / STRIP % GROUPS * next_group);
#pragma unroll
        for (unsigned m = 0; m < 2; m++)
            multiply_matrices<GROUPS>(dots + 4 * m, matrices[m], vectors, DOT_START);
    }
};

template <unsigned GROUPS> struct dp4a_units {
    gk_codes rows[QUARTET][GROUPS];

    __device__ __forceinline__ dp4a_units(const tile_codes &codes, unsigned quartet, unsigned span)
    {
#pragma unroll
        for (unsigned n = 0; n < QUARTET * GROUPS; n++) {
            uint4 words = codes[row_in_tile(quartet, n / GROUPS)][span + n % GROUPS * STEP_RUNS];
            rows[n / GROUPS][n % GROUPS] = gk_codes_of(words.x, words.y, words.z, words.w);
        }
    }

    __device__ __forceinline__ void multiply(int (&dots)[2 * QUARTET], const uint4 *strip,
                                             unsigned next_group) const
    {
#pragma unroll
        for (unsigned n = 0; n < 2 * GROUPS; n++) {
            unsigned v = n % 2, group = n / 2;
            uint4 vector = strip[threadIdx.x % 4 * 2 + v + group * next_group];
#pragma unroll
            for (unsigned r = 0; r < QUARTET; r++)
                dots[2 * r + v] = dot_group(rows[r][group], vector, group ? dots[2 * r + v] : DOT_START);
        }
    }
};

__device__ __forceinline__ unsigned owned_quartet()
{
    return threadIdx.x / WARP % ROW_WARPS * 8 + threadIdx.x % WARP / 4;
}

/* The first vector of this warp's first strip. */
__device__ __forceinline__ unsigned first_of_strips(unsigned width)
{
    return threadIdx.x / (WARP * ROW_WARPS) * (width / VECTOR_WARPS);
}

template <template <unsigned> class Form, unsigned WIDTH, unsigned SPANS, bool OFFSET>
__device__ __forceinline__ void multiply_step(shared_tile<SPANS, OFFSET> tile,
                                              float (*accumulators)[2 * QUARTET])
{
    constexpr panel_shape SHAPE = { STEP_RUNS, WIDTH, { SPANS, OFFSET } };
    constexpr unsigned STRIPS = WIDTH / VECTOR_WARPS / STRIP;
    unsigned quartet = opaque(owned_quartet()), first = opaque(first_of_strips(WIDTH));
    unsigned pair = first / 2 + threadIdx.x % 4;

#pragma unroll(STRIPS >= 4 ? 1 : 4 / STRIPS)
    for (unsigned span = 0; span < tile.STEP_SPANS; span++) {
        Form<RUN_GROUPS / SPANS> rows(tile.codes(), quartet, span);
        some_floats<QUARTET> scales = tile.scales()[span][quartet];
        some_floats<QUARTET> offsets = OFFSET ? tile.offsets()[span][quartet] : scales;
        const uint4 *codes = (const uint4 *)tile.panel() + span * WIDTH + first;
        const float2 *by = (const float2 *)(tile.panel() + SHAPE.scales_at()) + span % STEP_RUNS * WIDTH / 2;
        const float2 *totals = (const float2 *)(tile.panel() + SHAPE.sums_at()) + span * WIDTH / 2;

#pragma unroll
        for (unsigned strip = 0; strip < STRIPS; strip++) {
            float2 scale = by[pair + strip * STRIP / 2];
            float2 total = OFFSET ? totals[pair + strip * STRIP / 2] : float2{};
            int dots[2 * QUARTET];

            rows.multiply(dots, codes + strip * STRIP, STEP_RUNS * WIDTH);
#pragma unroll
            for (unsigned n = 0; n < 2 * QUARTET; n++) {
                float dot = fmaf(__int_as_float(dots[n]), scales.at[n / 2], -DOT_BIAS * scales.at[n / 2]);

                accumulators[strip][n] = fmaf(dot, n % 2 ? scale.y : scale.x, accumulators[strip][n]);
                if (OFFSET)
                    accumulators[strip][n] =
                        fmaf(-offsets.at[n / 2], n % 2 ? total.y : total.x, accumulators[strip][n]);
            }
        }
    }
}

#endif
