/* The codebook types: 256 weights a block, where an index picks 8 weights (IQ1, IQ2) or 4 (IQ3).
 * IQ2 and IQ3 rows are magnitudes, negated by sign bits. A sub-scale s stands for 2s + 1. */
#ifndef GK_CODEC_LATTICE_H
#define GK_CODEC_LATTICE_H

#include "codec/fit.h"
#include "codec/tables/iq1_grid.h"
#include "codec/tables/iq2_grids.h"
#include "codec/tables/iq3_grids.h"

GK_CODEC float gk_odd_scale(float scale, uint32_t sub_scale)
{
    return scale * (float)(2 * sub_scale + 1);
}

/* Two fields of seven stored signs as sixteen: each eighth makes the count of minus signs even. */
GK_CODEC uint32_t gk_even_signs(uint32_t first, uint32_t second)
{
    uint32_t signs = (first & 127) | (second & 127) << 8;
    uint32_t parity = signs ^ signs << 4;

    parity ^= parity << 2;
    parity ^= parity << 1;
    return signs | (parity & 0x8080);
}

/* IQ2_XXS and IQ3_XXS have a word for each 32 weights: four 7-bit sign fields under a sub-scale. */
GK_CODEC struct gk_group gk_xxs_group(struct gk_codes magnitudes, uint32_t word, unsigned group, float scale)
{
    uint32_t signs = word >> group % 2 * 14;

    return gk_scaled_group(gk_codes_negate(magnitudes, gk_even_signs(signs, signs >> 7)),
                           gk_odd_scale(scale, word >> 28));
}

/* Where ROW is in a codebook of rows WIDTH bytes wide. The codebooks are sorted. */
GK_CODEC uint32_t gk_row_index(const void *grid, uint32_t rows, unsigned width, uint64_t row)
{
    uint32_t index = 0;

    for (uint32_t step = rows / 2; step; step /= 2)
        if ((width == 8 ? ((const uint64_t *)grid)[index + step] : ((const uint32_t *)grid)[index + step]) <=
            row)
            index += step;
    return index;
}

/* The index for the Nth WIDTH codes of an IQ2 or IQ3 block. */
GK_CODEC uint32_t gk_magnitudes_index(struct gk_fit fit, const void *grid, uint32_t rows, unsigned width,
                                      unsigned n)
{
    uint64_t row = 0;

    for (unsigned i = 0; i < width; i++) {
        int8_t code = fit.codes[n * width + i];
        row |= (uint64_t)(code < 0 ? -code : code) << 8 * i;
    }
    return gk_row_index(grid, rows, width, row);
}

/* Byte N of the bits above the lowest eight of those indices, packed TOP_BITS each. */
GK_CODEC uint32_t gk_pack_index_tops(struct gk_fit fit, const void *grid, unsigned top_bits, unsigned width,
                                     unsigned n)
{
    uint32_t byte = 0;

    for (unsigned k = 0; k < 8 / top_bits; k++)
        byte |= gk_magnitudes_index(fit, grid, 256u << top_bits, width, n * (8 / top_bits) + k) >>
                8 << k * top_bits;
    return byte;
}

/* Byte N of the words of signs, as if they followed one another. */
GK_CODEC uint32_t gk_pack_xxs_word(struct gk_fit fit, unsigned n)
{
    uint32_t word = (uint32_t)fit.groups[n / 4 * 2].sub_scale << 28;

    for (unsigned k = 0; k < 4; k++)
        word |= (gk_pack_signs(fit, n / 4 * 4 + k) & 127) << 7 * k;
    return word >> 8 * (n % 4);
}

/* IQ2_XXS, 66 bytes.  weight = scale * sub-scale / 8 * row
 *   0  f16 scale    2  for each 32 weights: four index bytes, then the word of signs */
GK_CODEC struct gk_group gk_iq2_xxs_unpack(struct gk_block block, unsigned group)
{
    uint32_t indices = gk_u16(block, 2, group / 2 * 4 + group % 2);

    return gk_xxs_group(gk_codes_of_halves(gk_iq2_xxs_grid[indices & 255], gk_iq2_xxs_grid[indices >> 8]),
                        gk_u32(block, 6, group / 2 * 2), group, gk_f16(block, 0) * 0.125f);
}

GK_CODEC uint32_t gk_iq2_xxs_pack(struct gk_fit fit, unsigned n)
{
    if (n < 2)
        return gk_pack_f16(fit.groups->scale, n);

    unsigned quarter = (n - 2) / 8 * 4 + (n - 2) % 4;
    return (n - 2) % 8 < 4 ? gk_magnitudes_index(fit, gk_iq2_xxs_grid, 256, 8, quarter)
                           : gk_pack_xxs_word(fit, quarter);
}

/* IQ2_XS, 74 bytes.  weight = scale * sub-scale / 8 * row
 *   0  f16 scale    2  u16[32], a 9-bit index under seven signs    66  a sub-scale nibble for each group */
