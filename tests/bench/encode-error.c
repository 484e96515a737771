/* encode-error DEVICE LIBGGML-BASE [MODEL IMATRIX]
 * Each type's error under ggml's own objective, as a share of ggml's, and both encoders' speed on one thread.
 * A type's figure is the mean of the samples' ratios. */
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/util.h"
#include "objective.h"
#include "samples.h"

#define SAMPLE_WEIGHTS 24576
#define EFFORTS 3

typedef size_t quantize_fn(int type, const float *in, void *out, int64_t start, int64_t rows, int64_t cols,
                           const float *importance);

struct result {
    double ratios[EFFORTS], seconds[EFFORTS], peer_seconds, weights;
};

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static double error_of(const struct gk_type *type, const uint8_t *encoded, const struct sample *sample)
{
    return objective(type, encoded, sample->weights, sample->importance, sample->rows, sample->cols);
}

static struct result compare(struct rig *rig, quantize_fn *peer, const struct gk_type *type,
                             const struct sample *samples, size_t count)
{
    struct result result = { 0 };
    uint8_t *out = rig->slot->output;

    /* The peer builds its tables on first use. */
    peer((int)type->id, samples->weights, out, 0, 1, samples->cols, samples->importance);
    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        double start = now();
        peer((int)type->id, sample->weights, out, 0, sample->rows, sample->cols, sample->importance);
        result.peer_seconds += now() - start;
        result.weights += sample->rows * sample->cols;

        double theirs = error_of(type, out, sample);
        for (enum gk_effort effort = 0; effort < EFFORTS; effort++) {
            struct gk_encoding encoding = gk_encoding_of(gk_id_of(type), effort);

            start = now();
            rig_encode(rig, type, &encoding, sample->weights, sample->importance, sample->rows, sample->cols);
            result.seconds[effort] += now() - start;
            result.ratios[effort] += error_of(type, out, sample) / theirs / (double)count;
        }
    }
    return result;
}

int main(int argc, char **argv)
{
    static struct sample samples[MOST_SAMPLES];
    const struct gk_type *type;
    double sum = 0, worst = 0, types = 0;

    if (argc != 3 && argc != 5)
        errx(2, "usage: encode-error DEVICE LIBGGML-BASE [MODEL IMATRIX]");

    void *library = dlopen(argv[2], RTLD_NOW);
    quantize_fn *peer = library ? (quantize_fn *)dlsym(library, "ggml_quantize_chunk") : NULL;
    if (!peer)
        errx(2, "%s", dlerror());

    struct rig rig = rig_open(argv[1]);
    size_t count = argc == 5 ? real_samples(argv[3], argv[4], SAMPLE_WEIGHTS, samples)
                             : seeded_samples(SAMPLE_WEIGHTS, samples);
    if (!count)
        errx(2, "%s: no matrix has an entry and rows that are a multiple of 256", argv[3]);
    printf("%zu samples, %s\n%-8s %23s   %s\n%-8s %7s %7s %7s %7s %7s %7s %7s %8s\n", count,
           gk_device_description(rig.device), "", "error / ggml's", "M weights/s", "", "fast", "default",
           "max", "fast", "default", "max", "ggml", "speed-up");
    for (size_t i = 0; (type = gk_type_at(i)); i++) {
        if (!has_objective(type))
            continue;

        struct result result = compare(&rig, peer, type, samples, count);
        printf("%-8s", type->name);
        for (int effort = 0; effort < EFFORTS; effort++)
            printf(" %7.3f", result.ratios[effort]);
        for (int effort = 0; effort < EFFORTS; effort++)
            printf(" %7.1f", result.weights / result.seconds[effort] / 1e6);
        printf(" %7.1f %7.2fx\n", result.weights / result.peer_seconds / 1e6,
               result.peer_seconds / result.seconds[GK_EFFORT_DEFAULT]);
        sum += result.ratios[GK_EFFORT_DEFAULT];
        worst = GK_MAX(worst, result.ratios[GK_EFFORT_DEFAULT]);
        types++;
    }
    printf("default effort: mean %.3f (target 0.95), worst %.3f (target 1.00)\n", sum / types, worst);
    rig_close(&rig);
    return 0;
}
