/* How a step's weights get from the file's layout into a tile.
 *
 * Blocks are unaligned, so a codec reads them a word at a time, and each such read of global memory costs a
 * cycle for every cache line that the warp touches. The bytes are therefore copied first, 16 at a time and a
 * step ahead, to a stage in shared memory, where they keep their alignment. The same eight lanes copy a row
 * and unpack it, so only the warp need wait. sm_75 has no room for a stage, and reads in place. */
#ifndef GK_CUDA_MULTIPLY_STAGE_CUH
#define GK_CUDA_MULTIPLY_STAGE_CUH

#include "multiply/tile.cuh"

constexpr int FIRST_STAGED_PTX = 80;

#if __CUDA_ARCH__ >= 800
constexpr bool STAGED = true;
#else
constexpr bool STAGED = false;
#endif

struct row_format {
    uint32_t bytes, runs;
    uint32_t header_bytes, step_bytes;
    uint32_t stage_pieces; /* of 16 bytes, for a row: enough for a step, wherever it starts */
};

/* The rows of a tile. Past the matrix's end, its last row stands in. */
struct tile_rows {
    const uint8_t *first;
    uint32_t last;
    row_format format;
    uint4 *stage;

    __device__ __forceinline__ const uint8_t *at(unsigned row) const
    {
        return first + (size_t)min(row, last) * format.bytes;
    }

    __device__ __forceinline__ uint32_t start_of(uint32_t step) const
    {
        return format.header_bytes + step * format.step_bytes;
    }

    /* Calls ACTION with the place on the stage and in memory of each piece that this thread moves. */
    template <typename Action>
    __device__ __forceinline__ void for_my_pieces(uint32_t step, Action action) const
    {
        unsigned thread = opaque(threadIdx.x), lane = thread % STEP_RUNS;
        uint32_t start = start_of(step), bytes = min(format.step_bytes, format.bytes - start);

#pragma unroll
        for (unsigned r = 0; r < QUARTET; r++) {
            unsigned row = row_in_tile(thread / STEP_RUNS, r);
            const uint8_t *wanted = at(row) + start;
            unsigned skew = (unsigned)(uintptr_t)wanted % 16;
            const uint4 *from = (const uint4 *)(wanted - skew) + lane;
            uint4 *to = stage + row * format.stage_pieces + lane;

            /* No type has more than 20 pieces. */
#pragma unroll
            for (unsigned piece = 0; piece < 3 * STEP_RUNS; piece += STEP_RUNS)
                if (16 * (lane + piece) < skew + bytes)
                    action(to + piece, from + piece);
        }
    }

    __device__ __forceinline__ void prefetch_step(uint32_t step) const
    {
        for_my_pieces(step, [](uint4 *, const uint4 *from) { prefetch((const uint8_t *)from); });
    }

    __device__ __forceinline__ void start_staging(uint32_t step) const
    {
        if (STAGED)
            for_my_pieces(step, [](uint4 *to, const uint4 *from) { copy_to_shared(to, from); });
        else
            prefetch_step(step);
    }

    /* The block that holds run RUN of a step. */
    template <gk_type_id TYPE>
    __device__ __forceinline__ gk_block block(unsigned row, uint32_t step, unsigned run) const
    {
        if (!STAGED)
            return block_of_run<TYPE>(at(row), step * STEP_RUNS + run);

        gk_block found = gk_block_at(TYPE, at(row), 0);
        unsigned skew = found.alignment == 16 ? 0 : ((unsigned)(uintptr_t)at(row) + start_of(step)) % 16;
        found.bytes =
            (const uint8_t *)stage + opaque(row * format.stage_pieces * 16 + skew +
                                            run / runs_in_block<TYPE>() * gk_packing_of(TYPE).block_bytes);
        return found;
    }
};

/* A thread unpacks one run of a quartet, two rows at a time. Past a row's end the panel is zeros, so any
 * finite weights do. */
template <gk_type_id TYPE, unsigned SPANS, bool OFFSET>
__device__ __forceinline__ void unpack_step(shared_tile<SPANS, OFFSET> tile, const tile_rows &rows,
                                            uint32_t step)
{
    constexpr unsigned AT_ONCE = 2;
    /* Otherwise every type's addresses would be worked out before the loop, and fill the registers. */
    unsigned thread = opaque(threadIdx.x), run = thread % STEP_RUNS, quartet = thread / STEP_RUNS;
    unsigned source =
        runs_in_block<TYPE>() < STEP_RUNS ? min(run, rows.format.runs - 1 - step * STEP_RUNS) : run;

#pragma unroll 1
    for (unsigned part = 0; part < QUARTET / AT_ONCE; part++) {
        gk_group groups[AT_ONCE][RUN_GROUPS];

#pragma unroll
        for (unsigned r = 0; r < AT_ONCE; r++)
            unpack_run<TYPE>(rows.block<TYPE>(row_in_tile(quartet, part * AT_ONCE + r), step, source), source,
                             groups[r]);
#pragma unroll
        for (unsigned half = 0; half < RUN_GROUPS; half++) {
            unsigned at = half * STEP_RUNS + run;
            some_floats<AT_ONCE> scales, offsets;
#pragma unroll
            for (unsigned r = 0; r < AT_ONCE; r++) {
                const uint32_t *word = groups[r][half].codes.word;

                tile.codes()[row_in_tile(quartet, part * AT_ONCE + r)][at] =
                    make_uint4(word[0], word[1], word[2], word[3]);
                scales.at[r] = with_spare_bits(groups[r][half].scale);
                offsets.at[r] = groups[r][half].offset;
            }
            if (half < SPANS)
                ((some_floats<AT_ONCE> *)&tile.scales()[at][quartet])[part] = scales;
            if (half < SPANS && OFFSET)
                ((some_floats<AT_ONCE> *)&tile.offsets()[at][quartet])[part] = offsets;
        }
    }
}

#endif
