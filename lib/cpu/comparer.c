#include "cpu/comparer.h"

#include "base/util.h"

/* As many of the batch's vectors as are taken at once. */
struct vectors {
    uint32_t first, count;
};

static void make_activations(struct gk_comparer *comparer, const struct gk_comparison *comparison,
                             struct vectors vectors)
{
    uint32_t first = vectors.first * comparison->cols, count = vectors.count * comparison->cols;

    if (comparer->seed == comparison->seed && comparer->first_activation == first &&
        comparer->activation_count >= count)
        return;
    for (uint32_t i = 0; i < count; i++)
        comparer->activations[i] = gk_probe_activation(comparison->seed, first + i);
    comparer->seed = comparison->seed;
    comparer->first_activation = first;
    comparer->activation_count = count;
}

/* Here all kernels that round alike are one and the same, so it runs once. */
static void run_kernels(struct gk_comparer *comparer, const struct gk_isa *isa, const struct gk_slot *slot,
                        const struct gk_comparison *comparison, struct vectors vectors)
{
    const float *done[GK_ROUNDINGS] = { 0 };

    for (enum gk_kernel kernel = 0; kernel < GK_KERNELS; kernel++) {
        struct gk_product product = gk_product_of(comparison, kernel);
        enum gk_rounding rounding = gk_rounding_of(kernel);
        float *out = comparer->findings.of_kernel[kernel] + vectors.first * product.rows;

        if (!(comparison->kernels >> kernel & 1))
            continue;
        product.batch = vectors.count;
        if (rounding != GK_ROUNDS_NOTHING && done[rounding])
            memcpy(out, done[rounding], sizeof *out * product.batch * product.rows);
        else
            isa->multiply(&product, &(struct gk_product_buffers){ gk_takes_tiles(kernel) ? comparer->tiles
                                                                                         : slot->input,
                                                                  (uint8_t *)comparer->activations, out,
                                                                  (uint8_t *)comparer->decoded });
        done[rounding] = out;
    }
}

static bool decode_row(const struct gk_isa *isa, struct gk_task task, const uint8_t *rows, uint32_t row,
                       float *out)
{
    task.rows = 1;
    return isa->decode(&task, rows + row * gk_row_bytes(task.from, task.cols), (uint8_t *)out);
}

static bool run_rows(struct gk_comparer *comparer, const struct gk_isa *isa, const struct gk_slot *slot,
                     const struct gk_comparison *comparison, struct vectors vectors)
{
    struct gk_task own = gk_own_task(comparison), reference = gk_reference_task(comparison);
    const float *y = comparer->decoded, *x = reference.from ? comparer->reference : y;
    struct gk_findings *findings = &comparer->findings;

    for (uint32_t row = 0; row < comparison->rows; row++) {
        if (!decode_row(isa, own, slot->input, row, comparer->decoded) ||
            (reference.from && !decode_row(isa, reference, slot->output, row, comparer->reference)))
            return false;
        if (!vectors.first)
            isa->examine(comparison, x, y, comparison->has_importance ? slot->importance : NULL,
                         &findings->rows[row]);
        for (uint32_t vector = 0; vector < vectors.count; vector++) {
            const float *activations = comparer->activations + vector * comparison->cols;
            uint32_t at = (vectors.first + vector) * comparison->rows + row;

            findings->of_decoded[at] = isa->dot(y, activations, comparison->cols);
            findings->of_reference[at] =
                x == y ? findings->of_decoded[at] : isa->dot(x, activations, comparison->cols);
        }
    }
    return true;
}

bool gk_comparer_run(struct gk_comparer *comparer, const struct gk_isa *isa, const struct gk_slot *slot,
                     const struct gk_comparison *comparison)
{
    struct vectors vectors = { 0 };

    if (!comparison->kernels)
        return run_rows(comparer, isa, slot, comparison, vectors);
    if (gk_any_takes_tiles(comparison->kernels)) {
        struct gk_repacking repacking = gk_tiling_for(comparison);
        gk_repack(&repacking, slot->input, comparer->tiles);
    }
    for (; vectors.first < comparison->batch; vectors.first += vectors.count) {
        vectors.count = GK_MIN(GK_ROW_PIECE / comparison->cols, comparison->batch - vectors.first);
        make_activations(comparer, comparison, vectors);
        if (!run_rows(comparer, isa, slot, comparison, vectors))
            return false;
        run_kernels(comparer, isa, slot, comparison, vectors);
    }
    return true;
}
