#include "model/byteorder.h"

#include "base/util.h"
#include "codec/types.h"

struct fields {
    uint16_t at, width, count;
};

/* A block's numbers that are wider than a byte. Left out: IQ2_XXS, IQ3_XXS and IQ1_M, which ggml stores at
 * one width and reads at another, and ik_llama.cpp's types, of which no big-endian writer exists. */
static const struct block_fields {
    enum gk_type_id type;
    struct fields fields[2];
} blocks[] = {
    { GK_TYPE_Q4_0, { { 0, 2, 1 } } },
    { GK_TYPE_Q4_1, { { 0, 2, 2 } } },
    { GK_TYPE_Q5_0, { { 0, 2, 1 } } },
    { GK_TYPE_Q5_1, { { 0, 2, 2 } } },
    { GK_TYPE_Q8_0, { { 0, 2, 1 } } },
    { GK_TYPE_Q8_1, { { 0, 2, 2 } } },
    { GK_TYPE_Q2_K, { { 80, 2, 2 } } },
    { GK_TYPE_Q3_K, { { 108, 2, 1 } } },
    { GK_TYPE_Q4_K, { { 0, 2, 2 } } },
    { GK_TYPE_Q5_K, { { 0, 2, 2 } } },
    { GK_TYPE_Q6_K, { { 208, 2, 1 } } },
    { GK_TYPE_Q8_K, { { 0, 4, 1 }, { 260, 2, 16 } } },
    { GK_TYPE_IQ1_S, { { 0, 2, 1 }, { 34, 2, 8 } } },
    { GK_TYPE_IQ2_XS, { { 0, 2, 33 } } },
    { GK_TYPE_IQ2_S, { { 0, 2, 1 } } },
    { GK_TYPE_IQ3_S, { { 0, 2, 1 } } },
    { GK_TYPE_IQ4_NL, { { 0, 2, 1 } } },
    { GK_TYPE_IQ4_XS, { { 0, 2, 2 } } },
    { GK_TYPE_TQ1_0, { { 52, 2, 1 } } },
    { GK_TYPE_TQ2_0, { { 64, 2, 1 } } },
    { GK_TYPE_MXFP4, { { 0, 0, 0 } } },
    { GK_TYPE_NVFP4, { { 0, 0, 0 } } },
    { GK_TYPE_Q1_0, { { 0, 2, 1 } } },
    { GK_TYPE_Q2_0, { { 0, 2, 1 } } },
};

static const struct block_fields *fields_of(const struct gk_type *type)
{
    for (size_t i = 0; i < GK_COUNT(blocks); i++)
        if ((uint32_t)blocks[i].type == type->id)
            return &blocks[i];
    return NULL;
}

void gk_swap_numbers(uint8_t *bytes, size_t width, size_t count)
{
    for (; count; count--, bytes += width) {
        for (size_t i = 0; i < width / 2; i++) {
            uint8_t byte = bytes[i];
            bytes[i] = bytes[width - 1 - i];
            bytes[width - 1 - i] = byte;
        }
    }
}

bool gk_can_swap(const struct gk_type *type)
{
    return type->block_weights == 1 || fields_of(type);
}

void gk_swap_blocks(const struct gk_type *type, uint8_t *bytes, size_t size)
{
    const struct block_fields *block = fields_of(type);

    if (!block) {
        gk_swap_numbers(bytes, type->block_bytes, size / type->block_bytes);
        return;
    }
    for (size_t at = 0; at < size; at += type->block_bytes)
        for (size_t i = 0; i < GK_COUNT(block->fields); i++)
            gk_swap_numbers(bytes + at + block->fields[i].at, block->fields[i].width, block->fields[i].count);
}
