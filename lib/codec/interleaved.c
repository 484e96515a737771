#include "codec/interleaved.h"

#include "base/util.h"
#include "codec/portable.h"

/* clang-format off */
#define COPIED(name, id, rows, weights, bytes, header) \
    { { #name, GK_KIND_OPAQUE, id, weights, bytes, header }, rows, GK_TYPE_NONE, 0 }
#define READ(name, id, rows, weights, bytes, header, plain, file_type) \
    { { #name, GK_KIND_OPAQUE, id, weights, bytes, header }, rows, GK_TYPE_##plain, file_type }

static const struct gk_stored_form forms[] = {
    READ(Q4_0_4_4,     31,  4,  32,  18, 0, Q4_0,    33),
    READ(Q4_0_4_8,     32,  4,  32,  18, 0, Q4_0,    34),
    READ(Q4_0_8_8,     33,  8,  32,  18, 0, Q4_0,    35),
    READ(I2_S,         36,  1, 128,  32, 0, IQ2_BN,  40),
    READ(IQ2_K_R4,    337,  4, 256,  76, 0, IQ2_K,  338),
    READ(IQ3_K_R4,    338,  4, 256, 110, 0, IQ3_K,  339),
    READ(IQ4_K_R4,    339,  4, 256, 144, 0, IQ4_K,  340),
    READ(IQ5_K_R4,    340,  4, 256, 176, 0, IQ5_K,  341),
    READ(IQ4_KS_R4,   344,  4, 256, 136, 4, IQ4_KS, 345),
    READ(IQ5_KS_R4,   352,  4, 256, 168, 4, IQ5_KS, 350),
    COPIED(Q4_0_R8,    202,  8,  32,  18, 0),
    COPIED(Q5_0_R4,    206,  4,  32,  22, 0),
    COPIED(Q8_0_R8,    208,  8,  32,  34, 0),
    COPIED(Q2_K_R4,    210,  4, 256,  84, 0),
    COPIED(Q3_K_R4,    211,  4, 256, 110, 0),
    COPIED(Q4_K_R4,    212,  4, 256, 144, 0),
    COPIED(Q5_K_R4,    213,  4, 256, 176, 0),
    COPIED(Q6_K_R4,    214,  4, 256, 210, 0),
    COPIED(IQ2_XXS_R4, 216,  4, 256,  66, 0),
    COPIED(IQ2_XS_R4,  217,  4, 256,  74, 0),
    COPIED(IQ3_XXS_R4, 218,  4, 256,  98, 0),
    COPIED(IQ1_S_R4,   219,  4,  32,   6, 2),
    COPIED(IQ4_NL_R4,  220,  4,  32,  18, 0),
    COPIED(IQ3_S_R4,   221,  4, 256, 110, 0),
    COPIED(IQ2_S_R4,   222,  4, 256,  82, 0),
    COPIED(IQ4_XS_R8,  223,  8, 256, 136, 0),
    COPIED(IQ1_M_R4,   229,  4,  32,   7, 2),
    COPIED(BF16_R16,   230, 16,   1,   2, 0),
    COPIED(Q6_0_R4,    233,  4,  32,  26, 0),
    COPIED(IQ2_BN_R4,  335,  4,  64,  16, 4),
    COPIED(MXFP4_R8,   353,  8,  32,  17, 0),
    COPIED(Q8_K_R16,   397, 16, 256, 258, 0),
    COPIED(Q8_KV_R8,   398,  8,  32,  32, 4),
    COPIED(Q8_K_R8,    399,  8, 256, 258, 0),
};
/* clang-format on */

const struct gk_stored_form *gk_stored_form_of(uint32_t id)
{
    for (size_t i = 0; i < GK_COUNT(forms); i++)
        if (forms[i].type.id == id)
            return &forms[i];
    return NULL;
}

/* The rows' scales, then their nibbles in turns of RUN bytes, each with its top bit flipped. */
static void unmix_q4_0(const uint8_t *in, unsigned rows, unsigned run, unsigned row, uint8_t *out)
{
    memcpy(out, in + 2 * row, 2);
    for (unsigned at = 0; at < 16; at += 4) {
        uint32_t word;

        memcpy(&word, in + 2 * rows + (at / run * rows + row) * run + at % run, sizeof word);
        word ^= 0x88888888;
        memcpy(out + 2 + at, &word, sizeof word);
    }
}

/* In the _R4 types the rows take turns of four bytes, and each byte has a field of several weights. So four
 * neighbouring weights, a quad, move together. This is the turn and the field of each of 8 quads. */
struct place {
    unsigned turn, field;
};

GK_CODEC struct place r4_place(unsigned width, bool of_nibbles, unsigned quad)
{
    if (width == 2)
        return (struct place){ quad / 4, quad % 4 };
    if (width == 4)
        return (struct place){ quad / 4 + quad % 2 * 2, quad / 2 % 2 };
    return (struct place){ 0, of_nibbles ? quad / 2 + quad % 2 * 4 : quad };
}

/* Moves WIDTH bits of each of a row's 256 codes to planes in runs of RUN. Single bits that go with nibbles
 * follow their order. */
GK_CODEC void unmix_plane(const uint8_t *in, unsigned row, unsigned width, bool of_nibbles, unsigned run,
                          uint8_t *out)
{
    const uint32_t mask = ((1u << width) - 1) * 0x01010101u;
    uint32_t words[32] = { 0 };

    _Pragma("GCC unroll 64") for (unsigned quad = 0; quad < 64; quad++)
    {
        struct place place = r4_place(width, of_nibbles, quad % 8);
        unsigned plane = 4 * quad / run, planes = 8 / width;
        uint32_t word;

        memcpy(&word, in + (quad / 8 * width + place.turn) * 16 + 4 * row, sizeof word);
        words[(plane / planes * run + 4 * quad % run) / 4] |= (word >> place.field * width & mask)
                                                              << plane % planes * width;
    }
    memcpy(out, words, 32 * width);
}

/* WIDTH bits of each of a row's 16 sub-scales. The band has them in planes of one run, the rows in turn. */
GK_CODEC void unmix_sub_scales(const uint8_t *in, unsigned row, unsigned width, uint8_t *out)
{
    uint64_t packed = 0;

    GK_UNROLL
    for (unsigned group = 0; group < 16; group++) {
        unsigned n = 4 * group + row, run = 8 * width;

        packed |= (uint64_t)(in[n % run] >> n / run * width & ((1u << width) - 1)) << group * width;
    }
    memcpy(out, &packed, 2 * width);
}

/* The _K types open with four scales, the shift bits of each row's even groups, and those of its odd ones. */
static void unmix_k_head(const uint8_t *in, unsigned row, uint8_t *out)
{
    uint16_t shifts = 0;

    for (unsigned group = 0; group < 16; group++)
        shifts |= (uint16_t)((in[8 + group % 2 * 4 + row] >> group / 2 & 1) << group);
    memcpy(out, in + 2 * row, 2);
    memcpy(out + 2, &shifts, sizeof shifts);
}

/* A field that is at N in the plain block is at 4 * N in the band's. */
void gk_unmix_block(const struct gk_stored_form *form, const uint8_t *in, unsigned row, uint8_t *out)
{
#define SUB_SCALES(at, width) unmix_sub_scales(in + 4 * (at), row, width, out + (at))
#define CODES(at, width, of_nibbles, run) unmix_plane(in + 4 * (at), row, width, of_nibbles, run, out + (at))
    if (form->plain == GK_TYPE_Q4_0) {
        unmix_q4_0(in, form->rows, form->type.id == 31 ? 4 : 8, row, out);
        return;
    }
    if (!form->type.header_bytes)
        unmix_k_head(in, row, out);
    for (unsigned n = 0; form->type.header_bytes && n < 8; n++)
        out[n] = in[4 * n + row];
    if (form->plain == GK_TYPE_IQ2_K)
        SUB_SCALES(4, 4), CODES(12, 2, false, 32);
    else if (form->plain == GK_TYPE_IQ3_K)
        SUB_SCALES(4, 1), SUB_SCALES(6, 4), CODES(14, 2, false, 32), CODES(78, 1, false, 32);
    else if (form->plain == GK_TYPE_IQ4_K)
        SUB_SCALES(4, 2), SUB_SCALES(8, 4), CODES(16, 4, true, 16);
    else if (form->plain == GK_TYPE_IQ5_K)
        SUB_SCALES(4, 2), SUB_SCALES(8, 4), CODES(16, 4, true, 32), CODES(144, 1, true, 32);
    else if (form->plain == GK_TYPE_IQ4_KS)
        CODES(8, 4, true, 16);
    else
        CODES(8, 4, true, 32), CODES(136, 1, true, 32);
}

/* I2_S has planes in a run of 32, the first in the top bits. */
void gk_unmix_i2_s(const uint8_t *in, unsigned half, uint8_t *out)
{
    for (unsigned at = 0; at < 16; at++) {
        unsigned first = in[at] >> (4 - 4 * half), second = in[16 + at] >> (4 - 4 * half);

        out[at] = (uint8_t)((first >> 2 & 3) | (second & 12) | (first & 3) << 4 | (second & 3) << 6);
    }
}
