/* The checks of tests/gpu-faults.sh, which makes the models that this finds in its folder. They run in one
 * process, since starting a GPU takes far longer than a job. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/util.h"
#include "faulty_cuda.h"
#include "tap.h"

#define MOST_OUTPUTS 3
#define MOST_BYTES (1 << 20)
#define MIB ((size_t)1 << 20)
#define PRECIOUS "precious"

struct job {
    const char *what, *input;
    const char *presets[MOST_OUTPUTS]; /* each names its output too; none to time a product */
    enum gk_layout layout;
    unsigned threads;
};

struct contents {
    size_t size;
    char bytes[MOST_BYTES];
};

static struct contents wanted[MOST_OUTPUTS], found;
static struct gk_error err;

/* A context of the caller's own stands for another GPU: selecting any device replaces it. */
static CUcontext callers_context;

static void *driver_function(const char *name)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY), *function = driver ? dlsym(driver, name) : NULL;

    if (!function)
        bail_out(dlerror());
    return function;
}

static void make_callers_context(void)
{
    CUresult (*create)(CUcontext *, unsigned flags, CUdevice) = driver_function("cuCtxCreate_v2");

    if (create(&callers_context, 0, 0) != CUDA_SUCCESS)
        bail_out("no context could be made");
}

static bool has_callers_context(void)
{
    CUresult (*get_current)(CUcontext *) = driver_function("cuCtxGetCurrent");
    CUcontext current;

    return get_current(&current) == CUDA_SUCCESS && current == callers_context;
}

static size_t outputs_of(const struct job *job)
{
    size_t count = 0;

    while (count < MOST_OUTPUTS && job->presets[count])
        count++;
    return count;
}

static int make_recipe(const struct job *job, const char *preset, struct gk_recipe **out)
{
    if (strcmp(preset, "7bpw") == 0) {
        GK_TRY(gk_recipe_create_for_bits("7", out, &err));
        GK_TRY(gk_recipe_limit_types(*out, "q5_0,q8_0", &err));
    } else {
        GK_TRY(gk_recipe_create(preset, out, &err));
    }
    gk_recipe_set_flags(*out, GK_RECIPE_FORCE);
    gk_recipe_set_layout(*out, job->layout);
    return strcmp(preset, "COPY") == 0 ? 0 : gk_recipe_set_imatrix(*out, "imatrix.gguf", &err);
}

static int convert(const struct job *job, const struct gk_model *model, struct gk_device *gpu)
{
    struct gk_recipe *recipes[MOST_OUTPUTS] = { 0 };
    struct gk_plan *plans[MOST_OUTPUTS] = { 0 };
    struct gk_report *reports[MOST_OUTPUTS] = { 0 };
    size_t count = outputs_of(job);

    for (size_t i = 0; i < count; i++)
        if (make_recipe(job, job->presets[i], &recipes[i]))
            bail_out(err.message);

    int status = gk_plans_create(model, recipes, count, "{type}", gpu, plans, &err);
    if (!status)
        status = gk_convert_all_verified(plans, count, gpu, 0, NULL, reports, &err);
    for (size_t i = 0; i < count; i++) {
        gk_report_free(reports[i]);
        gk_plan_free(plans[i]);
        gk_recipe_free(recipes[i]);
    }
    return status;
}

static int run(const struct job *job, struct cuda_faults faults)
{
    struct gk_device *gpu = NULL;
    struct gk_model *model;
    double seconds[2];

    for (size_t i = 0; i < outputs_of(job); i++)
        if (gk_write_file(job->presets[i], PRECIOUS, sizeof PRECIOUS, 0, &err))
            bail_out(err.message);
    if (gk_model_open(&job->input, 1, &model, &err))
        bail_out(err.message);
    give_cuda_faults(faults);
    alarm(120);

    int status = gk_device_open("cuda", job->threads, &gpu, &err);
    if (!status)
        status = outputs_of(job) ? convert(job, model, gpu)
                                 : gk_time_product(model, gk_model_tensor(model, 0), 16, gpu, seconds, &err);
    gk_device_close(gpu);
    gk_model_close(model);
    return status;
}

