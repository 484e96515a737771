/* Arithmetic on sixteen byte-sized codes at once, four to a 32-bit word. */
#ifndef GK_CODEC_CODES_H
#define GK_CODEC_CODES_H

#include "codec/portable.h"

#if defined(__SSSE3__) && !defined(__CUDACC__)
#include <immintrin.h>
#endif

#define GK_EACH_BYTE 0x01010101u
#define GK_BYTE_SIGNS 0x80808080u

/* Code n is byte n % 4, from the low end, of word n / 4. */
struct gk_codes {
    uint32_t word[4];
};

GK_CODEC struct gk_codes gk_codes_of(uint32_t first, uint32_t second, uint32_t third, uint32_t fourth)
{
    struct gk_codes out = { { first, second, third, fourth } };
    return out;
}

GK_CODEC struct gk_codes gk_codes_of_halves(uint64_t low, uint64_t high)
{
    return gk_codes_of((uint32_t)low, (uint32_t)(low >> 32), (uint32_t)high, (uint32_t)(high >> 32));
}

#ifdef GK_NEON
GK_CODEC uint8x16_t gk_codes_bytes(struct gk_codes codes)
{
    uint8x16_t bytes;

    memcpy(&bytes, &codes, sizeof bytes);
    return bytes;
}

GK_CODEC struct gk_codes gk_bytes_codes(uint8x16_t bytes)
{
    struct gk_codes codes;

    memcpy(&codes, &bytes, sizeof codes);
    return codes;
}
#endif

GK_CODEC int gk_code_at(struct gk_codes codes, int n)
{
    return (int8_t)(codes.word[n / 4] >> 8 * (n % 4));
}

GK_CODEC uint32_t gk_byte_of(uint32_t word, unsigned n)
{
#ifdef __CUDACC__
    return __byte_perm(word, 0, 0x4440 | n);
#else
    return word >> 8 * n & 255;
#endif
}

/* The WIDTH bits at SHIFT of each byte. */
GK_CODEC struct gk_codes gk_codes_field(struct gk_codes codes, unsigned shift, unsigned width)
{
    GK_UNROLL
    for (int w = 0; w < 4; w++)
        codes.word[w] = codes.word[w] >> shift & ((1u << width) - 1) * GK_EACH_BYTE;
    return codes;
}

/* LOW with HIGH placed above its WIDTH bits. */
GK_CODEC struct gk_codes gk_codes_join(struct gk_codes low, unsigned width, struct gk_codes high)
{
    GK_UNROLL
    for (int w = 0; w < 4; w++)
        low.word[w] |= high.word[w] << width;
    return low;
}

/* Unsigned codes less BIAS, as signed ones. Biasing by 128 first keeps borrows inside their bytes. */
GK_CODEC struct gk_codes gk_codes_less(struct gk_codes codes, uint32_t bias)
{
    GK_UNROLL
    for (int w = 0; w < 4; w++)
        codes.word[w] = (codes.word[w] + (128 - bias) * GK_EACH_BYTE) ^ GK_BYTE_SIGNS;
    return codes;
}

/* Signed codes plus STEP. No sum may pass 127. */
GK_CODEC struct gk_codes gk_codes_plus(struct gk_codes codes, uint32_t step)
{
    GK_UNROLL
    for (int w = 0; w < 4; w++)
        codes.word[w] = ((codes.word[w] ^ GK_BYTE_SIGNS) + step * GK_EACH_BYTE) ^ GK_BYTE_SIGNS;
    return codes;
}

/* Bit n of BITS as code n. */
GK_CODEC struct gk_codes gk_codes_from_bits(uint32_t bits)
{
    struct gk_codes out;

    GK_UNROLL
    for (int w = 0; w < 4; w++)
        out.word[w] = (bits >> 4 * w & 15) * 0x00204081u & GK_EACH_BYTE;
    return out;
}

#ifdef __CUDACC__
/* __byte_perm with the whole of each nibble of SELECTORS: its top bit asks for eight copies of the byte's. */
GK_CODEC uint32_t gk_permute(uint32_t low, uint32_t high, uint32_t selectors)
{
    uint32_t picked;

    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(picked) : "r"(low), "r"(high), "r"(selectors));
    return picked;
}
#endif

/* Negates code n where bit n of SIGNS is set. The codes are positive. */
GK_CODEC struct gk_codes gk_codes_negate(struct gk_codes codes, uint32_t signs)
{
#ifdef __CUDACC__
    GK_UNROLL
    for (int w = 0; w < 4; w++) {
        uint32_t tops = (signs >> w / 2 * 8 & 15u << w % 2 * 4) * (0x10204080u >> w % 2 * 4);
        uint32_t minus = gk_permute(tops, 0, 0xba98);

        codes.word[w] = ((GK_BYTE_SIGNS - codes.word[w]) & minus | (GK_BYTE_SIGNS + codes.word[w]) & ~minus) ^
                        GK_BYTE_SIGNS;
    }
#else
    struct gk_codes minus = gk_codes_from_bits(signs);

    GK_UNROLL
    for (int w = 0; w < 4; w++)
        codes.word[w] = (codes.word[w] ^ minus.word[w] * 255) + minus.word[w];
#endif
    return codes;
}

