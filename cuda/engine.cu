/* The kernels behind each call for engines. Encoding passes through the scratch a slab of whole bands at a
 * time, so the scratch does not grow with the matrix. */
#include "backend/engine.h"

#include "base/error.h"
#include "base/util.h"
#include "multiply/multiply.cuh"

namespace
{

constexpr size_t SLAB_WEIGHTS = 8 << 20, PART_ALIGNMENT = 256;

uint32_t slab_rows(const gk_matrix &matrix)
{
    size_t bands = GK_MAX(SLAB_WEIGHTS / matrix.cols / GK_TILE_ROWS, 1);

    return (uint32_t)GK_MIN(matrix.rows, bands * GK_TILE_ROWS);
}

/* The scratch has a slab's rows, its weights as f32, and the encoder's own. */
struct scratch_parts {
    size_t weights_at, encoder_at, end;

    explicit scratch_parts(const gk_matrix &matrix)
    {
        size_t weights = slab_rows(matrix) * matrix.cols;

        weights_at = gk_round_up(slab_rows(matrix) * gk_row_bytes(matrix.type, matrix.cols), PART_ALIGNMENT);
        encoder_at = weights_at + gk_round_up(weights * sizeof(float), PART_ALIGNMENT);
        end = encoder_at + gk_encode_scratch_bytes(weights);
    }
};

struct slab {
    gk_matrix matrix;
    size_t expert, weights_at, values_at; /* the last two are in bytes */
};

template <typename Take> cudaError_t for_each_slab(const gk_request &request, Take take)
{
    const gk_matrix &all = request.matrix;

    for (size_t expert = 0; expert < all.experts; expert++)
        for (size_t row = 0; row < all.rows; row += slab_rows(all)) {
            size_t before = expert * all.rows + row;
            size_t rows = GK_MIN(slab_rows(all), all.rows - row);
            slab part = { { all.type, all.layout, rows, all.cols, 1 },
                          expert,
                          before * gk_row_bytes(all.type, all.cols),
                          before * gk_row_bytes(request.value_type, all.cols) };

            RETURN_IF_FAILED(take(part));
        }
    return cudaSuccess;
}

gk_task task_for(const gk_matrix &matrix, const gk_type *from, const gk_type *to)
{
    return { from,  to,     (uint32_t)(matrix.experts * matrix.rows), (uint32_t)matrix.cols, 1, nullptr,
             false, nullptr };
}

/* Copies it, if it has that layout already. */
cudaError_t repack(const gk_matrix &matrix, const uint8_t *in, gk_layout to, uint8_t *out,
                   cudaStream_t stream)
{
    return matrix.layout == to
               ? cudaMemcpyAsync(out, in, gk_matrix_bytes(&matrix), cudaMemcpyDeviceToDevice, stream)
               : gk_launch_repack(gk_repacking_for(&matrix, to), in, out, stream);
}

id_list ids_of(const gk_request &request, uint64_t limit)
{
    return { request.ids, gk_id_of(request.id_type) == GK_TYPE_I64, (uint32_t)limit };
}

cudaError_t decode(const gk_request &request, cudaStream_t stream)
{
    const gk_matrix &matrix = request.matrix;
    const uint8_t *in = (const uint8_t *)request.in;
    uint8_t *out = (uint8_t *)request.out;
    uint32_t rows = (uint32_t)(matrix.experts * matrix.rows);

    if (matrix.layout == GK_LAYOUT_GGUF && !request.ids)
        return gk_launch_decode(task_for(matrix, matrix.type, request.value_type), in, out, request.refused,
                                stream);
    return gk_launch_decode_rows(matrix, in, ids_of(request, rows), request.ids ? request.batch : rows,
                                 request.value_type, out, request.refused, stream);
}

cudaError_t encode(const gk_request &request, uint8_t *scratch, cudaStream_t stream)
{
    gk_encoding encoding = gk_encoding_of(gk_id_of(request.matrix.type), request.effort);
    scratch_parts parts(request.matrix);

    return for_each_slab(request, [&](slab part) {
        gk_task task = task_for(part.matrix, request.value_type, part.matrix.type);
        const float *importance = request.importance ? request.importance + part.expert * task.cols : nullptr;

        task.encoding = &encoding;
        task.has_importance = importance;
        part.matrix.layout = GK_LAYOUT_GGUF;

        const uint8_t *values = (const uint8_t *)request.in + part.values_at;
        uint8_t *weights = scratch + parts.weights_at, *out = (uint8_t *)request.out + part.weights_at;
        gk_encode_buffers buffers = { (float *)weights, importance, scratch + parts.encoder_at, scratch };

        RETURN_IF_FAILED(gk_launch_decode(task, values, weights, request.refused, stream));
        RETURN_IF_FAILED(gk_launch_encode(task, buffers, stream));
        return repack(part.matrix, scratch, request.matrix.layout, out, stream);
    });
}

gpu_product product_of(const gk_request &request, uint8_t *scratch)
{
    gpu_product product(gk_product_for(&request.matrix, request.value_type, request.batch, request.kernel));

    product.top_k = request.top_k;
    product.weights = (const uint8_t *)request.in;
    product.activations = (const uint8_t *)request.activations;
    product.scratch = scratch;
    product.out = request.out;
    product.out_type = gk_id_of(request.out_type);
    product.bias = request.bias;
    product.ids = ids_of(request, product.experts);
    return product;
}

cudaError_t carry_out(const gk_request &request, uint8_t *scratch, cudaStream_t stream)
{
    switch (request.operation) {
    case GK_DECODE:
    case GK_LOOK_UP:
        return decode(request, stream);
    case GK_ENCODE:
        return encode(request, scratch, stream);
    case GK_REPACK:
        return repack(request.matrix, (const uint8_t *)request.in, request.to, (uint8_t *)request.out,
                      stream);
    default:
        return gk_launch_multiply(product_of(request, scratch), stream);
    }
}

} // namespace

size_t gk_cuda_scratch_bytes(const gk_request *request)
{
    switch (request->operation) {
    case GK_ENCODE:
        return scratch_parts(request->matrix).end;
    case GK_MULTIPLY:
    case GK_ROUTE:
        return gk_multiply_scratch_bytes(product_of(*request, nullptr));
    default:
        return 0;
    }
}

int gk_cuda_queue(const gk_request *request, const gk_queue *queue, gk_error *err)
{
    cudaError_t failure = carry_out(*request, (uint8_t *)queue->scratch, (cudaStream_t)queue->stream);

    if (!failure)
        return 0;
    cudaGetLastError();
    return gk_fail(err, GK_EDEVICE, "the GPU did not take the work: %s", cudaGetErrorString(failure));
}
