/* One vector in shared memory, as 16-bit codes, and its product with a span of two rows.
 *
 * Making a bf16 of each weight costs more than reading it. With one vector there is a cheaper way: integer
 * tensor cores multiply the codes as they are, and only their sums are scaled. The quarters of a tile have
 * different scales, so their sums must stay apart. The vector is therefore spread over the operand's eight
 * columns. Columns 2q and 2q + 1 have the high and the low bytes of quarter q, and zeros for the others.
 * Those are just the two columns whose sums go to the lanes of that quarter. */
#ifndef GK_CUDA_TILED_ONE_VECTOR_CUH
#define GK_CUDA_TILED_ONE_VECTOR_CUH

#include "multiply/activations.cuh"
#include "tiled/fragments.cuh"

/* Both bytes of a code are signed. */
constexpr float LARGEST_CODE = 127 * 256;

__host__ __device__ constexpr unsigned span_rounds(gk_type_id type)
{
    return RUN_GROUPS / scaling_of(type).spans;
}

/* Codes may stay where they are in their bytes if a whole span's are alike. */
__host__ __device__ constexpr unsigned span_shift(gk_type_id type, unsigned round)
{
    return hints_of(type).unpacking == GK_UNPACKING_NIBBLES_32 ? code_shift(GK_UNPACKING_NIBBLES_32, round)
                                                               : 0;
}

/* A division would take a tenth of the time for rounding. */
__device__ __forceinline__ float quick_inverse(float value)
{
    asm("rcp.approx.f32 %0, %0;" : "+f"(value));
    return value;
}

struct alignas(8) span_scale {
    float scale;

    /* What the span's sum takes off a product: the first is for weights with an offset. */
    union {
        float total;
        int unbiasing;
    };
};

struct vector_step {
    uint4 bytes[ROUNDS][GK_TILE_QUARTERS][2]; /* high, then low */
    span_scale spans[ROUNDS][GK_TILE_QUARTERS];
};

/* Neighbouring lanes have neighbouring groups. A value that is not finite makes the scale so. */
template <gk_type_id TYPE>
__device__ __forceinline__ void round_group(const float (&values)[GK_GROUP_WEIGHTS], vector_step &step,
                                            unsigned group)
{
    constexpr bool PAIRED = span_rounds(TYPE) == 2;
    constexpr unsigned BIAS = hints_of(TYPE).bias;
    constexpr bool SHIFTS = span_shift(TYPE, ROUNDS - 1);
    unsigned shift = SHIFTS ? code_shift(GK_UNPACKING_NIBBLES_32, group % ROUNDS) : 0;
    uint32_t bits = 0, high[4], low[4];
    int highs = 0, lows = 0;

#pragma unroll
    for (float value : values)
        bits = max(bits, __float_as_uint(fabsf(value)));
    if (PAIRED)
        bits = max(bits, __shfl_xor_sync(ALL_LANES, bits, 1));

    /* The inverse of a still smaller span could be infinite; such a span counts as zeros. */
    float largest = __uint_as_float(bits),
          inverse = largest > 0x1p-110f ? LARGEST_CODE * quick_inverse(largest) : 0;
#pragma unroll
    for (unsigned w = 0; w < 4; w++) {
        uint32_t codes[4];

        /* Adding a large number rounds, and leaves the code plus 128 in the last bits. */
#pragma unroll
        for (unsigned n = 0; n < 4; n++)
            codes[n] = __float_as_uint(fmaf(values[4 * w + n], inverse, 0x1.8p23f + 128));

        uint32_t early = __byte_perm(codes[0], codes[1], 0x5140),
                 late = __byte_perm(codes[2], codes[3], 0x5140);
        high[w] = __byte_perm(early, late, 0x7632);
        low[w] = __byte_perm(early, late, 0x5410) ^ GK_BYTE_SIGNS;
        highs = __dp4a((int)high[w], (int)GK_EACH_BYTE, highs);
        lows = __dp4a((int)low[w], (int)GK_EACH_BYTE, lows);
    }

    int sum = 256 * highs + lows;
    span_scale by = { largest * (1 / LARGEST_CODE), {} };
    if (PAIRED)
        sum += __shfl_xor_sync(ALL_LANES, sum, 1);
    if (scaling_of(TYPE).offset)
        by.total = by.scale * (float)sum;
    else
        by.unbiasing = -(int)(BIAS << shift) * sum;
    by.scale *= shift ? 1.0f / 16 : 1;
    step.bytes[group % ROUNDS][group / ROUNDS][0] = { high[0], high[1], high[2], high[3] };
    step.bytes[group % ROUNDS][group / ROUNDS][1] = { low[0], low[1], low[2], low[3] };
    step.spans[group % ROUNDS][group / ROUNDS] = by;
}

