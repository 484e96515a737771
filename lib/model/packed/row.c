#include "model/packed/row.h"

#include <pthread.h>

#include "base/util.h"
#include "codec/floats.h"
#include "model/floats.h"
#include "model/fp8_view.h"

typedef uint8_t u8x16 __attribute__((vector_size(16)));

static inline u8x16 load(const uint8_t *bytes)
{
    u8x16 vector;

    memcpy(&vector, bytes, sizeof vector);
    return vector;
}

static inline void store(uint8_t *out, u8x16 vector)
{
    memcpy(out, &vector, sizeof vector);
}

/* Where an AWQ word has the row. */
static unsigned awq_shift(uint64_t row)
{
    return (unsigned)(row % 2 * 16 + row % 8 / 2 * 4);
}

GK_FOR_EACH_ISA static void unpack_awq(const uint32_t *restrict words, size_t count, unsigned shift,
                                       uint8_t *restrict out)
{
    for (size_t at = 0; at < count; at++)
        out[at] = words[at] >> shift & 15;
}

GK_FOR_EACH_ISA static void unpack_nibbles(const uint8_t *restrict bytes, size_t count, uint8_t *restrict out)
{
    for (size_t at = 0; at < count; at++) {
        uint16_t pair = (uint16_t)((bytes[at] | bytes[at] << 4) & 0x0f0f);

        memcpy(out + 2 * at, &pair, sizeof pair);
    }
}

static void unpack_bits(const uint8_t *bytes, uint32_t count, unsigned bits, uint8_t *out)
{
    /* Eight codes fill whole bytes. */
    for (uint32_t at = 0; at < count; at += 8) {
        uint64_t eight = 0;

        for (unsigned byte = 0; byte * 8 < GK_MIN(8, count - at) * bits; byte++)
            eight |= (uint64_t)bytes[at / 8 * bits + byte] << 8 * byte;
        for (unsigned n = 0; n < 8; n++)
            out[at + n] = (uint8_t)(eight >> n * bits & ((1u << bits) - 1));
    }
}

const uint8_t *gk_unpack_codes(const struct gk_packing *packing, uint64_t row, const uint8_t *stored,
                               uint8_t *out)
{
    uint32_t count = packing->cols;

    if (packing->order == GK_AWQ_ORDER)
        unpack_awq((const uint32_t *)stored, count, awq_shift(row), out);
    else if (packing->bits == 4)
        unpack_nibbles(stored, (count + 1) / 2, out);
    else if (packing->bits < 8)
        unpack_bits(stored, count, packing->bits, out);
    else if (!packing->is_signed)
        return stored;
    for (uint32_t at = 0; packing->is_signed && at < count; at++)
        out[at] = stored[at] ^ 128;
    return out;
}

static bool has_plain_zeros(const struct gk_packing *packing)
{
    return packing->parts[GK_PACKED_ZEROS]->type->block_bytes == 1;
}

uint64_t gk_zeros_row(const struct gk_packing *packing, uint64_t row)
{
    return has_plain_zeros(packing) ? row : row * packing->bits / 32;
}

void gk_unpack_zeros(const struct gk_packing *packing, uint64_t row, const void *stored, uint8_t *out)
{
    uint32_t count = gk_groups_in_row(packing), mask = (1u << packing->bits) - 1;
    unsigned shift = packing->order == GK_AWQ_ORDER ? awq_shift(row) : row * packing->bits % 32;
    const uint32_t *words = stored;

    if (has_plain_zeros(packing)) {
        for (uint32_t group = 0; group < count; group++)
            out[group] = (uint8_t)(((const uint8_t *)stored)[group] + mask / 2 + 1);
        return;
    }

    /* GPTQModel lowers a whole word at once, so a 0 borrows from its neighbour. */
    uint64_t ones = !packing->has_lowered_zeros ? 0 : 32 % packing->bits ? 1u << shift : UINT32_MAX / mask;
    for (uint32_t group = 0; group < count; group++) {
        uint64_t pair =
            words[group] | (shift + packing->bits > 32 ? (uint64_t)words[count + group] << 32 : 0);

        out[group] = (uint8_t)((pair + ones) >> shift & mask);
    }
}

static float levels[GK_E2M1_LEVELS + 1][256];

static void fill_levels(void)
{
    static const float e2m1[] = { 0, 0.5f, 1, 1.5f, 2, 3, 4, 6 };

    for (uint32_t code = 0; code < 256; code++) {
        levels[GK_E4M3_LEVELS][code] = gk_from_fp8(GK_STORED_E4M3, code);
        levels[GK_E5M2_LEVELS][code] = gk_from_fp8(GK_STORED_E5M2, code);
        levels[GK_E2M1_LEVELS][code] = code & 8 ? -e2m1[code & 7] : e2m1[code & 7];
    }
}

static const float *levels_of(enum gk_level_kind kind)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, fill_levels);
    return levels[kind];
}

static float from_e8m0(uint32_t byte)
{
    return byte == 255 ? NAN : gk_bits_float(byte ? byte << 23 : 1 << 22);
}