GK_CODEC struct gk_group gk_iq2_xs_unpack(struct gk_block block, unsigned group)
{
    uint32_t pair = gk_u32(block, 2, group);
    struct gk_codes rows = gk_codes_of_halves(gk_iq2_xs_grid[pair & 511], gk_iq2_xs_grid[pair >> 16 & 511]);

    return gk_scaled_group(gk_codes_negate(rows, gk_even_signs(pair >> 9, pair >> 25)),
                           gk_odd_scale(gk_f16(block, 0) * 0.125f, gk_packed(block, 66, 4, group)));
}

GK_CODEC uint32_t gk_iq2_xs_pack(struct gk_fit fit, unsigned n)
{
    if (n < 2)
        return gk_pack_f16(fit.groups->scale, n);
    if (n < 66)
        return (gk_magnitudes_index(fit, gk_iq2_xs_grid, 512, 8, n / 2 - 1) | gk_pack_signs(fit, n / 2 - 1)
                                                                                  << 9) >>
               8 * (n % 2);
    return gk_pack_planar(gk_fit_sub_scales(fit, 1, 0), 0, 4, 1, n - 66);
}

/* IQ2_S, 82 bytes.  weight = scale * sub-scale / 8 * row
 *   0  f16 scale    2  index low bytes    34  signs    66  index top two bits
 *  74  a sub-scale nibble for each group */
GK_CODEC struct gk_group gk_iq2_s_unpack(struct gk_block block, unsigned group)
{
    uint32_t low = gk_u16(block, 2, group), top = gk_packed(block, 66, 4, group);
    struct gk_codes rows = gk_codes_of_halves(gk_iq2_s_grid[(low & 255) | (top & 3) << 8],
                                              gk_iq2_s_grid[low >> 8 | (top >> 2) << 8]);

    return gk_scaled_group(gk_codes_negate(rows, gk_u16(block, 34, group)),
                           gk_odd_scale(gk_f16(block, 0) * 0.125f, gk_packed(block, 74, 4, group)));
}

GK_CODEC uint32_t gk_iq2_s_pack(struct gk_fit fit, unsigned n)
{
    if (n < 2)
        return gk_pack_f16(fit.groups->scale, n);
    if (n < 34)
        return gk_magnitudes_index(fit, gk_iq2_s_grid, 1024, 8, n - 2);
    if (n < 66)
        return gk_pack_signs(fit, n - 34);
    if (n < 74)
        return gk_pack_index_tops(fit, gk_iq2_s_grid, 2, 8, n - 66);
    return gk_pack_planar(gk_fit_sub_scales(fit, 1, 0), 0, 4, 1, n - 74);
}

/* Four IQ3 rows, from four index bytes and their four ninth bits. */
GK_CODEC struct gk_codes gk_iq3_rows(const uint32_t *grid, uint32_t low, uint32_t top)
{
    struct gk_codes rows;

    GK_UNROLL
    for (int w = 0; w < 4; w++)
        rows.word[w] = grid[(low >> 8 * w & 255) | (top >> w & 1) << 8];
    return rows;
}

/* IQ3_XXS, 98 bytes.  weight = scale * sub-scale / 4 * row
 *   0  f16 scale    2  index bytes    66  the words of signs */
GK_CODEC struct gk_group gk_iq3_xxs_unpack(struct gk_block block, unsigned group)
{
    return gk_xxs_group(gk_iq3_rows(gk_iq3_xxs_grid, gk_u32(block, 2, group), 0),
                        gk_u32(block, 66, group / 2), group, gk_f16(block, 0) * 0.25f);
}

GK_CODEC uint32_t gk_iq3_xxs_pack(struct gk_fit fit, unsigned n)
{
    if (n < 2)
        return gk_pack_f16(fit.groups->scale, n);
    if (n < 66)
        return gk_magnitudes_index(fit, gk_iq3_xxs_grid, 256, 4, n - 2);
    return gk_pack_xxs_word(fit, n - 66);
}

/* IQ3_S, 110 bytes.  weight = scale * sub-scale * row
 *   0  f16 scale    2  index low bytes    66  index top bits    74  signs
 * 106  a sub-scale nibble for each 32 weights */
GK_CODEC struct gk_group gk_iq3_s_unpack(struct gk_block block, unsigned group)
{
    struct gk_codes rows =
        gk_iq3_rows(gk_iq3_s_grid, gk_u32(block, 2, group), gk_packed(block, 66, 4, group));

    return gk_scaled_group(gk_codes_negate(rows, gk_u16(block, 74, group)),
                           gk_odd_scale(gk_f16(block, 0), gk_packed(block, 106, 4, group / 2)));
}

