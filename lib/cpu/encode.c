/* Runs the searches with a block in each lane, and packs what they find. */
#include "base/util.h"
#include "codec/encode/search.h"
#include "codec/pack.h"
#include "cpu/kernels.h"

static float row_mean(const float *row, uint32_t cols)
{
    float partials[GK_ROW_PARTIALS] = { 0 };

    for (uint32_t col = 0; col < cols; col += GK_ROW_PARTIALS)
        for (uint32_t p = 0; p < GK_ROW_PARTIALS; p++)
            partials[p] = fmaf(row[col + p], row[col + p], partials[p]);
    for (int step = 1; step < GK_ROW_PARTIALS; step *= 2)
        for (int p = 0; p < GK_ROW_PARTIALS; p += 2 * step)
            partials[p] += partials[p + step];
    return partials[0] / (float)cols;
}

/* Lanes past the last block repeat it. */
static void load_blocks(const struct gk_encode_batch *batch, uint32_t first, uint32_t length,
                        struct gk_search_block *block)
{
    for (uint32_t lane = 0; lane < GK_LANES; lane++) {
        uint32_t at = GK_MIN(first + lane * length, batch->rows * batch->cols - length);
        const float *importance = batch->importance ? batch->importance + at % batch->cols : NULL;

        for (uint32_t i = 0; i < length; i++) {
            block->x[i][lane] = batch->weights[at + i];
            block->w[i][lane] = importance ? importance[i] : 0;
        }
        block->row_mean[lane] = batch->row_means[at / batch->cols];
    }
}

static void store_blocks(const struct gk_encode_batch *batch, uint32_t first, struct gk_shape shape,
                         const struct gk_search_block *block)
{
    uint32_t length = (uint32_t)(shape.parts * shape.weights),
             sub_length = (uint32_t)(shape.sub_parts * shape.weights);

    for (uint32_t lane = 0; lane < GK_LANES && first < batch->rows * batch->cols; lane++, first += length) {
        int8_t *restrict codes = batch->codes + first;

        for (uint32_t i = 0; i < length; i++)
            codes[i] = (int8_t)block->x[i][lane];
        for (uint32_t i = 0; i < length; i += GK_GROUP_WEIGHTS)
            batch->groups[(first + i) / GK_GROUP_WEIGHTS] =
                (struct gk_group_fit){ block->scale[lane], block->min_scale[lane],
                                       (int8_t)block->sub_scale[i / sub_length][lane],
                                       (int8_t)block->sub_min[i / sub_length][lane] };
    }
}

/* With its own copy of the encoding, the compiler knows that stores to the block leave that alone. */
#define DEFINE_SEARCH(name, ...)                                                               \
    GK_OUTLINED void search_##name(struct gk_encoding encoding, struct gk_search_block *block) \
    {                                                                                          \
        gk_run_search(GK_SEARCH_##name, &encoding, block);                                     \
    }
GK_SEARCHES(DEFINE_SEARCH)

static void (*const searches[])(struct gk_encoding, struct gk_search_block *) = {
#define LIST_SEARCH(name, ...) search_##name,
    GK_SEARCHES(LIST_SEARCH)
};

static void pack(enum gk_type_id type, struct gk_fit fit, uint32_t weights, uint8_t *restrict out)
{
    switch (type) {
#define PACK(name, codec, id, block_weights, block_bytes, header, ...)       \
    case GK_TYPE_##name:                                                     \
        for (uint32_t block = 0; block < weights / (block_weights); block++) \
            for (unsigned n = 0; n < (block_bytes); n++)                     \
                *out++ = gk_pack(GK_TYPE_##name, fit, block, n);             \
        break;
        GK_MAINLINE_TYPES(PACK)
    default:
        __builtin_unreachable();
    }
}

void GK_FOR_THIS_ISA(gk_encode)(const struct gk_task *task, const struct gk_encode_batch *batch, uint8_t *out)
{
    const struct gk_encoding *encoding = task->encoding;
    struct gk_shape shape = gk_shape_of(encoding->search);
    uint32_t weights = batch->rows * batch->cols, length = (uint32_t)(shape.parts * shape.weights);
    struct gk_search_block block;

    for (uint32_t row = 0; row < batch->rows; row++)
        batch->row_means[row] = encoding->with_importance.over_row
                                    ? row_mean(batch->weights + row * batch->cols, batch->cols)
                                    : 0;
    for (uint32_t first = 0; first < weights; first += GK_LANES * length) {
        load_blocks(batch, first, length, &block);
        searches[encoding->search](*encoding, &block);
        store_blocks(batch, first, shape, &block);
    }
    pack(gk_id_of(task->to), (struct gk_fit){ batch->codes, batch->groups }, weights, out);
}
