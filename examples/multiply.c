/* multiply MODEL TENSOR
 * Multiplies a quantized matrix, in either layout, by a vector of ones, and so prints the sum of each row.
 *
 *     cc multiply.c $(pkg-config --cflags --libs ggufkit) \
 *         -I/usr/local/cuda/include -L/usr/local/cuda/lib64 -lcudart
 */
#include <cuda_runtime_api.h>
#include <err.h>
#include <ggufkit.h>
#include <stdio.h>
#include <stdlib.h>

static void must(cudaError_t result)
{
    if (result != cudaSuccess)
        errx(2, "%s", cudaGetErrorString(result));
}

/* The library wants lengths that are multiples of 16. */
static void *on_device(const void *from, size_t bytes)
{
    void *memory;

    must(cudaMalloc(&memory, (bytes + 15) / 16 * 16));
    if (from)
        must(cudaMemcpy(memory, from, bytes, cudaMemcpyHostToDevice));
    return memory;
}

int main(int argc, char **argv)
{
    struct gk_model *model;
    struct gk_matrix matrix;
    struct gk_error error;

    if (argc != 3)
        errx(2, "usage: multiply MODEL TENSOR");
    if (gk_model_open((const char *const *)argv + 1, 1, &model, &error))
        errx(2, "%s", error.message);

    const struct gk_tensor *tensor = gk_model_find_tensor(model, argv[2]);
    if (!tensor)
        errx(2, "there is no tensor %s", argv[2]);
    gk_matrix_of(tensor, &matrix);

    size_t inputs = matrix.experts * matrix.cols, outputs = matrix.experts * matrix.rows;
    void *bytes = malloc(tensor->bytes);
    float *ones = calloc(inputs, sizeof *ones), *sums = calloc(outputs, sizeof *sums);
    if (!bytes || !ones || !sums)
        err(2, NULL);
    if (gk_model_read(model, tensor, bytes, &error))
        errx(2, "%s", error.message);
    for (size_t i = 0; i < inputs; i++)
        ones[i] = 1;

    size_t scratch_bytes = gk_multiply_scratch(&matrix, 1);
    struct gk_queue queue = { .stream = NULL,
                              .scratch = on_device(NULL, scratch_bytes),
                              .scratch_bytes = scratch_bytes };
    float *out = on_device(NULL, outputs * sizeof *out);
    if (gk_queue_multiply(&queue, &matrix, on_device(bytes, tensor->bytes), gk_type_by_name("F32"),
                          on_device(ones, inputs * sizeof *ones), 1, GK_KERNEL_AUTO, out, &error))
        errx(2, "%s", error.message);
    must(cudaMemcpy(sums, out, outputs * sizeof *out, cudaMemcpyDeviceToHost));
    for (size_t i = 0; i < outputs; i++)
        printf("%g\n", sums[i]);

    free(bytes);
    free(ones);
    free(sums);
    gk_model_close(model);
    return 0;
}