GK_CODEC uint32_t gk_iq3_s_pack(struct gk_fit fit, unsigned n)
{
    if (n < 2)
        return gk_pack_f16(fit.groups->scale, n);
    if (n < 66)
        return gk_magnitudes_index(fit, gk_iq3_s_grid, 512, 4, n - 2);
    if (n < 74)
        return gk_pack_index_tops(fit, gk_iq3_s_grid, 1, 4, n - 66);
    if (n < 106)
        return gk_pack_signs(fit, n - 74);
    return gk_pack_planar(gk_fit_sub_scales(fit, 2, 0), 0, 4, 1, n - 106);
}

/* An IQ1 row is shifted by 1/8, down if MINUS. In eighths that is 8 * level -+ 1; this is 9 more. */
GK_CODEC uint64_t gk_iq1_row(uint32_t index, uint32_t minus)
{
    return gk_iq1_grid[index] << 3 | (minus ? 0 : 0x0202020202020202u);
}

GK_CODEC struct gk_group gk_iq1_group(uint64_t first, uint64_t second, float scale, uint32_t sub_scale)
{
    return gk_scaled_group(gk_codes_less(gk_codes_of_halves(first, second), 9),
                           gk_odd_scale(scale * 0.125f, sub_scale));
}

/* For the Nth eight codes: an 11-bit index, under a bit that is set if they are shifted down. */
GK_CODEC uint32_t gk_iq1_index(struct gk_fit fit, unsigned n)
{
    uint64_t row = 0;

    for (unsigned i = 0; i < 8; i++)
        row |= (uint64_t)((fit.codes[8 * n + i] + 9) >> 3) << 8 * i;
    return gk_row_index(gk_iq1_grid, 2048, 8, row) | ((fit.codes[8 * n] + 9) & 2 ? 0u : 2048u);
}

/* IQ1_S, 50 bytes.  weight = scale * sub-scale * (row +- 1/8)
 *   0  f16 scale    2  index low bytes
 *  34  u16 for each 32 weights; from the low end, four 3-bit index tops, a 3-bit sub-scale, the shift's sign
 */
GK_CODEC struct gk_group gk_iq1_s_unpack(struct gk_block block, unsigned group)
{
    uint32_t low = gk_u16(block, 2, group), word = gk_u16(block, 34, group / 2);
    uint32_t tops = word >> group % 2 * 6;

    return gk_iq1_group(gk_iq1_row((low & 255) | (tops & 7) << 8, word >> 15),
                        gk_iq1_row(low >> 8 | (tops >> 3 & 7) << 8, word >> 15), gk_f16(block, 0),
                        word >> 12 & 7);
}

GK_CODEC uint32_t gk_iq1_s_pack(struct gk_fit fit, unsigned n)
{
    if (n < 2)
        return gk_pack_f16(fit.groups->scale, n);
    if (n < 34)
        return gk_iq1_index(fit, n - 2);

    unsigned sub_block = (n - 34) / 2;
    uint32_t word = (uint32_t)fit.groups[2 * sub_block].sub_scale << 12;
    for (unsigned k = 0; k < 4; k++) {
        uint32_t index = gk_iq1_index(fit, 4 * sub_block + k);
        word |= (index >> 8 & 7) << 3 * k | index >> 11 << 15;
    }
    return word >> 8 * (n % 2);
}

/* IQ1_M, 56 bytes.  weight = scale * sub-scale * (row +- 1/8)
 *   0  index low bytes    32  a nibble a row: the index's top three bits under the shift's sign
 *  48  u16[4], each four 3-bit sub-scales under one nibble of the f16 scale */
GK_CODEC struct gk_group gk_iq1_m_unpack(struct gk_block block, unsigned group)
{
    uint32_t low = gk_u16(block, 0, group), tops = gk_u8(block, 32, group);
    uint64_t words = gk_u64(block, 48, 0);
    uint32_t scale = (uint32_t)((words >> 12 & 0xf) | (words >> 24 & 0xf0) | (words >> 36 & 0xf00) |
                                (words >> 48 & 0xf000));

    return gk_iq1_group(gk_iq1_row((low & 255) | (tops & 7) << 8, tops & 8),
                        gk_iq1_row(low >> 8 | (tops >> 4 & 7) << 8, tops & 128), gk_from_f16(scale),
                        (uint32_t)(words >> (group / 4 * 16 + group % 4 * 3)) & 7);
}

GK_CODEC uint32_t gk_iq1_m_pack(struct gk_fit fit, unsigned n)
{
    if (n < 32)
        return gk_iq1_index(fit, n);
    if (n < 48)
        return gk_iq1_index(fit, 2 * (n - 32)) >> 8 | gk_iq1_index(fit, 2 * (n - 32) + 1) >> 8 << 4;

    unsigned quarter = (n - 48) / 2;
    uint32_t word = (uint32_t)gk_to_f16(fit.groups->scale) >> 4 * quarter << 12;
    for (unsigned k = 0; k < 4; k++)
        word |= (uint32_t)fit.groups[4 * quarter + k].sub_scale << 3 * k;
    return word >> 8 * (n % 2);
}

#endif
