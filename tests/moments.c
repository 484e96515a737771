/* Summaries against the correlations of their inputs, on every device that ggml has. */
#include <ggml-alloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "eval/summary.h"
#include "synth.h"
#include "tap.h"

#define COLS 64
#define RANK 8
#define FACTORS 4
#define EXPERTS 6 /* of which the last is never chosen */
#define USED 2
#define TOKENS 300
#define BATCHES 8
#define DEAD_COLUMN 9

static uint64_t seed = 1;
static struct gk_error err;

struct trial {
    struct gk_moments moments;
    struct ggml_tensor *input, *ids;
    float loadings[EXPERTS][FACTORS][COLS];
    double exact[EXPERTS][COLS][COLS];
    uint64_t counts[EXPERTS];
};

static void check(int status)
{
    if (status)
        bail_out(err.message);
}

static float noise(void)
{
    return 2 * synth_uniform(&seed) - 1;
}

/* A few common causes under noise, in columns whose sizes span more than F16 could multiply. */
static void draw_row(struct trial *trial, int slice, float *row)
{
    for (int col = 0; col < COLS; col++)
        row[col] = noise();
    for (int factor = 0; factor < FACTORS; factor++) {
        float strength = noise();

        for (int col = 0; col < COLS; col++)
            row[col] += strength * trial->loadings[slice][factor][col];
    }
    for (int col = 0; col < COLS; col++)
        row[col] *= col == DEAD_COLUMN ? 0 : col % 16 ? 0.1f * (float)(1 + col % 5) : 1e5f;
    for (int i = 0; i < COLS * COLS; i++)
        trial->exact[slice][i / COLS][i % COLS] += (double)row[i / COLS] * row[i % COLS];
    trial->counts[slice]++;
}

static void add_batch(struct trial *trial, bool is_routed)
{
    static float rows[TOKENS * USED][COLS];
    int32_t ids[TOKENS * USED];
    int slices = (int)trial->moments.slices;

    for (int i = 0; i < TOKENS * USED; i++) {
        ids[i] = is_routed ? (int32_t)(powf(synth_uniform(&seed), 1.5f) * (EXPERTS - 1))
                           : i * slices / (TOKENS * USED);
        draw_row(trial, ids[i], rows[i]);
    }
    ggml_backend_tensor_set(trial->input, rows, 0, sizeof rows);
    ggml_backend_tensor_set(trial->ids, ids, 0, sizeof ids);
    check(gk_moments_add(&trial->moments, trial->input, is_routed ? trial->ids : NULL, &err));
}

/* The share of the correlations' norm that the summaries miss. */
static double missed_share(const struct trial *trial)
{
    float vectors[EXPERTS][RANK][COLS];
    double missed = 0, all = 0;

    ggml_backend_tensor_get(trial->moments.sketch, vectors, 0, ggml_nbytes(trial->moments.sketch));
    for (int slice = 0; slice < trial->moments.slices; slice++) {
        for (int i = 0; i < COLS; i++) {
            for (int j = 0; j < i; j++) {
                double scale = sqrt(trial->exact[slice][i][i] * trial->exact[slice][j][j]);
                double correlation = scale > 0 ? trial->exact[slice][i][j] / scale : 0, rest = correlation;

                for (int vector = 0; vector < RANK; vector++)
                    rest -= (double)vectors[slice][vector][i] * vectors[slice][vector][j];
                missed += rest * rest;
                all += correlation * correlation;
            }
        }
    }
    return sqrt(missed / all);
}

static bool has_exact_sums(const struct trial *trial)
{
    bool is_exact = true;

    for (int i = 0; i < trial->moments.slices * COLS; i++) {
        double exact = trial->exact[i / COLS][i % COLS][i % COLS];

        is_exact &= fabs(trial->moments.sums[i] - exact) <= 1e-5 * exact &&
                    trial->moments.counts[i / COLS] == trial->counts[i / COLS];
    }
    return is_exact;
}

/* The inputs are on one device, and the moments are kept on the other, which may be the same. */
static void test(ggml_backend_dev_t source, ggml_backend_dev_t keeper, int slices, bool is_routed)
{
    static struct trial trials[64], *trial = trials;
    static struct gk_compute *computes;
    struct ggml_context *context =
        ggml_init((struct ggml_init_params){ .mem_size = 2 * ggml_tensor_overhead(), .no_alloc = true });
    struct gk_moments *moments = &trial->moments;

    *moments = (struct gk_moments){ .name = "test", .cols = COLS, .slices = slices, .rank = RANK };
    for (int i = 0; i < EXPERTS * FACTORS * COLS; i++)
        trial->loadings[i / COLS / FACTORS][i / COLS % FACTORS][i % COLS] = noise();
    trial->input = ggml_new_tensor_3d(context, GGML_TYPE_F32, COLS, USED, TOKENS);
    trial->ids = ggml_new_tensor_2d(context, GGML_TYPE_I32, USED, TOKENS);
    ggml_backend_alloc_ctx_tensors_from_buft(context, ggml_backend_dev_buffer_type(source));
    check(gk_compute_for(&computes, ggml_backend_buft_alloc_buffer(ggml_backend_dev_buffer_type(keeper), 64),
                         NULL, 1, &moments->compute, &err));
    check(gk_moments_open(moments, NULL, &err));
    for (int batch = 1; batch <= BATCHES; batch++) {
        add_batch(trial, is_routed);
        if (batch < BATCHES && !(batch & (batch - 1)))
            check(gk_refine_bases(&moments, 1, 1, &err));
    }
    check(gk_summarize(&moments, 1, 1, &err));
    ok(has_exact_sums(trial), "%s to %s, %d %s: the sums are exact", ggml_backend_dev_name(source),
       ggml_backend_dev_name(keeper), slices, is_routed ? "experts" : "slices");
    ok(missed_share(trial) < 0.15, "and the summaries miss little of the correlations: %.3f",
       missed_share(trial));
    trial++;
}

int main(void)
{
    ggml_backend_load_all();

    ggml_backend_dev_t cpu = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
    ggml_backend_dev_t gpu = ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_GPU);
    gpu = gpu ? gpu : ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_IGPU);
    for (int i = 0; i < 4; i++) {
        ggml_backend_dev_t source = i & 1 ? gpu : cpu, keeper = i & 2 ? gpu : cpu;

        if (!source || !keeper) {
            skip("libllama has no GPU");
            continue;
        }
        test(source, keeper, 1, false);
        test(source, keeper, 3, false);
        test(source, keeper, EXPERTS, true);
    }

    /* As in a child process, nothing is freed. */
    int status = done_testing();
    fflush(NULL);
    _Exit(status);
}
