/* Rounding to ik_llama.cpp's tables of values, by looking up each half step of their span.
 *
 * An entry is a value as a float, with its index in the lowest bits. */
#ifndef GK_CODEC_ENCODE_TABLES_H
#define GK_CODEC_ENCODE_TABLES_H

#include "codec/encode/block.h"
#include "codec/tables/values.h"

#define GK_HALF_STEPS 512
#define GK_ENTRY_INDEX 63

GK_CODEC bool gk_has_table(struct gk_shape shape)
{
    return shape.levels == GK_LEVELS_TABLE || shape.levels == GK_LEVELS_PARITY ||
           shape.levels == GK_LEVELS_PAIRS;
}

/* With parity, the nearest of the even indices come first, then those of the odd. Pairs have their first
 * values, then their second. */
GK_CODEC int gk_table_entries(enum gk_levels levels)
{
    return levels == GK_LEVELS_TABLE ? GK_HALF_STEPS : levels == GK_LEVELS_PARITY ? 2 * GK_HALF_STEPS : 64;
}

GK_CODEC float gk_entry_of(int value, int index)
{
    return gk_bits_float(gk_float_bits((float)value) | (uint32_t)index);
}

GK_CODEC int gk_pair_value(int pair, int which)
{
    return (int8_t)(gk_iq2_kl_pairs[pair] >> 8 * which);
}

GK_CODEC float gk_table_entry(enum gk_levels levels, int bits, int n)
{
    const int8_t *values = bits == 2   ? gk_iq2_k_values
                           : bits == 3 ? gk_iq3_k_values
                           : bits == 4 ? gk_iq4_values
                           : bits == 5 ? gk_iq5_k_values
                                       : gk_iq6_k_values;
    int twice = n % GK_HALF_STEPS - GK_HALF_STEPS / 2, best = -1;

    if (levels == GK_LEVELS_PAIRS)
        return gk_entry_of(gk_pair_value(n % 32, n / 32), n % 32);
    for (int i = 0; i < 1 << bits; i++)
        if ((levels != GK_LEVELS_PARITY || (0x6996 >> i & 1) == n / GK_HALF_STEPS) &&
            (best < 0 || values[best] + values[i] <= twice))
            best = i;
    /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): some index has each parity */
    return gk_entry_of(values[best], best);
}

/* Entries FIRST, FIRST + STRIDE and so on, if the encoding has a table. */
GK_CODEC void gk_fill_entries(struct gk_shape shape, const struct gk_encoding *encoding, int first,
                              int stride, float *entries)
{
    for (int n = first; gk_has_table(shape) && n < gk_table_entries(shape.levels); n += stride)
        entries[n] = gk_table_entry(shape.levels, encoding->value_bits, n);
}

GK_CODEC gk_lane gk_entry_value(gk_lane entry)
{
    return gk_lane_of_bits(gk_lane_bits(entry) & ~GK_ENTRY_INDEX);
}

GK_CODEC gk_lane gk_entry_index(gk_lane entry)
{
    return gk_lane_of_bits((gk_lane_bits(entry) & GK_ENTRY_INDEX) | 0x4b000000) - 0x1p23f;
}

/* The half step that holds X * INVERSE - SHIFT. */
GK_CODEC gk_lane_int gk_half_step(gk_lane x, gk_lane inverse, gk_lane shift)
{
    const float last = GK_HALF_STEPS - 1;
    gk_lane position = gk_fma_unit(x, inverse * (2 / last), 0.5f - shift * (2 / last));

    return gk_lane_bits(gk_fma(position, gk_all(last), gk_all(GK_ROUNDER))) & (GK_HALF_STEPS - 1);
}

/* Of 32 weights, each four that share a word must have an even count of set bits in their indices. If they do
 * not, the one that loses least takes the other parity. */
GK_CODEC void gk_even_entries(const float *table, const gk_lane *x, const gk_lane *w, gk_lane scale,
                              gk_lane inverse, gk_lane shift, gk_lane *entries)
{
    GK_UNROLL_WEIGHTS
    for (int word = 0; word < 8; word++) {
        gk_lane even[4], odd[4], sides[4], parity = gk_all(1), least = gk_all(0x1p127f), cheapest = gk_all(0);

        GK_UNROLL
        for (int m = 0; m < 4; m++) {
            int i = 2 * word + m / 2 + m % 2 * 16;
            gk_lane_int step = gk_half_step(x[i], inverse, shift);

            even[m] = gk_lookup(table, step);
            odd[m] = gk_lookup(table + GK_HALF_STEPS, step);

            gk_lane even_miss = gk_fma(gk_entry_value(even[m]) + shift, -scale, x[i]),
                    odd_miss = gk_fma(gk_entry_value(odd[m]) + shift, -scale, x[i]);
            gk_lane loss = w[i] * ((odd_miss - even_miss) * (odd_miss + even_miss));

            sides[m] = gk_signed_as(gk_all(1), loss);
            parity *= sides[m];
            cheapest = gk_select(gk_less(gk_abs(loss), least), gk_all((float)m), cheapest);
            least = gk_min(least, gk_abs(loss));
        }
        GK_UNROLL
        for (int m = 0; m < 4; m++) {
            gk_lane flip = gk_select(gk_less(gk_abs(cheapest - (float)m), gk_all(0.5f)), parity, gk_all(1));

            entries[2 * word + m / 2 + m % 2 * 16] =
                gk_select(gk_less(sides[m] * flip, gk_all(0)), odd[m], even[m]);
        }
    }
}

/* The nearest pair for each two of COUNT weights. Unrolled over the constant pairs, each value's cost is
 * worked out once. */
GK_CODEC void gk_pair_entries(const float *table, int count, const gk_lane *x, const gk_lane *w,
                              gk_lane scale, gk_lane *entries)
{
    GK_UNROLL_WEIGHTS
    for (int i = 0; i < count; i += 2) {
        gk_lane_int best = gk_lane_bits(gk_all(0x1p127f));

        GK_UNROLL_ROWS
        for (int pair = 0; pair < 32; pair++) {
            gk_lane first = gk_fma(scale, gk_all(-(float)gk_pair_value(pair, 0)), x[i]),
                    second = gk_fma(scale, gk_all(-(float)gk_pair_value(pair, 1)), x[i + 1]);

            best = gk_min_int(best,
                              (gk_lane_bits(w[i] * first * first + w[i + 1] * second * second) & ~31) | pair);
        }
        entries[i] = gk_lookup(table, best & 31);
        entries[i + 1] = gk_lookup(table + 32, best & 31);
    }
}

#endif
