/* A transposed stage holds the model's rows as they come, cut into strips of columns. Each strip lies in one
 * piece, and becomes whole rows of the folder's tensor only as it is written. So both steps run through
 * memory in order, and transposing is done in the cache. */
#include "convert/export/stages.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/util.h"
#include "model/transpose.h"

/* A single stage may be larger. */
#define MOST_HELD_BYTES ((size_t)160 << 20)

/* Of a row, in one strip. Threads that fill alternate rows share no cache line. */
#define STRIP_BYTES 64

/* Writing in pieces bounds the pages of a mapped file that count as this process's. */
#define PIECE_BYTES ((size_t)1 << 19)

static size_t size_of(const struct gk_stage *stage)
{
    return (stage->end - stage->first) * stage->width;
}

/* Not from malloc, which would keep what is freed for each thread that has ever begun a stage. */
static uint8_t *map_stage(const struct gk_stage *stage)
{
    void *bytes = mmap(NULL, size_of(stage), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    return bytes == MAP_FAILED ? NULL : bytes;
}

static void unmap_stage(const struct gk_stage *stage)
{
    if (stage->bytes)
        munmap(stage->bytes, size_of(stage));
}

static size_t piece_bytes(const struct gk_stage *stage)
{
    size_t strip = stage->stride * STRIP_BYTES;

    return strip ? GK_MAX(PIECE_BYTES / strip, 1) * strip : PIECE_BYTES;
}

static int write_piece(const struct gk_stage *stage, struct gk_place place, size_t at, size_t size,
                       struct gk_error *err)
{
    uint64_t offset = place.offset + stage->first * stage->width + at;
    size_t width = stage->width, strip = stage->stride * STRIP_BYTES;

    if (!strip)
        return gk_output_write(place.output, offset, stage->bytes + at, size, err);

    uint8_t *piece = malloc(size);
    if (!piece)
        return gk_fail_memory(err);
    for (size_t done = 0; done < size; done += strip) {
        size_t row_bytes = GK_MIN(strip, size - done) / stage->stride;

        gk_transpose((struct gk_transposing){ .from = stage->bytes + at + done,
                                              .to = piece + done,
                                              .rows = stage->stride,
                                              .cols = row_bytes / width,
                                              .width = width,
                                              .from_stride = row_bytes,
                                              .to_stride = stage->stride * width });
    }

    int status = gk_output_write(place.output, offset, piece, size, err);
    free(piece);
    return status;
}

static struct gk_stage *next_to_write(const struct gk_staging *staging)
{
    for (size_t i = staging->oldest; !staging->failed && i < staging->begun; i++)
        if (!staging->stages[i].awaited && staging->stages[i].taken < size_of(&staging->stages[i]))
            return &staging->stages[i];
    return NULL;
}

/* Here and in the next two, the lock is held. */
static int write_complete_stages(struct gk_staging *staging, struct gk_error *err)
{
    for (struct gk_stage *stage; (stage = next_to_write(staging));) {
        size_t at = stage->taken, size = GK_MIN(piece_bytes(stage), size_of(stage) - at);

        stage->taken += size;
        pthread_mutex_unlock(&staging->lock);

        int status = write_piece(stage, staging->places[stage->tensor], at, size, err);
        pthread_mutex_lock(&staging->lock);
        GK_TRY(status);
        if ((stage->written += size) == size_of(stage))
            pthread_cond_broadcast(&staging->changed);
    }
    return 0;
}

/* Returns the memory of a written stage of that SIZE, if there is one, and frees that of other sizes. New
 * pages would cost about as much as writing them to the file does. */
static uint8_t *reclaim(struct gk_staging *staging, size_t size)
{
    uint8_t *found = NULL;

    for (size_t i = staging->oldest; !found && i < staging->begun; i++) {
        struct gk_stage *stage = &staging->stages[i];

        if (!stage->bytes || stage->written < size_of(stage))
            continue;
        if (size_of(stage) == size)
            found = stage->bytes;
        else
            unmap_stage(stage);
        stage->bytes = NULL;
        staging->held_bytes -= size_of(stage);
    }
    while (staging->oldest < staging->begun && !staging->stages[staging->oldest].bytes)
        staging->oldest++;
    return found;
}

static int begin_if_there_is_room(struct gk_staging *staging, struct gk_error *err)
{
    struct gk_stage *stage = &staging->stages[staging->begun];
    size_t size = size_of(stage);

    stage->bytes = reclaim(staging, size);
    if (!stage->bytes && staging->held_bytes && staging->held_bytes + size > MOST_HELD_BYTES)
        return 0;
    if (!stage->bytes && !(stage->bytes = map_stage(stage)))
        return gk_fail_memory(err);
    staging->begun++;
    staging->held_bytes += size;
    pthread_cond_broadcast(&staging->changed);
    return 0;
}

/* Stages begin in order. So every chunk of those that hold memory is in some worker's hands, and the wait
 * ends even if the job is stopped. */
int gk_begin_stage(struct gk_staging *staging, size_t index, bool *is_ready, struct gk_error *err)
{
    int status;

    pthread_mutex_lock(&staging->lock);
    while (!(status = write_complete_stages(staging, err))) {
        if (!staging->failed && staging->begun == index)
            status = begin_if_there_is_room(staging, err);
        if (status || staging->failed || staging->begun > index)
            break;
        pthread_cond_wait(&staging->changed, &staging->lock);
    }
    *is_ready = staging->begun > index;
    pthread_mutex_unlock(&staging->lock);
    return status;
}

static void fill_strips(const struct gk_stage *stage, struct gk_staged_rows rows)
{
    size_t row_bytes = size_of(stage) / stage->stride, first = rows.window.col * stage->width;
    size_t given = rows.window.cols * stage->width;

    for (size_t at = 0; at < given; at += STRIP_BYTES) {
        size_t size = GK_MIN(STRIP_BYTES, row_bytes - first - at);
        uint8_t *strip = stage->bytes + (first + at) * stage->stride;

        for (size_t row = 0; row < rows.window.rows; row++) {
            uint8_t *to = strip + (rows.starts[row] - stage->first) * size;

            if (at + (size_t)2 * STRIP_BYTES <= given)
                __builtin_prefetch(to + stage->stride * STRIP_BYTES, 1);
            /* A constant size needs no call. */
            if (size == STRIP_BYTES)
                memcpy(to, rows.weights + row * given + at, STRIP_BYTES);
            else
                memcpy(to, rows.weights + row * given + at, size);
        }
    }
}

/* With a constant WIDTH, each copy is one instruction. */
static inline __attribute__((always_inline)) void spread(const struct gk_stage *stage,
                                                         struct gk_staged_rows rows, size_t width)
{
    for (size_t row = 0; row < rows.window.rows; row++) {
        uint8_t *to = stage->bytes + (rows.starts[row] - stage->first) * width;

        for (size_t col = 0; col < rows.window.cols; col++, rows.weights += width)
            memcpy(to + rows.steps[col] * (int64_t)width, rows.weights, width);
    }
}

int gk_stage_rows(struct gk_staging *staging, size_t index, struct gk_staged_rows rows, struct gk_error *err)
{
    struct gk_stage *stage = &staging->stages[index];

    if (stage->stride)
        fill_strips(stage, rows);
    else if (stage->width == 2)
        spread(stage, rows, 2);
    else
        spread(stage, rows, 4);

    pthread_mutex_lock(&staging->lock);
    if (!(stage->awaited -= (uint64_t)rows.window.rows * rows.window.cols))
        pthread_cond_broadcast(&staging->changed);

    int status = write_complete_stages(staging, err);
    pthread_mutex_unlock(&staging->lock);
    return status;
}

void gk_abandon_staging(struct gk_staging *staging)
{
    pthread_mutex_lock(&staging->lock);
    staging->failed = true;
    pthread_cond_broadcast(&staging->changed);
    pthread_mutex_unlock(&staging->lock);
}

void gk_free_staging(struct gk_staging *staging)
{
    for (size_t i = staging->oldest; i < staging->begun; i++)
        unmap_stage(&staging->stages[i]);
    pthread_cond_destroy(&staging->changed);
    pthread_mutex_destroy(&staging->lock);
}
