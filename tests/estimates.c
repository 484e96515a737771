/* The arithmetic of scoring and calibrating that needs no libllama, against its definitions. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/util.h"
#include "eval/algebra.h"
#include "eval/divergence.h"
#include "eval/statistics.h"
#include "synth.h"
#include "tap.h"

#define VOCABULARY 50000
#define PREDICTIONS 60
#define ORDER 40
#define SAMPLES 640
#define TRIALS 400

static uint64_t seed = 1;
static struct gk_error err;

/* Of about unit variance. */
static float noise(void)
{
    return synth_weight(&seed) * 41;
}

/* Counts fall on both sides of a stretch's end. Some tokens are ruled out, and the top one has an equal. */
static void test_softmax(void)
{
    static const uint32_t counts[] = { 3, GK_STRETCH - 1, GK_STRETCH, GK_STRETCH + 1, VOCABULARY };
    static float logits[VOCABULARY];
    double worst = 0;
    bool has_top = true, shows_faults = true;

    for (size_t trial = 0; trial < 4 * GK_COUNT(counts); trial++) {
        uint32_t count = counts[trial % GK_COUNT(counts)], top = 0;
        float spread = powf(6, (float)(trial % 4)) / 10;
        double sum = 0;

        for (uint32_t i = 0; i < count; i++) {
            logits[i] = i % 7 == 1 ? -INFINITY : 30 + spread * noise();
            top = logits[i] > logits[top] ? i : top;
        }
        logits[count - 1] = logits[top];
        for (uint32_t i = 0; i < count; i++)
            sum += exp((double)logits[i] - logits[top]);

        struct gk_softmax softmax = gk_softmax_of(logits, count);
        double error = fabs(softmax.log_sum - logits[top] - log(sum));
        worst = error <= worst ? worst : error;
        has_top &= softmax.top == top && isfinite(error);
        logits[synth_next(&seed) % count] = trial % 2 ? NAN : INFINITY;
        shows_faults &= !isfinite(gk_softmax_of(logits, count).log_sum);
    }
    ok(has_top && worst < 1e-6, "a softmax has the first of the top tokens, and its sum to %.0e", worst);
    ok(shows_faults, "one logit that is NaN or infinite shows in the sum");
}

static double exact_divergence(struct gk_softmax p, struct gk_softmax q)
{
    double sum = 0;

    for (uint32_t i = 0; i < p.count; i++)
        sum += exp(p.logits[i] - p.log_sum) * (p.logits[i] - p.log_sum - q.logits[i] + q.log_sum);
    return sum;
}

/* Zipf's law leaves a fifth of the probability below the threshold. BOOST goes to one rare token. */
static void test_divergence(float error, float boost)
{
    static float reference[VOCABULARY], other[VOCABULARY];
    static struct gk_prediction kept;
    double exact = 0, estimate = 0, worst = 0;

    for (uint64_t serial = 0; serial < PREDICTIONS; serial++) {
        for (uint32_t i = 0; i < VOCABULARY; i++) {
            reference[i] = -1.1f * logf((float)(i * 7919 % VOCABULARY + 1));
            other[i] = reference[i] + error * (2 * synth_uniform(&seed) - 1);
        }
        other[5] += boost;

        struct gk_softmax p = gk_softmax_of(reference, VOCABULARY), q = gk_softmax_of(other, VOCABULARY);
        gk_keep_prediction(p, serial, &kept);

        double one = exact_divergence(p, q), guess = gk_divergence(&kept, q);
        exact += one;
        estimate += guess;
        worst = fmax(worst, fabs(guess / one - 1));
    }
    if (!ok(fabs(estimate / exact - 1) < 0.02 && worst < 0.1 && kept.count < VOCABULARY / 10,
            "a tenth of the logits give the divergence, at an error of %g and a boost of %g", error, boost))
        diag("mean %g for %g, worst %g, kept %u", estimate / PREDICTIONS, exact / PREDICTIONS, worst,
             kept.count);
}

static void fill_products(float *matrix, size_t rank)
{
    memset(matrix, 0, ORDER * ORDER * sizeof *matrix);
    for (size_t vector = 0; vector < rank; vector++) {
        float v[ORDER];

        for (size_t i = 0; i < ORDER; i++)
            v[i] = noise();
        for (size_t i = 0; i < ORDER * ORDER; i++)
            matrix[i] += v[i / ORDER] * v[i % ORDER];
    }
}

/* How far W (A + RIDGE I) W' is from DIAGONAL, or with NULL from the identity. */
static double residual(const float *w, const float *a, double ridge, const double *diagonal)
{
    double worst = 0;

    for (size_t i = 0; i < ORDER; i++) {
        for (size_t j = 0; j < ORDER; j++) {
            double sum = i != j ? 0 : diagonal ? -diagonal[i] : -1;

            for (size_t k = 0; k < ORDER * ORDER; k++)
                sum += w[i * ORDER + k / ORDER] * (a[k] + ridge * (k / ORDER == k % ORDER)) *
                       w[j * ORDER + k % ORDER];
            worst = isnan(sum) ? INFINITY : fmax(worst, fabs(sum));
        }
    }
    return worst;
}

static void test_algebra(size_t rank)
{
    float a[ORDER * ORDER], w[ORDER * ORDER], zeros[ORDER * ORDER] = { 0 };
    double values[ORDER];
    bool is_sorted = true;

    fill_products(a, rank);
    memcpy(w, a, sizeof w);
    ok(!gk_whiten(w, ORDER, 0.01, &err) && residual(w, a, 0.01, NULL) < 1e-3,
       "a matrix of rank %zu is whitened", rank);
    memcpy(w, a, sizeof w);

    int status = gk_diagonalize(w, ORDER, values, &err);
    for (size_t i = 1; i < ORDER; i++)
        is_sorted &= values[i] <= values[i - 1];
    ok(!status && is_sorted && residual(w, a, 0, values) < 1e-3 && residual(w, zeros, 1, NULL) < 1e-5,
       "and has orthonormal eigenvectors, in order");
}

/* Two files whose errors are alike in runs, and far smaller than those between the samples. */
static int count_differences(float shift)
{
    int count = 0;

    for (int trial = 0; trial < TRIALS; trial++) {
        struct gk_sample samples[2][SAMPLES] = { 0 };
        struct gk_score scores[2];
        float shared = 0;

        for (size_t i = 0; i < SAMPLES; i++) {
            shared = i % 32 ? shared : 0.01f * noise();
            samples[0][i].distance = 10 + noise();
            samples[1][i].distance = samples[0][i].distance + shared + shift;
        }
        for (int i = 0; i < 2; i++)
            if (gk_summarize_samples(samples[i], SAMPLES, 32, &scores[i], &err))
                bail_out(err.message);
        count += gk_scores_differ(&scores[0], &scores[1]);
        free(scores[0].run_means);
        free(scores[1].run_means);
    }
    return count;
}

int main(void)
{
    test_softmax();
    test_divergence(0.01f, 0);
    test_divergence(0.3f, 0);
    test_divergence(3, 0);
    test_divergence(0.01f, 12);
    test_algebra(0);
    test_algebra(3);
    test_algebra(2 * ORDER);

    int alarms = count_differences(0);
    ok(alarms > TRIALS / 50 && alarms < TRIALS / 11,
       "equal files are said to differ about 5%% of the time: %d of %d", alarms, TRIALS);
    ok(count_differences(0.01f) > TRIALS * 9 / 10, "a difference of a quarter of their own errors is found");
    return done_testing();
}