static void read_output(const char *path, struct contents *out)
{
    FILE *file = fopen(path, "rb");

    if (!file)
        bail_out(path);
    out->size = fread(out->bytes, 1, sizeof out->bytes, file);
    fclose(file);
}

/* Returns how many calls it makes. */
static long rehearse(const struct job *job)
{
    if (run(job, (struct cuda_faults){ 0 }))
        bail_out(err.message);
    for (size_t i = 0; i < outputs_of(job); i++)
        read_output(job->presets[i], &wanted[i]);
    return cuda_tally().calls;
}

/* What is wrong after a run that ended with STATUS, or NULL. */
static const char *complaint(const struct job *job, int status, const char *cause)
{
    if (status && status != GK_EDEVICE && status != GK_ENOMEM)
        return "it blames something else than the GPU";
    if (status && !strstr(err.message, cause))
        return "it does not give the cause";
    if (cuda_tally().held)
        return "it leaks";
    if (!has_callers_context())
        return "it changes the caller's current GPU";
    for (size_t i = 0; i < outputs_of(job); i++) {
        read_output(job->presets[i], &found);

        bool is_new = found.size == wanted[i].size && memcmp(found.bytes, wanted[i].bytes, found.size) == 0;
        bool is_old = found.size == sizeof PRECIOUS && memcmp(found.bytes, PRECIOUS, found.size) == 0;
        if (status ? !is_old : !is_new)
            return "an output is wrong";
    }
    return NULL;
}

static void fail_each_call(const struct job *job, bool for_good)
{
    const char *cause = for_good ? "launch failure" : "out of memory";
    long calls = rehearse(job), failures = 0, wrong = 0;

    for (long nth = 1; nth <= calls; nth++) {
        int status = run(job, (struct cuda_faults){ .nth = nth, .for_good = for_good });
        const char *problem = complaint(job, status, cause);

        failures += status != 0;
        if (problem && wrong++ < 10)
            diag("call %ld: %s: %s", nth, problem, status ? err.message : "it succeeded");
    }
    diag("%ld of %ld calls stop the job", failures, calls);
    ok(!wrong && failures > calls / 2, "%s: any call may fail%s", job->what,
       for_good ? ", and all after it" : "");
}

static void run_short_of_memory(void)
{
    const struct job job = { "", "many.gguf", { "Q4_K_M", "Q8_0" }, GK_LAYOUT_GGUF, 16 };

    rehearse(&job);

    long all_slots = cuda_tally().streams;
    for (size_t memory = 1024 * MIB; memory >= 128 * MIB; memory /= 2) {
        int status = run(&job, (struct cuda_faults){ .memory = memory });

        if (!ok(!status && !complaint(&job, status, "") && cuda_tally().streams < all_slots,
                "with %zu MiB free, fewer slots write the same bytes", memory / MIB))
            diag("%ld of %ld slots: %s", cuda_tally().streams, all_slots, status ? err.message : "");
    }

    int status = run(&job, (struct cuda_faults){ .memory = 8 * MIB });
    ok(status == GK_ENOMEM && !complaint(&job, status, "--device cpu"),
       "with no room for one, the CPU is suggested");
}

int main(void)
{
    static const struct job jobs[] = {
        { "a verified release", "in.gguf", { "IQ2_KT", "Q8_KV", "7bpw" }, GK_LAYOUT_GGUF, 2 },
        { "repacking", "quantized.gguf", { "COPY" }, GK_LAYOUT_MMQ, 2 },
        { "timing a product", "large.gguf", { NULL }, GK_LAYOUT_GGUF, 2 },
    };

    rehearse(&jobs[0]);
    ok(has_callers_context(), "a thread that had no current GPU is left with none");
    make_callers_context();
    for (size_t i = 0; i < GK_COUNT(jobs); i++) {
        rehearse(&jobs[i]);
        ok(has_callers_context(), "%s: the caller keeps its current GPU", jobs[i].what);
        fail_each_call(&jobs[i], false);
        fail_each_call(&jobs[i], true);
    }
    run_short_of_memory();
    return done_testing();
}
