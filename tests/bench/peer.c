#include "peer.h"

#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct peer peer_open(const char *path)
{
    void *library = dlopen(path, RTLD_LAZY);
    struct peer peer = { GK_KIND_MAINLINE, library ? dlsym(library, "ggml_quantize_chunk") : NULL };

    if (!peer.quantize)
        errx(2, "%s", dlerror());
    if (dlsym(library, "quantize_iq4_kt"))
        peer.kind = GK_KIND_IK;
    return peer;
}

/* ik_llama.cpp's last argument is a few switches, which are off by default. ggml does not look at it. */
void peer_encode(const struct peer *peer, const struct gk_type *type, const float *weights,
                 const float *importance, uint32_t rows, uint32_t cols, uint8_t *out)
{
    static const uint64_t options;

    peer->quantize((int)type->id, weights, out, 0, rows, cols, importance, &options);
}

struct runner {
    const struct peer *peer;
    const struct gk_type *type;
    const float *weights, *importance;
    uint32_t rows, cols;
    double seconds, rate;
    pthread_t thread;
};

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void *run(void *argument)
{
    struct runner *runner = argument;
    uint8_t *out = malloc(runner->rows * gk_row_bytes(runner->type, runner->cols));
    double start = now(), weights = 0;

    if (!out)
        err(2, NULL);
    do {
        peer_encode(runner->peer, runner->type, runner->weights, runner->importance, runner->rows,
                    runner->cols, out);
        weights += runner->rows * runner->cols;
    } while (now() - start < runner->seconds);
    runner->rate = weights / (now() - start);
    free(out);
    return NULL;
}

double peer_rate(const struct peer *peer, const struct gk_type *type, const float *weights,
                 const float *importance, uint32_t rows, uint32_t cols, double seconds)
{
    static struct runner runners[CPU_SETSIZE];
    struct runner first = { peer, type, weights, importance, 1, cols, 0, 0, 0 };
    double rate = 0;
    cpu_set_t cores;

    if (sched_getaffinity(0, sizeof cores, &cores))
        err(2, NULL);

    /* It builds its tables on first use. */
    run(&first);
    for (int i = 0; i < CPU_COUNT(&cores); i++) {
        runners[i] = (struct runner){ peer, type, weights, importance, rows, cols, seconds, 0, 0 };
        if (pthread_create(&runners[i].thread, NULL, run, &runners[i]))
            errx(2, "cannot start a thread");
    }
    for (int i = 0; i < CPU_COUNT(&cores); i++) {
        pthread_join(runners[i].thread, NULL);
        rate += runners[i].rate;
    }
    return rate;
}

bool is_picked(const struct gk_type *type)
{
    const char *words = getenv("TYPES");

    if (!words)
        return true;
    for (; *words; words += strspn(words, " ")) {
        size_t size = strcspn(words, " ");

        if (size == strlen(type->name) && strncmp(words, type->name, size) == 0)
            return true;
        words += size;
    }
    return false;
}
