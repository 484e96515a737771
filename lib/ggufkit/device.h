/* The GPU or the CPU that runs a job. Programs include this through ggufkit.h. */
#ifndef GGUFKIT_DEVICE_H
#define GGUFKIT_DEVICE_H

struct gk_device;

/* NAME is auto, cpu[:portable|avx2|avx512|neon] or cuda[:N]. THREADS 0 means one a core, within any CPU
 * quota. A device runs one job at a time. */
int gk_device_open(const char *name, unsigned threads, struct gk_device **out, struct gk_error *err);
void gk_device_close(struct gk_device *device);

/* "cpu" or "cuda:N"; and a line that says what it is and, after auto, why it was chosen. */
const char *gk_device_name(const struct gk_device *device);
const char *gk_device_description(const struct gk_device *device);

/* Called on the thread that started a job, several times a second and at its end, with counts of
 * weights. Returning false cancels the job. */
typedef bool gk_progress_fn(void *context, uint64_t done, uint64_t total);
void gk_device_on_progress(struct gk_device *device, gk_progress_fn *progress, void *context);

/* What those counts are of. */
enum gk_phase {
    GK_PHASE_WEIGHTS = 0,   /* the job's own passes over the weights */
    GK_PHASE_HASHING = 1,   /* bytes of files that are still to be hashed */
    GK_PHASE_COMPARING = 2, /* one step in finding out whether an earlier file may be kept or replaced */
    GK_PHASE_REFINING = 3   /* weights of one output, which are rounded while the model runs */
};

enum gk_phase gk_device_phase(const struct gk_device *device);

/* The families of matrix kernels that inference engines run on quantized weights. */
enum gk_kernel {
    GK_KERNEL_AUTO = 0,     /* mmvq or mmq, by the number of vectors; for tiles, GK_KERNEL_TILE */
    GK_KERNEL_DMMV = 1,     /* float activations, a vector at a time */
    GK_KERNEL_MMVQ = 2,     /* Q8_1 activations, up to 8 vectors at a time */
    GK_KERNEL_MMQ = 3,      /* Q8_1 activations, many vectors at a time, on tensor cores */
    GK_KERNEL_MMQ_DP4A = 4, /* the same without tensor cores */

    /* For GK_LAYOUT_MMQ. Where the GPU cannot run wgmma, mma stands in, and fma for that. */
    GK_KERNEL_TILE = 5,       /* the fastest of them */
    GK_KERNEL_TILE_WGMMA = 6, /* bf16 on Hopper's tensor cores */
    GK_KERNEL_TILE_MMA = 7,   /* bf16 on those of sm_80 and newer */
    GK_KERNEL_TILE_FMA = 8    /* f32, without tensor cores */
};

#endif
