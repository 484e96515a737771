/* Timing kernels, for the benchmarks. */
#ifndef BENCH_GPU_CUH
#define BENCH_GPU_CUH

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"
#include "launch.cuh"
#include "synth.h"

#define MUST(call) must(call, #call)

static inline void must(cudaError_t result, const char *call)
{
    if (result != cudaSuccess)
        errx(2, "%s: %s", call, cudaGetErrorString(result));
}

static inline uint8_t *device_bytes(size_t size)
{
    uint8_t *bytes;

    MUST(cudaMalloc(&bytes, size));
    return bytes;
}

/* Sorts VALUES. */
static inline double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values,
          [](const void *a, const void *b) { return GK_COMPARE(*(const double *)a, *(const double *)b); });
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* The median time of what LAUNCH queues on the default stream, after one run to warm up. */
template <int RUNS = 9, typename Launch> static double seconds_of(Launch launch)
{
    cudaEvent_t marks[RUNS + 1];
    double seconds[RUNS];

    for (cudaEvent_t &mark : marks)
        MUST(cudaEventCreate(&mark));
    for (cudaEvent_t mark : marks) {
        MUST(launch());
        MUST(cudaEventRecord(mark));
    }
    MUST(cudaDeviceSynchronize());
    for (int run = 0; run < RUNS; run++) {
        float milliseconds;
        MUST(cudaEventElapsedTime(&milliseconds, marks[run], marks[run + 1]));
        seconds[run] = milliseconds / 1e3;
    }
    for (cudaEvent_t mark : marks)
        MUST(cudaEventDestroy(mark));
    return median(seconds, RUNS);
}

/* Seeded rows on the device. A few hundred distinct ones, repeated, are as slow as any. */
static inline void fill_rows(uint8_t *device, const gk_type *type, size_t rows, size_t cols)
{
    size_t distinct = GK_MIN(rows, 256), row_bytes = gk_row_bytes(type, cols);
    uint8_t *host = (uint8_t *)malloc(distinct * row_bytes);

    if (!host)
        err(2, NULL);
    synth_rows(type, distinct, cols, 1, host);
    MUST(cudaMemcpy(device, host, distinct * row_bytes, cudaMemcpyHostToDevice));
    for (size_t done = distinct; done < rows; done *= 2)
        MUST(cudaMemcpy(device + done * row_bytes, device, GK_MIN(done, rows - done) * row_bytes,
                        cudaMemcpyDeviceToDevice));
    free(host);
}

static inline void print_gpu()
{
    cudaDeviceProp properties;

    MUST(cudaGetDeviceProperties(&properties, 0));
    printf("%s\n", properties.name);
}

#endif
