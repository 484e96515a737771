/* Rows of weights with their importances, from a real model or seeded. */
#ifndef BENCH_SAMPLES_H
#define BENCH_SAMPLES_H

#include "rig.h"

struct sample {
    uint32_t rows, cols;
    float *weights, *importance;
};

#define MOST_SAMPLES 512

/* About WEIGHTS from the middle of each matrix that has an entry and whose rows suit every type. */
size_t real_samples(const char *model_path, const char *imatrix_path, uint32_t weights, struct sample *out);
size_t seeded_samples(uint32_t weights, struct sample *out);

#endif
