/* How decoded weights are checked and stored. */
#ifndef GK_CUDA_DECODE_STORE_CUH
#define GK_CUDA_DECODE_STORE_CUH

#include <cuda_bf16.h>

#include "codec/unpack.h"
#include "launch.cuh"

constexpr unsigned THREADS = 256;

/* The target is no template parameter: all threads branch alike, and a type then needs one kernel. */
struct target {
    uint8_t *out;
    uint32_t *refused;
    gk_type_id type;
    float factor, limit;
};

inline target target_of(const gk_task &task, uint8_t *out, uint32_t *refused)
{
    return { out, refused, gk_decode_target(&task), task.factor, gk_task_limit(&task) };
}

__device__ __forceinline__ uint32_t pack_pair(gk_type_id type, float first, float second)
{
    uint32_t bits;

    if (type == GK_TYPE_F16) {
        __half2 pair = __floats2half2_rn(first, second);
        memcpy(&bits, &pair, sizeof bits);
    } else {
        __nv_bfloat162 pair = __floats2bfloat162_rn(first, second);
        memcpy(&bits, &pair, sizeof bits);
    }
    return bits;
}

template <int COUNT> __device__ __forceinline__ void scale_and_check(const target &to, float (&values)[COUNT])
{
    bool fits = true;

#pragma unroll
    for (int n = 0; n < COUNT; n++) {
        values[n] *= to.factor;
        fits &= fabsf(values[n]) < to.limit;
    }
    if (!fits)
        *to.refused = 1;
}

/* A lane holds PIECES neighbouring 16-byte pieces, so storing them as they are would write a part of each
 * sector at a time. Passing them through shared memory lets every store cover 512 bytes in a row.
 * One spare piece in every eight keeps both passes free of bank conflicts. */
template <unsigned PIECES>
__device__ __forceinline__ void store_coalesced(const uint4 (&pieces)[PIECES], uint4 *staging, uint4 *out,
                                                unsigned live_lanes)
{
    unsigned lane = threadIdx.x % WARP;

#pragma unroll
    for (unsigned p = 0; p < PIECES; p++) {
        unsigned at = lane * PIECES + p;
        staging[at + at / 8] = pieces[p];
    }
    __syncwarp();
#pragma unroll
    for (unsigned p = 0; p < PIECES; p++) {
        unsigned at = p * WARP + lane;
        if (at < live_lanes * PIECES)
            __stcs(out + at, staging[at + at / 8]);
    }
    __syncwarp();
}

template <gk_type_id TYPE>
__device__ __forceinline__ void store_halves(const float (&values)[GK_GROUP_WEIGHTS], uint4 *staging,
                                             uint4 *out, unsigned live_lanes)
{
    uint4 pieces[2];

#pragma unroll
    for (int p = 0; p < 2; p++) {
        const float *v = values + 8 * p;
        pieces[p] = make_uint4(pack_pair(TYPE, v[0], v[1]), pack_pair(TYPE, v[2], v[3]),
                               pack_pair(TYPE, v[4], v[5]), pack_pair(TYPE, v[6], v[7]));
    }
    store_coalesced(pieces, staging, out, live_lanes);
}

/* Stores a warp's groups, of which FIRST is the first. */
__device__ __forceinline__ void store_values(const target &to, const float (&values)[GK_GROUP_WEIGHTS],
                                             size_t first, unsigned live_lanes)
{
    __shared__ uint4 all_staging[THREADS / WARP][WARP * 4 * 9 / 8];
    uint4 *staging = all_staging[threadIdx.x / WARP];
    unsigned lane = threadIdx.x % WARP;

    if (to.type == GK_TYPE_F16) {
        store_halves<GK_TYPE_F16>(values, staging, (uint4 *)to.out + 2 * first, live_lanes);
    } else if (to.type == GK_TYPE_BF16) {
        store_halves<GK_TYPE_BF16>(values, staging, (uint4 *)to.out + 2 * first, live_lanes);
    } else if (to.type == GK_TYPE_F32) {
        uint4 pieces[4];
        memcpy(pieces, values, sizeof pieces);
        store_coalesced(pieces, staging, (uint4 *)to.out + 4 * first, live_lanes);
    } else if (to.type == GK_TYPE_F64 && lane < live_lanes) {
#pragma unroll
        for (int n = 0; n < GK_GROUP_WEIGHTS; n++)
            ((double *)to.out)[(first + lane) * GK_GROUP_WEIGHTS + n] = values[n];
    }
}

__device__ __forceinline__ void store_groups(const target &to, const gk_group &group, size_t first,
                                             unsigned live_lanes)
{
    float values[GK_GROUP_WEIGHTS];

#pragma unroll
    for (int n = 0; n < GK_GROUP_WEIGHTS; n++)
        values[n] = gk_group_weight(group, n);
    /* Nearly always the scale alone shows that no code can leave the range. */
    if (to.factor != 1.0f || !(fabsf(group.scale) * 128 + fabsf(group.offset) < to.limit))
        scale_and_check(to, values);
    store_values(to, values, first, live_lanes);
}

#endif
