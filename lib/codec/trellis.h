/* ik_llama.cpp's trellis types: 256 weights a block, an f32 scale in the row header, a sub-scale for each 32.
 * There is no codebook: an index seeds a generator, which gives 8 weights (4 in IQ4_KT).
 *
 * The factors 1.05 and 1.01 are those of ik's matrix kernels, which are what a model runs with.
 * Its CPU row decoder leaves them out. The scales round, so the order of the products matters. */
#ifndef GK_CODEC_TRELLIS_H
#define GK_CODEC_TRELLIS_H

#include "codec/fit.h"
#include "codec/tables/values.h"

#define GK_TRELLIS_SEED_BASE 4096
#define GK_TRELLIS_MULTIPLIER 0xcbac1fedu
#define GK_TRELLIS_BIAS 126
#define GK_IQ2_KT_FACTOR 1.05f
#define GK_IQ3_KT_FACTOR 1.01f

/* In a fit, each run of WIDTH weights starts with two bytes of index and one of signs. This gives byte N of
 * each. */
GK_CODEC struct gk_fields gk_fit_runs(struct gk_fit fit, unsigned width, unsigned n)
{
    struct gk_fields fields = { fit.codes + n, width, 0 };
    return fields;
}

/* The next four values, each with the bias still in it: the sum of the low six bits of the state's bytes. */
GK_CODEC uint32_t gk_trellis_word(uint32_t *state)
{
    uint32_t word = 0;

    GK_UNROLL
    for (int n = 0; n < 4; n++) {
        *state *= GK_TRELLIS_MULTIPLIER;
#ifdef __CUDACC__
        word += __dp4a(*state & 0x3f3f3f3f, GK_EACH_BYTE, 0u) << 8 * n;
#else
        word += (*state & 0x3f3f3f3f) * GK_EACH_BYTE >> 24 << 8 * n;
#endif
    }
    return word;
}

/* Two runs of eight biased values, from the two 16-bit halves of INDICES. */
GK_CODEC struct gk_codes gk_trellis_runs(uint32_t indices)
{
    uint32_t states[2] = { (indices & 0xffff) + GK_TRELLIS_SEED_BASE,
                           (indices >> 16) + GK_TRELLIS_SEED_BASE };
    struct gk_codes codes;

    GK_UNROLL
    for (int w = 0; w < 4; w++)
        codes.word[w] = gk_trellis_word(&states[w / 2]);
    return codes;
}

/* IQ1_KT, 56 bytes.  weight = scale * iq4_values[sub-scale] * value
 *   0  u8[8]  a sub-scale nibble under bit 12 of four indices
 *   8  index low bytes    40  index bits 8-11, a run of 16 */
GK_CODEC struct gk_group gk_iq1_kt_unpack(struct gk_block block, unsigned group)
{
    uint32_t head = gk_u8(block, 0, group / 2), low = gk_u16(block, 8, group);
    uint32_t middle = gk_u16(block, 40, group % 8) >> group / 8 * 4, top = head >> (4 + group % 2 * 2);
    uint32_t first = (low & 255) | (middle & 15) << 8 | (top & 1) << 12;
    uint32_t second = low >> 8 | (middle & 0xf00) | (top & 2) << 11;

    return gk_scaled_group(gk_codes_less(gk_trellis_runs(first | second << 16), GK_TRELLIS_BIAS),
                           gk_row_f32(block) * (float)gk_iq4_values[head & 15]);
}

GK_CODEC uint32_t gk_iq1_kt_pack(struct gk_fit fit, unsigned n)
{
    if (n < 8)
        return (uint32_t)fit.groups[2 * n].sub_scale |
               gk_pack_planar(gk_fit_runs(fit, 8, 1), 4, 1, 1, n / 2) >> n % 2 * 4 << 4;
    if (n < 40)
        return (uint8_t)fit.codes[8 * (n - 8)];
    return gk_pack_planar(gk_fit_runs(fit, 8, 1), 0, 4, 16, n - 40);
}

/* IQ2_KT, 68 bytes.  weight = scale * iq4_values[sub-scale] * 1.05 * value
 *   0  sub-scale nibbles, a run of 4    4  u16[32] indices */
