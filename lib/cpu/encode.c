/* Runs the searches with a block in each lane, and packs what they find. */
#include "base/util.h"
#include "codec/encode/flat_search.h"
#include "codec/encode/recode.h"
#include "codec/pack.h"
#include "cpu/kernels.h"
#include "cpu/neon.h"

static float row_mean(const float *row, uint32_t cols)
{
    float partials[GK_ROW_PARTIALS] = { 0 };

#ifdef GK_NEON
    for (const float *run = row; run < row + cols; run += GK_ROW_PARTIALS)
        for (size_t p = 0; p < GK_ROW_PARTIALS; p++)
            partials[p] = fmaf(run[p], run[p], partials[p]);
#else
    for (uint32_t col = 0; col < cols; col += GK_ROW_PARTIALS)
        for (uint32_t p = 0; p < GK_ROW_PARTIALS; p++)
            partials[p] = fmaf(row[col + p], row[col + p], partials[p]);
#endif
    for (int step = 1; step < GK_ROW_PARTIALS; step *= 2)
        for (int p = 0; p < GK_ROW_PARTIALS; p += 2 * step)
            partials[p] += partials[p + step];
    return partials[0] / (float)cols;
}

/* Lanes past the last block repeat it. */
static void load_blocks(const struct gk_encode_batch *batch, uint32_t first, uint32_t length,
                        bool has_row_scale, struct gk_search_block *block)
{
#ifdef GK_NEON
    static const float zeros[GK_MOST_BLOCK_WEIGHTS];
    const float *x[GK_LANES], *w[GK_LANES];
#endif

    for (uint32_t lane = 0; lane < GK_LANES; lane++) {
        uint32_t at = GK_MIN(first + lane * length, batch->rows * batch->cols - length);
        const float *importance = batch->importance ? batch->importance + at % batch->cols : NULL;

#ifdef GK_NEON
        x[lane] = batch->weights + at;
        w[lane] = importance ? importance : zeros;
#else
        for (uint32_t i = 0; i < length; i++) {
            block->x[i][lane] = batch->weights[at + i];
            block->w[i][lane] = importance ? importance[i] : 0;
        }
#endif
        block->row_mean[lane] = batch->row_means[at / batch->cols];
        for (uint32_t s = 0; has_row_scale && s < length / 32; s++) {
            const struct gk_group_fit *fit = &batch->groups[(at + 32 * s) / GK_GROUP_WEIGHTS];

            block->carried[s][0][lane] = fit->scale;
            block->carried[s][1][lane] = fit->min_scale;
        }
    }
#ifdef GK_NEON
    gk_deal_to_lanes(x, length, block->x);
    gk_deal_to_lanes(w, length, block->w);
#endif
}

static void store_blocks(const struct gk_encode_batch *batch, uint32_t first, struct gk_shape shape,
                         bool has_codes, const struct gk_search_block *block)
{
    uint32_t length = (uint32_t)(shape.parts * shape.weights),
             sub_length = (uint32_t)(shape.sub_parts * shape.weights);

    for (uint32_t lane = 0; lane < GK_LANES && first < batch->rows * batch->cols; lane++, first += length) {
        int8_t *restrict codes = batch->codes + first;

        for (uint32_t i = 0; has_codes && i < length; i++)
            codes[i] = (int8_t)block->x[i][lane];
        for (uint32_t i = 0; shape.levels == GK_LEVELS_TRELLIS && i < length; i++)
            batch->emphasis[first + i] = block->w[i][lane];
        for (uint32_t i = 0; i < length; i += GK_GROUP_WEIGHTS) {
            uint32_t s = i / sub_length;

            batch->groups[(first + i) / GK_GROUP_WEIGHTS] = (struct gk_group_fit){
                (gk_is_under_row(shape) ? block->carried[s][0] : block->scale)[lane],
                (gk_is_under_row(shape) ? block->carried[s][1] : block->min_scale)[lane],
                block->importance[lane],
                (int8_t)block->sub_scale[s][lane],
                (int8_t)block->sub_min[s][lane],
                false
            };
        }
    }
}

/* With its own copy of the encoding, the compiler knows that stores to the block leave that alone. */
#define DEFINE_SEARCH(name, ...)                                                    \
    GK_OUTLINED void search_##name(struct gk_encoding encoding, bool has_row_scale, \
                                   struct gk_search_block *block)                   \
    {                                                                               \
        gk_run_search(GK_SEARCH_##name, &encoding, has_row_scale, block);           \
    }
GK_SEARCHES(DEFINE_SEARCH)

static void (*const searches[])(struct gk_encoding, bool, struct gk_search_block *) = {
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
        GK_QUANTIZED_TYPES(PACK)
    default:
        __builtin_unreachable();
    }
}

