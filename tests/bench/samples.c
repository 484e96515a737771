#include "samples.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "format/imatrix/imatrix.h"
#include "model/model.h"
#include "model/tensor.h"
#include "synth.h"

#define SEEDED_SAMPLES 48
#define SEEDED_COLS 4096

static struct sample new_sample(uint32_t weights, uint32_t cols)
{
    uint32_t rows = GK_MAX(1, weights / cols);
    struct sample sample = { rows, cols, calloc((size_t)rows * cols, sizeof(float)),
                             calloc(cols, sizeof(float)) };

    if (!sample.weights || !sample.importance)
        err(2, NULL);
    return sample;
}

size_t real_samples(const char *model_path, const char *imatrix_path, uint32_t weights, struct sample *out)
{
    struct rig cpu = rig_open("cpu");
    struct gk_reader reader = { 0 };
    const struct gk_tensor *tensor;
    struct gk_imatrix *imatrix;
    struct gk_model *model;
    struct gk_error error;
    size_t count = 0;

    if (gk_model_open(&model_path, 1, &model, &error) || gk_imatrix_open(imatrix_path, &imatrix, &error))
        errx(2, "%s", error.message);
    for (size_t i = 0; (tensor = gk_model_tensor(model, i)) && count < MOST_SAMPLES; i++) {
        struct gk_imatrix_entry *entry = gk_imatrix_find(imatrix, tensor->name);

        if (!entry || tensor->rank != 2 || tensor->shape[0] % 256 || tensor->weights < 2 * (uint64_t)weights)
            continue;

        struct sample sample = out[count++] = new_sample(weights, (uint32_t)tensor->shape[0]);
        struct gk_window window = { .row = tensor->rows / 2, .rows = sample.rows, .cols = sample.cols };
        if (gk_imatrix_bind(imatrix, entry, sample.cols, &error) ||
            gk_imatrix_read(imatrix, entry, 0, sample.cols, &reader, sample.importance, &error) ||
            gk_tensor_read(model, tensor, window, &reader, (uint8_t *)sample.weights, &error))
            errx(2, "%s", error.message);

        struct gk_task widen = task_of(gk_id_of(tensor->type), GK_TYPE_F32, sample.rows, sample.cols);
        rig_run(&cpu, widen, sample.weights);
        memcpy(sample.weights, cpu.slot->output, task_output_bytes(widen));
    }
    gk_reader_close(&reader);
    gk_imatrix_close(imatrix);
    gk_model_close(model);
    rig_close(&cpu);
    return count;
}

size_t seeded_samples(uint32_t weights, struct sample *out)
{
    uint64_t seed = 1;

    for (struct sample *sample = out; sample < out + SEEDED_SAMPLES; sample++) {
        *sample = new_sample(weights, SEEDED_COLS);
        for (uint32_t i = 0; i < sample->rows * sample->cols; i++)
            sample->weights[i] = synth_weight(&seed);
        for (uint32_t i = 0; i < sample->cols; i++)
            sample->importance[i] = synth_importance(&seed);
    }
    return SEEDED_SAMPLES;
}
