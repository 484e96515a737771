/* A lane as a GPU thread. All threads of a warp run every search to its end, so shuffles are always safe. */
#ifndef GK_CODEC_ENCODE_LANES_GPU_H
#define GK_CODEC_ENCODE_LANES_GPU_H

#define GK_HELD(parts) 1
#define GK_HELD_WEIGHTS GK_MOST_PART_WEIGHTS
#define GK_UNROLL_WEIGHTS _Pragma("unroll") /* so that they stay in registers */
#define GK_UNROLL_BY_4 _Pragma("unroll 4")
#define GK_NO_UNROLL _Pragma("unroll 1")
#define GK_UNROLL_ROWS _Pragma("unroll")
#define GK_ABREAST 32
#define GK_WHOLE_WARP 0xffffffffu
#define GK_OUTLINED static __device__ __noinline__

typedef float gk_lane;
typedef int32_t gk_lane_int;
typedef bool gk_mask;

/* Sixteen floats, one in each thread of a half warp. */
struct gk_table {
    float mine;
};

GK_CODEC gk_lane gk_all(float value)
{
    return value;
}

GK_CODEC gk_lane_int gk_lane_bits(gk_lane value)
{
    return __float_as_int(value);
}

GK_CODEC gk_lane gk_lane_of_bits(gk_lane_int bits)
{
    return __int_as_float(bits);
}

GK_CODEC gk_lane gk_abs(gk_lane value)
{
    return fabsf(value);
}

GK_CODEC gk_mask gk_less(gk_lane a, gk_lane b)
{
    return a < b;
}

/* For skipping work that no lane needs. That work may not include shuffles. */
GK_CODEC bool gk_any(gk_mask mask)
{
    return mask;
}

/* The same for work that does, and which the whole warp therefore takes or skips. */
GK_CODEC bool gk_any_together(gk_mask mask)
{
    return __any_sync(GK_WHOLE_WARP, mask);
}

GK_CODEC gk_lane gk_select(gk_mask mask, gk_lane yes, gk_lane no)
{
    return mask ? yes : no;
}

GK_CODEC gk_lane gk_min(gk_lane a, gk_lane b)
{
    return fminf(a, b);
}

GK_CODEC gk_lane gk_max(gk_lane a, gk_lane b)
{
    return fmaxf(a, b);
}

GK_CODEC gk_lane_int gk_min_int(gk_lane_int a, gk_lane_int b)
{
    return min(a, b);
}

GK_CODEC gk_lane gk_fma(gk_lane a, gk_lane b, gk_lane c)
{
    return fmaf(a, b, c);
}

/* A * B + C, clamped to [0, 1], in one instruction. */
GK_CODEC gk_lane gk_fma_unit(gk_lane a, gk_lane b, gk_lane c)
{
    return __saturatef(fmaf(a, b, c));
}

GK_CODEC gk_lane gk_sqrt(gk_lane value)
{
    return sqrtf(value);
}

GK_CODEC struct gk_table gk_table_of(const int8_t *values, unsigned count)
{
    return { (float)values[threadIdx.x % 16 % count] };
}

/* Uses the lowest four bits of INDEX. */
GK_CODEC gk_lane gk_table_at(struct gk_table table, gk_lane_int index)
{
    return __shfl_sync(GK_WHOLE_WARP, table.mine, index, 16);
}

GK_CODEC gk_lane gk_lookup(const float *table, gk_lane_int index)
{
    return table[index];
}

/* Of a lane that has the same value everywhere. */
GK_CODEC float gk_only(gk_lane value)
{
    return value;
}

/* Which of a team of 32 the lane's part HELD is. */
GK_CODEC int gk_part_number(int)
{
    return threadIdx.x % 32;
}

GK_CODEC gk_lane gk_lane_numbers()
{
    return (float)(threadIdx.x % 32);
}

GK_CODEC gk_lane gk_load_across(const float *values)
{
    return values[threadIdx.x % 32];
}

GK_CODEC void gk_put_across(float *values, gk_lane lanes)
{
    values[threadIdx.x % 32] = lanes;
}

/* Between all lanes' reads of some memory and one lane's write. */
GK_CODEC void gk_await_lanes()
{
    __syncwarp();
}

/* Byte N of each word, less BIAS. */
GK_CODEC gk_lane gk_byte_across(const int32_t *words, int n, float bias)
{
    return __int_as_float(__byte_perm(__ldg(words + threadIdx.x % 32), 0x4b000000, 0x7440 + n)) -
           (0x1p23f + bias);
}

GK_CODEC void gk_store_across(int8_t *codes, gk_lane values)
{
    codes[threadIdx.x % 32] = (int8_t)__float_as_int(values + 0x1.8p23f);
}

GK_CODEC float gk_least_across(gk_lane value)
{
    GK_UNROLL
    for (int step = 1; step < 32; step *= 2)
        value = fminf(value, __shfl_xor_sync(GK_WHOLE_WARP, value, step));
    return value;
}

#endif