static void search_blocks(const struct gk_encoding *encoding, const struct gk_encode_batch *batch,
                          const float *entries, bool has_row_scale)
{
    struct gk_shape shape = gk_shape_of(encoding->search);
    uint32_t length = (uint32_t)(shape.parts * shape.weights);
    struct gk_search_block block;

    block.entries = entries;
    for (uint32_t first = 0; first < batch->rows * batch->cols; first += GK_LANES * length) {
        load_blocks(batch, first, length, has_row_scale, &block);
        searches[encoding->search](*encoding, has_row_scale, &block);
        store_blocks(batch, first, shape, has_row_scale || !gk_is_under_row(shape), &block);
    }
}

GK_OUTLINED void search_trellis(struct gk_encoding encoding, const struct gk_trellis_book *book,
                                const struct gk_encode_batch *batch)
{
    for (uint32_t at = 0; at < batch->rows * batch->cols; at += 32) {
        struct gk_trellis_job job = { batch->weights + at, batch->emphasis + at, batch->codes + at,
                                      batch->groups + at / GK_GROUP_WEIGHTS, book };

        if (encoding.trellis.width == 8)
            gk_search_trellis(8, &encoding, &job);
        else
            gk_search_trellis(4, &encoding, &job);
    }
}

static void search(const struct gk_task *task, const struct gk_encode_batch *batch)
{
    const struct gk_encoding *encoding = task->encoding;
    struct gk_shape shape = gk_shape_of(encoding->search);
    float entries[2 * GK_HALF_STEPS] = { 0 };

    gk_fill_entries(shape, encoding, 0, 1, entries);
    for (uint32_t row = 0; row < batch->rows; row++)
        batch->row_means[row] = encoding->with_importance.over_row
                                    ? row_mean(batch->weights + row * batch->cols, batch->cols)
                                    : 0;
    search_blocks(encoding, batch, entries, false);
    if (!gk_is_under_row(shape))
        return;
    for (uint32_t row = 0; row < batch->rows; row++)
        gk_choose_row_scale(encoding, gk_batch_row(batch, row));
    if (shape.levels == GK_LEVELS_TRELLIS)
        search_trellis(*encoding, gk_trellis_book_of(gk_id_of(task->to)), batch);
    else
        search_blocks(encoding, batch, entries, true);
    for (uint32_t row = 0; row < batch->rows; row++)
        gk_fit_row_scale(encoding, gk_batch_row(batch, row));
}

void GK_FOR_THIS_ISA(gk_search)(const struct gk_task *task, const struct gk_encode_batch *batch)
{
    const struct gk_encoding encoding = *task->encoding;

    if (encoding.search != GK_SEARCH_FLAT_ROW)
        search(task, batch);
    for (uint32_t n = 0; encoding.search == GK_SEARCH_FLAT_ROW && n < batch->rows; n++)
        gk_search_flat_row(&encoding, gk_batch_row(batch, n), &(struct gk_strands){ 0 });
}

void GK_FOR_THIS_ISA(gk_pack)(const struct gk_task *task, const struct gk_encode_batch *batch, uint8_t *out)
{
    for (uint32_t n = 0; n < batch->rows; n++, out += gk_row_bytes(task->to, batch->cols)) {
        struct gk_row row = gk_batch_row(batch, n);

        for (unsigned at = 0; at < task->to->header_bytes; at++)
            out[at] = gk_pack_header(task->to->header_bytes, row.groups, at);
        pack(gk_id_of(task->to), (struct gk_fit){ row.codes, row.groups }, row.cols,
             out + task->to->header_bytes);
    }
}

GK_CODEC void recode(enum gk_levels levels, const struct gk_task *task, const float *entries,
                     const struct gk_square *carries, struct gk_step *step)
{
    const struct gk_encoding encoding = *task->encoding;
    const struct gk_trellis_book *book =
        levels == GK_LEVELS_TRELLIS ? gk_trellis_book_of(gk_id_of(task->to)) : NULL;
    const int width = GK_RUN_WIDTH(levels), rows = (int)GK_MIN(task->rows, GK_STEP);

    for (int first = 0; first < GK_STEP; first += width) {
        for (int r = 0; r < rows; r += GK_LANES) {
            gk_aim_run(step, carries, first, width, r);
            for (int row = r; levels == GK_LEVELS_TRELLIS && row < GK_MIN(r + GK_LANES, rows); row++)
                gk_choose_trellis_runs(&encoding, book, step, first, row);
            if (levels != GK_LEVELS_TRELLIS)
                gk_choose_run(levels, &encoding, entries, step, first, r);
            gk_settle_run(step, first, width, r);
        }
    }
}

void GK_FOR_THIS_ISA(gk_recode)(const struct gk_task *task, const float *entries,
                                const struct gk_square *carries, struct gk_step *step)
{
    switch (gk_shape_of(task->encoding->search).levels) {
#define RECODE(levels)                                            \
    case GK_LEVELS_##levels:                                      \
        recode(GK_LEVELS_##levels, task, entries, carries, step); \
        break;
        RECODE(EVEN)
        RECODE(OFFSET)
        RECODE(SIGN)
        RECODE(FP4)
        RECODE(IQ4)
        RECODE(TABLE) RECODE(PARITY) RECODE(PAIRS) RECODE(TRELLIS) RECODE(IQ1_M) GK_CODEBOOKS(RECODE)
    }
}
