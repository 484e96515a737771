/* The kernels' host entry points. They queue work on a stream, and neither allocate nor wait.
 * Device buffers start on a multiple of 16 bytes, and are a multiple of 4 long. */
#ifndef GK_CUDA_LAUNCH_CUH
#define GK_CUDA_LAUNCH_CUH

#include <cuda_runtime.h>

#include "backend/backend.h"
#include "ids.cuh"
#include "warp.cuh"

#define RETURN_IF_FAILED(call)            \
    do {                                  \
        if (cudaError_t failure = (call)) \
            return failure;               \
    } while (0)

/* Converts up to 2^35 weights to the task's gk_decode_target. Sets *REFUSED to 1 if one is out of range. */
cudaError_t gk_launch_decode(const gk_task &task, const uint8_t *in, uint8_t *out, uint32_t *refused,
                             cudaStream_t stream);

/* The same for COUNT rows of a quantized matrix in either layout. An id that is no row's gives zeros, and is
 * refused. */
cudaError_t gk_launch_decode_rows(const gk_matrix &matrix, const uint8_t *weights, id_list ids,
                                  uint32_t count, const gk_type *value_type, uint8_t *out, uint32_t *refused,
                                  cudaStream_t stream);

/* Rows of f32 to encode, fewer than 2^31 weights in all, and gk_encode_scratch_bytes to do it in. */
struct gk_encode_buffers {
    const float *weights;
    const float *importance; /* for each column, or null */
    uint8_t *scratch, *out;

    /* Only for a trellis type: its book, and room for as many floats as there are weights. */
    const gk_trellis_book *book = nullptr;
    float *emphasis = nullptr;
};

size_t gk_encode_scratch_bytes(size_t weights);
cudaError_t gk_launch_encode(const gk_task &task, const gk_encode_buffers &buffers, cudaStream_t stream);

/* After that, with the same buffers: rounds with the task's compensation. DECODED is what the output decodes
 * to. It is overwritten, and so are GK_RECODE_SLACK floats after it. */
constexpr size_t GK_RECODE_SLACK = GK_STEP * GK_MOST_USED_RANK;
cudaError_t gk_launch_recode(const gk_task &task, const gk_encode_buffers &buffers, float *decoded,
                             cudaStream_t stream);

/* Writes GK_DISTANCE_PARTS distances, which add up to that between two runs of the task's shape. */
constexpr unsigned GK_DISTANCE_PARTS = 256;
cudaError_t gk_launch_compare(const gk_task &task, const float *reference, const float *decoded,
                              const float *importance, gk_distance *parts, cudaStream_t stream);

/* A comparison's rows as f32. Without a reference, both are the file's. */
struct gk_examined_buffers {
    const float *reference, *decoded;
    const float *importance; /* for each column, or null */
    float *activations;      /* [batch][cols], to be filled if the comparison has kernels */
    gk_findings *findings;
};

/* The first COUNT of gk_probe_activation. */
cudaError_t gk_launch_probes(float *out, size_t count, uint32_t seed, cudaStream_t stream);

/* IDS[COUNT] go through EXPERTS again and again. */
cudaError_t gk_launch_probe_ids(uint32_t *ids, uint32_t count, uint32_t experts, cudaStream_t stream);

/* Fills in all the findings but the kernels' products. */
cudaError_t gk_launch_examine(const gk_comparison &comparison, const gk_examined_buffers &buffers,
                              cudaStream_t stream);

/* IN and OUT need no alignment, and may not overlap. */
cudaError_t gk_launch_repack(const gk_repacking &repacking, const uint8_t *in, uint8_t *out,
                             cudaStream_t stream);

/* Unlike the rest, this allocates and waits. WEIGHTS are on the host, and SECONDS is by layout. */
cudaError_t gk_time_layouts(const gk_matrix &matrix, const uint8_t *weights, uint32_t batch,
                            double seconds[2]);

/* Succeeds if this build has code that the current device can run. */
cudaError_t gk_probe_kernels();

#endif
