#include "model/transpose.h"

#include <string.h>

#include "base/util.h"

/* Squares are transposed in the vectors that every CPU has, since memory bounds the work. */
#define VECTOR_BYTES 16

/* Each line of the result is finished before the next, since rows that are a power of two apart would evict
 * each other. */
#define CACHE_LINE 64

/* With a constant width, each zip and each copy is one instruction. */
#define SPECIALIZED static inline __attribute__((always_inline))

typedef uint16_t u16x8 __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t u32x4 __attribute__((vector_size(VECTOR_BYTES)));

#ifdef __clang__
#define SHUFFLE(type, a, b, ...) __builtin_shufflevector((type)(a), (type)(b), __VA_ARGS__)
#else
#define SHUFFLE(type, a, b, ...) __builtin_shuffle((type)(a), (type)(b), (type){ __VA_ARGS__ })
#endif

/* The elements of A and B in turn, from their first or their second HALF. */
SPECIALIZED u32x4 zip(u32x4 a, u32x4 b, size_t half, size_t width)
{
    if (width == 4)
        return half ? SHUFFLE(u32x4, a, b, 2, 6, 3, 7) : SHUFFLE(u32x4, a, b, 0, 4, 1, 5);
    return (u32x4)(half ? SHUFFLE(u16x8, a, b, 4, 12, 5, 13, 6, 14, 7, 15)
                        : SHUFFLE(u16x8, a, b, 0, 8, 1, 9, 2, 10, 3, 11));
}

/* A round of zips rotates the bits of each element's number by one, so a few exchange its row and column. */
SPECIALIZED void transpose_square(const uint8_t *from, size_t from_stride, uint8_t *to, size_t to_stride,
                                  size_t width)
{
    const size_t side = VECTOR_BYTES / width;
    u32x4 rows[8], zipped[8];

#pragma GCC unroll 8
    for (size_t i = 0; i < side; i++)
        memcpy(&rows[i], from + i * from_stride, VECTOR_BYTES);
#pragma GCC unroll 3
    for (size_t round = 1; round < side; round *= 2) {
#pragma GCC unroll 8
        for (size_t i = 0; i < side; i++)
            zipped[i] = zip(rows[i / 2], rows[(side + i) / 2], i % 2, width);
#pragma GCC unroll 8
        for (size_t i = 0; i < side; i++)
            rows[i] = zipped[i];
    }
#pragma GCC unroll 8
    for (size_t i = 0; i < side; i++)
        memcpy(to + i * to_stride, &rows[i], VECTOR_BYTES);
}

/* All from FIRST_ROW and FIRST_COL on. */
SPECIALIZED void transpose_singly(struct gk_transposing job, size_t first_row, size_t first_col, size_t width)
{
    for (size_t col = first_col; col < job.cols; col++)
        for (size_t row = first_row; row < job.rows; row++)
            memcpy(job.to + col * job.to_stride + row * width, job.from + row * job.from_stride + col * width,
                   width);
}

SPECIALIZED void transpose_squares(struct gk_transposing job, size_t width)
{
    const size_t side = VECTOR_BYTES / width, band = CACHE_LINE / width;
    size_t rows = job.rows - job.rows % side, cols = job.cols - job.cols % side;

    for (size_t first = 0; first < rows; first += band) {
        /* The processor does not foresee reads that go down the columns. */
        for (size_t row = first + band; row < GK_MIN(first + 2 * band, rows); row++)
            __builtin_prefetch(job.from + row * job.from_stride);
        for (size_t col = 0; col < cols; col += side)
            for (size_t row = first; row < GK_MIN(first + band, rows); row += side)
                transpose_square(job.from + row * job.from_stride + col * width, job.from_stride,
                                 job.to + col * job.to_stride + row * width, job.to_stride, width);
    }
    transpose_singly(job, 0, cols, width);
    job.cols = cols;
    transpose_singly(job, rows, 0, width);
}

void gk_transpose(struct gk_transposing job)
{
    if (job.width == 2)
        transpose_squares(job, 2);
    else if (job.width == 4)
        transpose_squares(job, 4);
    else
        transpose_singly(job, 0, 0, job.width);
}
