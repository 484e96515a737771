/* encode-error DEVICE LIBGGML [MODEL IMATRIX]
 * Each type's error as a share of the peer's, and both encoders' speed on one thread. LIBGGML is ggml's
 * libggml-base.so for its types, or ik_llama.cpp's libggml.so for that one's. The error is the peer's own
 * objective; "plain" counts importance alone. A type's figure is the mean of the samples' ratios. TYPES picks
 * some types. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/text.h"
#include "base/util.h"
#include "codec/trellis.h"
#include "objective.h"
#include "peer.h"
#include "samples.h"

#define SAMPLE_WEIGHTS 24576
#define EFFORTS 3

struct result {
    double ratios[EFFORTS], plain_ratio, seconds[EFFORTS], peer_seconds, weights;
};

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

struct errors {
    double own, plain;
};

static struct errors errors_of(const struct gk_type *type, const uint8_t *encoded,
                               const struct sample *sample)
{
    return (struct errors){
        objective(type, encoded, sample->weights, sample->importance, sample->rows, sample->cols),
        plain_objective(type, encoded, sample->weights, sample->importance, sample->rows, sample->cols)
    };
}

/* ik_llama.cpp fits two types without the factor that it then runs them with. It gets the better of both. */
static struct errors peers_errors(const struct gk_type *type, uint8_t *encoded, const struct sample *sample)
{
    struct errors as_run = errors_of(type, encoded, sample);

    if (type->id != GK_TYPE_IQ2_KT && type->id != GK_TYPE_IQ3_KT)
        return as_run;
    for (uint32_t row = 0; row < sample->rows; row++)
        *(float *)(encoded + row * gk_row_bytes(type, sample->cols)) /=
            type->id == GK_TYPE_IQ2_KT ? GK_IQ2_KT_FACTOR : GK_IQ3_KT_FACTOR;

    struct errors as_fitted = errors_of(type, encoded, sample);
    return (struct errors){ GK_MIN(as_run.own, as_fitted.own), GK_MIN(as_run.plain, as_fitted.plain) };
}

static struct result compare(struct rig *rig, const struct peer *peer, const struct gk_type *type,
                             const struct sample *samples, size_t count)
{
    struct result result = { 0 };
    uint8_t *out = rig->slot->output;

    /* The peer builds its tables on first use. */
    peer_encode(peer, type, samples->weights, samples->importance, 1, samples->cols, out);
    for (const struct sample *sample = samples; sample < samples + count; sample++) {
        double start = now();
        peer_encode(peer, type, sample->weights, sample->importance, sample->rows, sample->cols, out);
        result.peer_seconds += now() - start;
        result.weights += sample->rows * sample->cols;

        struct errors theirs = peers_errors(type, out, sample);
        for (enum gk_effort effort = 0; effort < EFFORTS; effort++) {
            struct gk_encoding encoding = gk_encoding_of(gk_id_of(type), effort);

            start = now();
            rig_encode(rig, type, &encoding, sample->weights, sample->importance, sample->rows, sample->cols);
            result.seconds[effort] += now() - start;

            struct errors ours = errors_of(type, out, sample);
            result.ratios[effort] += ours.own / theirs.own / (double)count;
            if (effort == GK_EFFORT_DEFAULT)
                result.plain_ratio += ours.plain / theirs.plain / (double)count;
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
        errx(2, "usage: encode-error DEVICE LIBGGML [MODEL IMATRIX]");

    struct peer peer = peer_open(argv[2]);
    struct rig rig = rig_open(argv[1]);
    size_t count = argc == 5 ? real_samples(argv[3], argv[4], SAMPLE_WEIGHTS, samples)
                             : seeded_samples(SAMPLE_WEIGHTS, samples);
    if (!count)
        errx(2, "%s: no matrix has an entry and rows that are a multiple of 256", argv[3]);
    printf("%zu samples, %s\n%-8s %31s   %s\n%-8s %7s %7s %7s %7s %7s %7s %7s %7s %8s\n", count,
           gk_device_description(rig.device), "", "error / the peer's", "M weights/s", "", "fast", "default",
           "max", "plain", "fast", "default", "max", "peer", "speed-up");
    for (size_t i = 0; (type = gk_type_at(i)); i++) {
        if (!has_objective(type) || type->kind != peer.kind || !is_picked(type))
            continue;

        struct result result = compare(&rig, &peer, type, samples, count);
        printf("%-8s", type->name);
        for (int effort = 0; effort < EFFORTS; effort++)
            printf(" %7.3f", result.ratios[effort]);
        printf(" %7.3f", result.plain_ratio);
        for (int effort = 0; effort < EFFORTS; effort++)
            printf(" %7.1f", result.weights / result.seconds[effort] / 1e6);
        printf(" %7.1f %7.2fx\n", result.weights / result.peer_seconds / 1e6,
               result.peer_seconds / result.seconds[GK_EFFORT_DEFAULT]);
        sum += result.ratios[GK_EFFORT_DEFAULT];
        worst = GK_MAX(worst, result.ratios[GK_EFFORT_DEFAULT]);
        types++;
    }
    printf("default effort: mean %.3f (target %.2f), worst %.3f (target %.2f)\n", sum / types,
           peer.kind == GK_KIND_IK ? 0.97 : 0.95, worst, peer.kind == GK_KIND_IK ? 1.02 : 1);
    rig_close(&rig);
    return 0;
}