GK_CODEC uint32_t gk_table_word(const int8_t *four)
{
    return (uint32_t)(uint8_t)four[0] | (uint32_t)(uint8_t)four[1] << 8 | (uint32_t)(uint8_t)four[2] << 16 |
           (uint32_t)(uint8_t)four[3] << 24;
}

GK_CODEC uint32_t gk_lookup_word(uint32_t indices, const int8_t *table, int entries)
{
#ifdef __CUDACC__
    /* A table this small fits in registers, where one permute picks four of eight bytes. */
    if (entries <= 8)
        return __byte_perm(gk_table_word(table), entries > 4 ? gk_table_word(table + 4) : 0,
                           __byte_perm(indices | indices >> 4, 0, 0x4420));
#endif
    int8_t values[4];

    (void)entries;
    GK_UNROLL
    for (int n = 0; n < 4; n++)
        values[n] = table[indices >> 8 * n & 255];
    return gk_table_word(values);
}

/* TABLE[code], for each code. */
GK_CODEC struct gk_codes gk_codes_lookup(struct gk_codes codes, const int8_t *table, int entries)
{
#if defined(__SSSE3__) && !defined(__CUDACC__)
    if (entries <= 16) {
        __m128i values = _mm_setzero_si128();
        __m128i indices;

        memcpy(&values, table, (size_t)entries);
        memcpy(&indices, &codes, sizeof codes);
        values = _mm_shuffle_epi8(values, indices);
        memcpy(&codes, &values, sizeof codes);
        return codes;
    }
#elif defined(GK_NEON)
    int8_t padded[64] = { 0 };
    uint8x16_t indices = gk_codes_bytes(codes);

    memcpy(padded, table, (size_t)entries);
    return gk_bytes_codes((uint8x16_t)(entries <= 16   ? vqtbl1q_s8(vld1q_s8(padded), indices)
                                       : entries <= 32 ? vqtbl2q_s8(vld1q_s8_x2(table), indices)
                                                       : vqtbl4q_s8(vld1q_s8_x4(table), indices)));
#endif
    GK_UNROLL
    for (int w = 0; w < 4; w++)
        codes.word[w] = gk_lookup_word(codes.word[w], table, entries);
    return codes;
}

#ifdef __CUDACC__
/* The magnitudes of four entries. */
GK_CODEC uint32_t gk_magnitudes_word(const int8_t *four)
{
    int8_t magnitudes[4];

    GK_UNROLL
    for (int n = 0; n < 4; n++)
        magnitudes[n] = (int8_t)(four[n] < 0 ? -four[n] : four[n]);
    return gk_table_word(magnitudes);
}

/* A permute takes one constant at most, and the assembler would load the other anew for each. It keeps one
 * that seems to depend on the lane. */
GK_CODEC uint32_t gk_in_register(uint32_t constant)
{
    uint32_t own_bit;

    asm("mov.u32 %0, %%lanemask_eq;" : "=r"(own_bit));
    return constant * __popc(own_bit);
}

/* TABLE has eight entries of one sign, and then eight of the other. No magnitude has its top bit set, so a
 * permute gives 0 for a nibble of the other half. It takes nibbles as they are stored, so both planes are
 * looked up together and parted at the end: a caller that wants both pays for little more than one. */
GK_CODEC uint32_t gk_lookup_nibbles(uint32_t packed, unsigned plane, const int8_t *table)
{
    uint32_t biased[2];

    GK_UNROLL
    for (int h = 0; h < 2; h++) {
        uint32_t nibbles = packed >> 16 * h;
        uint32_t early =
            gk_permute(gk_in_register(gk_magnitudes_word(table)), gk_magnitudes_word(table + 4), nibbles);
        uint32_t late = gk_permute(gk_in_register(gk_magnitudes_word(table + 8)),
                                   gk_magnitudes_word(table + 12), nibbles ^ 0x8888);

        biased[h] = GK_BYTE_SIGNS + (table[1] < 0 ? late - early : early - late);
    }
    return gk_permute(biased[0], biased[1], 0x6420 + 0x1111 * plane) ^ GK_BYTE_SIGNS;
}
#endif

/* TABLE[nibble], for the low (0) or high (1) nibbles of PACKED: FIRST says which for its first eight bytes,
 * and SECOND for the rest. */
GK_CODEC struct gk_codes gk_nibbles_lookup(struct gk_codes packed, unsigned first, unsigned second,
                                           const int8_t *table)
{
    GK_UNROLL
    for (int w = 0; w < 4; w++)
#ifdef __CUDACC__
        packed.word[w] = gk_lookup_nibbles(packed.word[w], w < 2 ? first : second, table);
    return packed;
#else
        packed.word[w] = packed.word[w] >> 4 * (w < 2 ? first : second) & 15 * GK_EACH_BYTE;
    return gk_codes_lookup(packed, table, 16);
#endif
}

#endif
