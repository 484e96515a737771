#include "convert/head_inputs.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"

/* A gain near zero hides its input, so it is taken to be this share of the mean square. */
#define LEAST_GAIN 0.01

static double mean_of(const float *values, uint64_t count)
{
    double sum = 0;

    for (uint64_t i = 0; i < count; i++)
        sum += values[i];
    return sum / (double)count;
}

/* The squares of a norm's gains. *FOUND stays false unless there are COLS of them, and they are sound. */
static int read_gains(const struct gk_model *model, const char *name, uint64_t cols, float *out, bool *found,
                      struct gk_error *err)
{
    const struct gk_tensor *gains = gk_model_find_tensor(model, name);

    if (!gains || gains->type_id != GK_TYPE_F32 || gains->weights != cols)
        return 0;
    GK_TRY(gk_model_read(model, gains, out, err));
    for (uint64_t i = 0; i < cols; i++)
        out[i] *= out[i];
    *found = isnormal(mean_of(out, cols));
    return 0;
}

/* The last layer's feed-forward inputs before their norm's gains, to some scale. GAINS is room to work in. */
static int read_last_inputs(const struct gk_plan *plan, uint64_t cols, float *out, float *gains, bool *found,
                            struct gk_error *err)
{
    static const char *const readers[] = { "ffn_up.weight", "ffn_gate_inp.weight" };
    struct gk_imatrix_entry *entry = NULL;
    struct gk_reader reader = { 0 };
    char name[64];

    for (size_t i = 0; plan->request.imatrix && !entry && i < GK_COUNT(readers); i++) {
        snprintf(name, sizeof name, "blk.%" PRIu32 ".%s", plan->request.facts.layers - 1, readers[i]);
        if (gk_recipe_admits_entry(plan->request.recipe, gk_text_of(name)))
            entry = gk_imatrix_find(plan->request.imatrix, gk_text_of(name));
    }
    if (!entry || entry->values != cols)
        return 0;
    snprintf(name, sizeof name, "blk.%" PRIu32 ".ffn_norm.weight", plan->request.facts.layers - 1);
    GK_TRY(read_gains(plan->request.model, name, cols, gains, found, err));
    if (!*found)
        return 0;
    GK_TRY(gk_imatrix_bind(plan->request.imatrix, entry, cols, err));

    int status = gk_imatrix_read(plan->request.imatrix, entry, 0, (uint32_t)cols, &reader, out, err);
    gk_reader_close(&reader);

    float least = (float)(LEAST_GAIN * mean_of(gains, cols));
    for (uint64_t i = 0; !status && i < cols; i++)
        out[i] /= GK_MAX(gains[i], least);
    *found = !status && isnormal(mean_of(out, cols));
    return status;
}

/* Without an imatrix the gains stand in for the inputs too: the columns that stand out do so in both. */
static int estimate(const struct gk_plan *plan, uint64_t cols, float *out, bool *found, struct gk_error *err)
{
    float *inputs = out + cols;
    bool has_inputs = false;

    GK_TRY(read_gains(plan->request.model, "output_norm.weight", cols, out, found, err));
    if (!*found)
        return 0;
    GK_TRY(read_last_inputs(plan, cols, inputs, inputs + cols, &has_inputs, err));
    if (!has_inputs)
        inputs = out;

    double mean = mean_of(inputs, cols);
    for (uint64_t i = 0; i < cols; i++)
        out[i] *= (float)(inputs[i] / mean);
    *found = isnormal(mean_of(out, cols));
    return 0;
}

int gk_estimate_head_inputs(const struct gk_plan *plan, uint64_t cols, float **out, struct gk_error *err)
{
    bool found = false;

    *out = NULL;
    if (cols > GK_ROW_PIECE)
        return 0;

    float *room = calloc(3 * cols, sizeof *room);
    int status = room ? estimate(plan, cols, room, &found, err) : gk_fail_memory(err);
    if (!status && found)
        *out = room;
    else
        free(room);
    return status;
}