void gk_unpack_scales(const struct gk_tensor *tensor, const void *stored, size_t count, float *out)
{
    const uint16_t *halves = stored;
    const uint8_t *bytes = stored;

    if (tensor->storage) {
        const float *e4m3 = levels_of(GK_E4M3_LEVELS);

        for (size_t i = 0; i < count; i++)
            out[i] = e4m3[bytes[i]];
    } else if (tensor->type->id == GK_TYPE_F32) {
        memcpy(out, stored, count * sizeof *out);
    } else if (tensor->type->id == GK_TYPE_BF16) {
        for (size_t i = 0; i < count; i++)
            out[i] = gk_from_bf16(halves[i]);
    } else {
        for (size_t i = 0; i < count; i++)
            out[i] = tensor->type->id == GK_TYPE_F16 ? gk_from_f16(halves[i]) : from_e8m0(bytes[i]);
    }
}

static void scale_integers(const uint8_t *restrict codes, size_t count, int zero, float scale,
                           float *restrict out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = (float)(codes[i] - zero) * scale;
}

static void scale_levels(const uint8_t *restrict codes, size_t count, const float *restrict table,
                         float scale, float *restrict out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = table[codes[i]] * scale;
}

static void scale_shuffled(struct gk_packed_row row, size_t col, size_t end, float *restrict out)
{
    for (; col < end; col++)
        *out++ = (float)(row.codes[col] - row.zeros[row.groups[col]]) * row.scales[row.groups[col]];
}

void gk_row_to_floats(const struct gk_packing *packing, const struct gk_packed_row *row, uint32_t first,
                      uint32_t count, float *out)
{
    const float *table = levels_of(packing->levels);
    uint32_t end = first + count;

    if (row->groups) {
        scale_shuffled(*row, first, end, out);
        return;
    }
    for (uint32_t col = first, group = first / packing->group_cols, run; col < end; col += run, group++) {
        run = GK_MIN((group + 1) * packing->group_cols, end) - col;
        if (packing->levels == GK_INTEGER_LEVELS)
            scale_integers(row->codes + col, run, row->zeros[group], row->scales[group], out + col - first);
        else
            scale_levels(row->codes + col, run, table, row->scales[group], out + col - first);
    }
}

static inline u8x16 nibbles_of(u8x16 low, u8x16 high)
{
    return low | high << 4;
}

/* Q4_0 and Q8_0: an F16 scale, and then codes that are moved so that the zero point is 8 or 0. */
static bool to_integer_blocks(const struct gk_packing *packing, const struct gk_packed_row *row, bool is_q4,
                              uint32_t col, uint32_t end, uint8_t *out)
{
    for (uint32_t group = col / packing->group_cols; col < end; group++) {
        uint32_t group_end = GK_MIN((group + 1) * packing->group_cols, end);
        uint8_t shift = (uint8_t)((is_q4 ? 8 : 0) - row->zeros[group]);
        const uint8_t *codes = row->codes;

        if (!(fabsf(row->scales[group]) < GK_F16_OVERFLOW))
            return false;

        uint16_t scale = gk_to_f16(row->scales[group]);
        for (; col < group_end; col += 32, out += is_q4 ? 18 : 34) {
            u8x16 low = load(codes + col) + shift, high = load(codes + col + 16) + shift;

            memcpy(out, &scale, sizeof scale);
            store(out + 2, is_q4 ? nibbles_of(low, high) : low);
            if (!is_q4)
                store(out + 18, high);
        }
    }
    return true;
}

/* A scale's exponent is its byte, also for the least and for NaN. */
static void to_mxfp4(const uint8_t *codes, const float *scales, uint32_t blocks, uint8_t *out)
{
    for (uint32_t block = 0; block < blocks; block++, codes += 32, out += 17) {
        *out = (uint8_t)(gk_float_bits(scales[block]) >> 23);
        store(out + 1, nibbles_of(load(codes), load(codes + 16)));
    }
}

/* GGUF's scales have no sign, so that of a scale goes to its codes. Nor do they have a NaN. */
static bool to_nvfp4(const uint8_t *codes, const float *scales, uint32_t blocks, uint8_t *out)
{
    bool is_finite = true;

    for (uint32_t block = 0; block < blocks; block++, out += 36) {
        for (unsigned group = 0; group < 4; group++, codes += 16, scales++) {
            uint64_t halves[2], signs = signbit(*scales) ? UINT64_C(0x8888888888888888) : 0;
            float size = fabsf(*scales);

            is_finite &= !isnan(size);
            out[group] =
                (uint8_t)(size < 0x1p-6f ? (uint32_t)(size * 512) : (gk_float_bits(size) >> 20) - 960);
            memcpy(halves, codes, sizeof halves);
            memcpy(out + 4 + 8 * group, &(uint64_t){ (halves[0] | halves[1] << 4) ^ signs }, 8);
        }
    }
    return is_finite;
}

bool gk_row_to_blocks(const struct gk_packing *packing, const struct gk_packed_row *row,
                      const struct gk_type *type, uint32_t first, uint32_t count, uint8_t *out)
{
    if (type->id == GK_TYPE_NVFP4)
        return to_nvfp4(row->codes + first, row->scales + first / 16, count / 64, out);
    if (type->id != GK_TYPE_MXFP4)
        return to_integer_blocks(packing, row, type->id == GK_TYPE_Q4_0, first, first + count, out);
    to_mxfp4(row->codes + first, row->scales + first / 32, count / 32, out);
    return true;
}
