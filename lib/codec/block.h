/* What a codec is given, what it returns, and how it reads a block's fields.
 *
 * A type's unpack function takes a block and the number of a group in it, and returns that group:
 * 16 consecutive weights as signed 8-bit codes times a scale, less an offset. */
#ifndef GK_CODEC_BLOCK_H
#define GK_CODEC_BLOCK_H

#include "codec/codes.h"
#include "codec/floats.h"
#include "codec/tile.h"

#define GK_GROUP_WEIGHTS 16

struct gk_block {
    const uint8_t *header; /* of the block's row */
    const uint8_t *bytes;  /* its own, or its tile's */
    unsigned alignment;    /* of both, on the GPU; a constant once inlined, so it picks the loads for free */

    struct gk_tile tile; /* without fields in the GGUF layout */
    unsigned row, index; /* in the tile */
};

struct gk_group {
    struct gk_codes codes;
    float scale;
    float offset;
    uint32_t minus_zeros; /* bit n: code n is negative, or -0. Only decoding tells the zeros apart. */
};

GK_CODEC struct gk_group gk_shifted_group(struct gk_codes codes, float scale, float offset)
{
    struct gk_group out = { codes, scale, offset, 0 };
    return out;
}

GK_CODEC struct gk_group gk_scaled_group(struct gk_codes codes, float scale)
{
    return gk_shifted_group(codes, scale, 0.0f);
}

GK_CODEC float gk_group_weight(struct gk_group group, int n)
{
    uint32_t code = gk_float_bits((float)gk_code_at(group.codes, n)) | group.minus_zeros >> n << 31;

    return group.scale * gk_bits_float(code) - group.offset;
}

/* The largest power of two, up to 16, that divides everything ORed into SIZES. */
GK_CODEC unsigned gk_alignment(unsigned sizes)
{
    return (sizes | 16) & (0u - (sizes | 16));
}

/* The GPU faults on a misaligned load, so there the widest legal one is chosen. Below 4 it reads the
 * aligned words around the field: device buffers are therefore whole words long.
 * The words are item N of an array at START, so all its items share one computation of their skew. */
GK_CODEC void gk_load_words(uint32_t *out, int count, const uint8_t *start, size_t n, unsigned alignment)
{
    const uint8_t *from = start + 4 * (size_t)count * n;

#ifdef __CUDACC__
    if (alignment == 16 && count == 4) {
        uint4 all = *(const uint4 *)from;
        out[0] = all.x, out[1] = all.y, out[2] = all.z, out[3] = all.w;
    } else if (alignment >= 8 && count >= 2) {
        GK_UNROLL
        for (int w = 0; w < count; w += 2) {
            uint2 pair = ((const uint2 *)from)[w / 2];
            out[w] = pair.x, out[w + 1] = pair.y;
        }
    } else if (alignment >= 4) {
        GK_UNROLL
        for (int w = 0; w < count; w++)
            out[w] = ((const uint32_t *)from)[w];
    } else {
        unsigned skew = (unsigned)(uintptr_t)start & 3;
        const uint32_t *words = (const uint32_t *)(start - skew) + (size_t)count * n;
        /* Not a funnel shift, which is volatile: two groups could not share its result. */
        GK_UNROLL
        for (int w = 0; w < count; w++)
            out[w] = __byte_perm(words[w], w + 1 < count || skew ? words[w + 1] : 0, 0x3210 + 0x1111 * skew);
    }
#else
    (void)alignment;
    memcpy(out, from, 4 * (size_t)count);
#endif
}

GK_CODEC uint32_t gk_load_u16(const uint8_t *from, unsigned alignment)
{
#ifdef __CUDACC__
    if (alignment >= 2)
        return *(const uint16_t *)from;
#endif
    (void)alignment;
    return from[0] | (uint32_t)from[1] << 8;
}

/* In what follows, AT is a byte offset in the block, and N counts items of the size read from there. */

/* Item N of the array at START is the one that was asked for. */
struct gk_block_item {
    const uint8_t *start;
    unsigned n, alignment;
};