/* 16 rows of unsigned bytes times 8 columns of signed ones, over a depth of 32. For sm_80. */
__device__ __forceinline__ void multiply_bytes(int (&dots)[4], const uint32_t (&rows)[4], uint32_t early,
                                               uint32_t late)
{
    asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+r"(dots[0]), "+r"(dots[1]), "+r"(dots[2]), "+r"(dots[3])
        : "r"(rows[0]), "r"(rows[1]), "r"(rows[2]), "r"(rows[3]), "r"(early), "r"(late));
}

/* A step of zeros comes first. A warp rounds two steps at once, so there is room for an even number. */
inline size_t vector_bytes(const tiled_job &job)
{
    return (1 + pieces_of(job.steps, 2) * 2) * sizeof(vector_step);
}

/* All THREADS load it together, and must then meet at a barrier. */
template <gk_type_id TYPE, unsigned THREADS> class shared_vector
{
    /* So many loads wait together that a row of 14336 takes one turn. */
    static constexpr unsigned AT_ONCE = pieces_of(14336 / GK_GROUP_WEIGHTS, THREADS);
    static constexpr unsigned STEP_GROUPS = ROUNDS * GK_TILE_QUARTERS;

    vector_step *steps;
    const uint4 *column; /* this lane's part of the operand for the first step */
    uint32_t column_stride;
    stored_activations loaded[AT_ONCE];

  public:
    /* A lane that wants zeros takes them from other banks than its neighbours' codes. */
    __device__ __forceinline__ explicit shared_vector(vector_step *memory) : steps(memory + 1)
    {
        bool has_codes = lane_row() / 2 == lane_quarter();

        column = has_codes ? &steps->bytes[0][lane_quarter()][lane_row() % 2]
                           : &memory->bytes[0][(lane_row() / 2 + 1) % GK_TILE_QUARTERS][0];
        column_stride = has_codes ? sizeof(vector_step) / sizeof(uint4) : 0;
        if (threadIdx.x < sizeof memory->bytes / sizeof(uint4))
            ((uint4 *)memory->bytes)[threadIdx.x] = {};
    }

    __device__ __forceinline__ void start_loading(const tiled_job &job, uint32_t vector, uint32_t first)
    {
        uint32_t groups = job.cols / GK_GROUP_WEIGHTS;

#pragma unroll
        for (unsigned n = 0; n < AT_ONCE; n++) {
            uint32_t group = first + n * THREADS + threadIdx.x;

            loaded[n] = {};
            if (group < groups)
                loaded[n].load(job.activation_type, job.activations, (size_t)vector * groups + group);
        }
    }

    __device__ __forceinline__ void finish_loading(const tiled_job &job, uint32_t vector)
    {
        uint32_t padded = job.steps * STEP_GROUPS;

#pragma unroll 1
        for (uint32_t first = 0;; start_loading(job, vector, first)) {
#pragma unroll
            for (unsigned n = 0; n < AT_ONCE; n++, first += THREADS) {
                uint32_t group = first + threadIdx.x;
                float values[GK_GROUP_WEIGHTS];

                if (group / WARP * WARP >= padded)
                    return;
                loaded[n].widen(values, job.activation_type);
                round_group<TYPE>(values, steps[group / STEP_GROUPS], group % STEP_GROUPS);
            }
        }
    }

    /* Adds the span that starts at round FIRST. UNPACK gives the group of one of this lane's rows in a round.
     */
    template <typename Unpack>
    __device__ __forceinline__ void multiply(float (&sums)[LANE_ROWS], uint32_t step, unsigned first,
                                             Unpack unpack) const
    {
        constexpr bool OFFSET = scaling_of(TYPE).offset;
        span_scale by = steps[step].spans[first][lane_quarter()];
        int start = OFFSET ? 0 : by.unbiasing, dots[4] = { 0, start, 0, start };
        gk_group groups[LANE_ROWS];

#pragma unroll
        for (unsigned n = 0, round = first; n < span_rounds(TYPE); n++, round++) {
            uint4 own = column[step * column_stride + round * 2 * GK_TILE_QUARTERS];
            auto codes = [&](unsigned r, unsigned word) {
                return unsigned_codes<TYPE>(groups[r].codes.word[word]) << span_shift(TYPE, round);
            };

            groups[0] = unpack(0, round), groups[1] = unpack(1, round);
            multiply_bytes(dots, { codes(0, 0), codes(1, 0), codes(0, 1), codes(1, 1) }, own.x, own.y);
            multiply_bytes(dots, { codes(0, 2), codes(1, 2), codes(0, 3), codes(1, 3) }, own.z, own.w);
        }
#pragma unroll
        for (unsigned r = 0; r < LANE_ROWS; r++) {
            sums[r] = fmaf(groups[r].scale, (float)(256 * dots[2 * r] + dots[2 * r + 1]) * by.scale, sums[r]);
            if (OFFSET)
                sums[r] = fmaf(-groups[r].offset, by.total, sums[r]);
        }
    }
};

#endif
