/* Timing products as an engine meets them: in a CUDA graph, with weights that the L2 cache does not hold. */
#ifndef BENCH_GRAPHS_CUH
#define BENCH_GRAPHS_CUH

#include <math.h>
#include <time.h>

#include "gpu.cuh"
#include "multiply/multiply.cuh"

constexpr size_t MOST_COPIES = 256;

/* So many copies of a matrix that the cache holds none when its turn comes. */
static inline uint32_t copies_for(size_t bytes, size_t least)
{
    size_t enough = GK_MAX(pieces_of(200 << 20, bytes), least);

    return (uint32_t)GK_MIN(enough, MOST_COPIES);
}

static inline double microseconds_now()
{
    timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

/* QUEUE starts a graph of so many PRODUCTS. The host's clock serves all sides alike. Short graphs are queued
 * several at a time, so that starting and waiting count for little. The first runs are warm-up. */
template <typename Queue> static double microseconds_of(size_t products, Queue queue)
{
    constexpr int WARM_UP = 3, RUNS = 9;
    double times[WARM_UP + RUNS];

    for (int run = 0; run < WARM_UP + RUNS; run++) {
        int graphs = run >= WARM_UP && times[WARM_UP - 1] * (double)products < 2000 ? 8 : 1;
        double start = microseconds_now();

        for (int n = 0; n < graphs; n++)
            queue();
        MUST(cudaDeviceSynchronize());
        times[run] = (microseconds_now() - start) / (double)(graphs * products);
    }
    return median(times + WARM_UP, RUNS);
}

template <typename QueueCopy>
static double microseconds_in_graph(cudaStream_t stream, size_t copies, QueueCopy queue_copy)
{
    cudaGraph_t graph;
    cudaGraphExec_t ready;

    MUST(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
    for (size_t copy = 0; copy < copies; copy++)
        queue_copy(copy);
    MUST(cudaStreamEndCapture(stream, &graph));
    MUST(cudaGraphInstantiate(&ready, graph));

    double time = microseconds_of(copies, [&] { MUST(cudaGraphLaunch(ready, stream)); });
    MUST(cudaGraphExecDestroy(ready));
    MUST(cudaGraphDestroy(graph));
    return time;
}

/* The squared difference of two arrays on the device, over the square of the second. */
static inline double squared_error_of(const float *found, const float *wanted, size_t count)
{
    float *got = (float *)malloc(2 * sizeof(float) * count), *want = got + count;
    double error = 0, norm = 0;

    if (!got)
        err(2, NULL);
    MUST(cudaMemcpy(got, found, count * sizeof *got, cudaMemcpyDeviceToHost));
    MUST(cudaMemcpy(want, wanted, count * sizeof *want, cudaMemcpyDeviceToHost));
    for (size_t at = 0; at < count; at++) {
        error += (double)(got[at] - want[at]) * (got[at] - want[at]);
        norm += (double)want[at] * want[at];
    }
    free(got);
    return error / norm;
}

/* Rounding explains less than this. */
constexpr double MOST_SQUARED_ERROR = 2e-3;

struct speedups {
    double log_sum = 0, worst = INFINITY;
    unsigned count = 0;

    void add(double speedup)
    {
        log_sum += log(speedup);
        worst = fmin(worst, speedup);
        count++;
    }

    void print(const char *ours, const char *theirs) const
    {
        if (count)
            printf("%s against %s: geometric mean %.2fx, worst %.2fx, of %u\n", ours, theirs,
                   exp(log_sum / count), worst, count);
    }
};

#endif