GK_CODEC struct gk_group gk_iq2_kt_unpack(struct gk_block block, unsigned group)
{
    return gk_scaled_group(gk_codes_less(gk_trellis_runs(gk_u32(block, 4, group)), GK_TRELLIS_BIAS),
                           gk_row_f32(block) * (float)gk_iq4_values[gk_planar(block, 0, 4, 4, group / 2)] *
                               GK_IQ2_KT_FACTOR);
}

GK_CODEC uint32_t gk_iq2_kt_pack(struct gk_fit fit, unsigned n)
{
    if (n < 4)
        return gk_pack_planar(gk_fit_sub_scales(fit, 2, 0), 0, 4, 4, n);
    return (uint8_t)fit.codes[(n - 4) / 2 * 8 + n % 2];
}

/* IQ3_KT, 100 bytes.  weight = scale * sub-scale * 1.01 * +-|value|
 *   0  sub-scale nibbles, a run of 4    4  u16[32] indices    68  signs, a run of 32 */
GK_CODEC struct gk_group gk_iq3_kt_unpack(struct gk_block block, unsigned group)
{
    struct gk_codes codes = gk_trellis_runs(gk_u32(block, 4, group));
    struct gk_codes minus = gk_planar_codes(block, 68, 1, 32, group);
    uint32_t signs = 0;

    GK_UNROLL
    for (int w = 0; w < 4; w++) {
        uint32_t biased = codes.word[w];
        uint32_t negative = ~(biased + (128 - GK_TRELLIS_BIAS) * GK_EACH_BYTE) >> 7 & GK_EACH_BYTE;
        uint32_t mirror = (negative ^ minus.word[w]) * 255;

        codes.word[w] = (biased & ~mirror) | ((2 * GK_TRELLIS_BIAS * GK_EACH_BYTE - biased) & mirror);
        signs |= minus.word[w] * 0x10204080u >> 28 << 4 * w;
    }

    struct gk_group out =
        gk_scaled_group(gk_codes_less(codes, GK_TRELLIS_BIAS),
                        gk_row_f32(block) * (float)gk_planar(block, 0, 4, 4, group / 2) * GK_IQ3_KT_FACTOR);
    out.minus_zeros = signs;
    return out;
}

GK_CODEC uint32_t gk_iq3_kt_pack(struct gk_fit fit, unsigned n)
{
    if (n < 68)
        return gk_iq2_kt_pack(fit, n);
    return gk_pack_planar(gk_fit_runs(fit, 8, 2), (n - 68) % 8, 1, 4, (n - 68) / 8);
}

/* IQ4_KT, 128 bytes.  weight = scale * (sub-scale - 64) * value
 *   0  u32[8]  from the low end: bit 15 of all eight indices, a 7-bit sub-scale, bits 12-14 of each index
 *  32  index low bytes    96  index bits 8-11, a run of 32 */
GK_CODEC struct gk_group gk_iq4_kt_unpack(struct gk_block block, unsigned group)
{
    uint32_t head = gk_u32(block, 0, group / 2), low = gk_u32(block, 32, group);
    uint32_t middle = gk_u32(block, 96, group % 8) >> group / 8 * 4, top = head >> (8 + group % 2 * 12);
    struct gk_codes codes;

    GK_UNROLL
    for (int w = 0; w < 4; w++) {
        uint32_t index =
            (low >> 8 * w & 255) | (middle >> 8 * w & 15) << 8 | (top >> 3 * w & 7) << 12 | (head & 1) << 15;
        uint32_t state = index + GK_TRELLIS_SEED_BASE;
        codes.word[w] = gk_trellis_word(&state);
    }
    return gk_scaled_group(gk_codes_less(codes, GK_TRELLIS_BIAS),
                           gk_row_f32(block) * gk_unbias(head >> 1 & 127, 64));
}

GK_CODEC uint32_t gk_iq4_kt_pack(struct gk_fit fit, unsigned n)
{
    if (n >= 96)
        return gk_pack_planar(gk_fit_runs(fit, 4, 1), 0, 4, 32, n - 96);
    if (n >= 32)
        return (uint8_t)fit.codes[4 * (n - 32)];

    const uint8_t *tops = (const uint8_t *)fit.codes + n / 4 * 32 + 1;
    uint32_t word = (uint32_t)(*tops >> 7 | fit.groups[n / 4 * 2].sub_scale << 1);
    GK_UNROLL
    for (unsigned run = 0; run < 8; run++)
        word |= (tops[4 * run] >> 4 & 7u) << (8 + 3 * run);
    return word >> 8 * (n % 4);
}

#endif