/* This is all that a codec sees of the layout. */
GK_CODEC struct gk_block_item gk_item_of(struct gk_block block, unsigned at, unsigned size, unsigned n)
{
    struct gk_block_item item = { block.bytes + at, n, gk_alignment(block.alignment | at | size) };

    if (block.tile.fields) {
        struct gk_field field = gk_field_at(block.tile.fields, at);
        struct gk_tile_column column =
            gk_column_of(block.tile, field, block.index * field.size + (at - field.start) + size * n);

        item.start = block.bytes + (column.start + block.row * column.stride);
        item.n = 0;
        item.alignment = gk_alignment(block.alignment | field.size | (at - field.start) | size);
    }
    return item;
}

GK_CODEC uint32_t gk_u8(struct gk_block block, unsigned at, unsigned n)
{
    struct gk_block_item item = gk_item_of(block, at, 1, n);

    return item.start[item.n];
}

GK_CODEC uint32_t gk_u16(struct gk_block block, unsigned at, unsigned n)
{
    struct gk_block_item item = gk_item_of(block, at, 2, n);

    return gk_load_u16(item.start + 2 * item.n, item.alignment);
}

GK_CODEC void gk_words(uint32_t *out, int count, struct gk_block block, unsigned at, unsigned n)
{
    struct gk_block_item item = gk_item_of(block, at, 4 * (unsigned)count, n);

    gk_load_words(out, count, item.start, item.n, item.alignment);
}

GK_CODEC uint32_t gk_u32(struct gk_block block, unsigned at, unsigned n)
{
    uint32_t word;
    gk_words(&word, 1, block, at, n);
    return word;
}

GK_CODEC uint64_t gk_u64(struct gk_block block, unsigned at, unsigned n)
{
    uint32_t words[2];
    gk_words(words, 2, block, at, n);
    return words[0] | (uint64_t)words[1] << 32;
}

GK_CODEC struct gk_codes gk_u128(struct gk_block block, unsigned at, unsigned n)
{
    struct gk_codes out;
    gk_words(out.word, 4, block, at, n);
    return out;
}

GK_CODEC float gk_f16(struct gk_block block, unsigned at)
{
    return gk_from_f16(gk_u16(block, at, 0));
}

GK_CODEC float gk_row_f16(struct gk_block block)
{
    return gk_from_f16(gk_load_u16(block.header, block.alignment));
}

GK_CODEC float gk_row_f32(struct gk_block block)
{
    uint32_t bits;
    gk_load_words(&bits, 1, block.header, 0, block.alignment);
    return gk_bits_float(bits);
}

/* Packed fields: field N of WIDTH (1, 2 or 4) bits, lowest bits first. */
GK_CODEC uint32_t gk_packed(struct gk_block block, unsigned at, unsigned width, unsigned n)
{
    return gk_u8(block, at, n * width / 8) >> (n * width % 8) & ((1u << width) - 1);
}

/* Planar fields: RUN bytes hold RUN fields in their lowest WIDTH bits, the next RUN fields in the bits
 * above, and so on until the bytes are full; then the next run starts. */
GK_CODEC uint32_t gk_planar(struct gk_block block, unsigned at, unsigned width, unsigned run, unsigned n)
{
    unsigned plane = n / run, planes = 8 / width;
    return gk_u8(block, at, plane / planes * run + n % run) >> (plane % planes * width) & ((1u << width) - 1);
}

/* The 16 planar fields of GROUP. RUN is a multiple of 16. */
GK_CODEC struct gk_codes gk_planar_codes(struct gk_block block, unsigned at, unsigned width, unsigned run,
                                         unsigned group)
{
    unsigned groups = run / GK_GROUP_WEIGHTS, plane = group / groups, planes = 8 / width;
    return gk_codes_field(gk_u128(block, at, plane / planes * groups + group % groups),
                          plane % planes * width, width);
}

/* A sub-scale stored with a bias. */
GK_CODEC float gk_unbias(uint32_t stored, int bias)
{
    return (float)((int)stored - bias);
}

#endif
