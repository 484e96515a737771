/* Matrices of any shape are transposed, and threads that share panels get the right rows. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"
#include "codec/types.h"
#include "model/packed/panels.h"
#include "model/transpose.h"
#include "model/view.h"
#include "model/weight_view.h"
#include "synth.h"
#include "tap.h"

#define MOST_SIDE 70
#define MOST_STRIDE (MOST_SIDE * 8 + 16)

/* As it is stored. That is more than one panel, and too wide to be read whole for one. */
#define COLS 4501
#define ROWS 1003
#define CHUNK_ROWS 73
#define CHUNKS ((COLS - 1) / CHUNK_ROWS + 1)
#define MATRICES 6
#define THREADS 6

static bool transposes(size_t width, uint64_t *seed)
{
    static uint8_t from[MOST_SIDE * MOST_STRIDE], to[sizeof from], wanted[sizeof from];
    struct gk_transposing job = { .from = from, .to = to, .width = width };

    job.rows = synth_next(seed) % MOST_SIDE;
    job.cols = synth_next(seed) % MOST_SIDE;
    job.from_stride = job.cols * width + synth_next(seed) % 16;
    job.to_stride = job.rows * width + synth_next(seed) % 16;
    for (size_t i = 0; i < sizeof from; i++) {
        from[i] = (uint8_t)synth_next(seed);
        to[i] = wanted[i] = 0xaa;
    }
    for (size_t row = 0; row < job.rows; row++)
        for (size_t col = 0; col < job.cols; col++)
            memcpy(wanted + col * job.to_stride + row * width, from + row * job.from_stride + col * width,
                   width);
    gk_transpose(job);
    return memcmp(to, wanted, sizeof to) == 0;
}

static struct gk_model *model;
static struct gk_panels *panels;
static struct gk_tensor matrices[MATRICES];
static _Atomic uint64_t next_chunk, words_read, wrong, failures;
static uint64_t bad_row = UINT64_MAX, chunks;

static uint32_t word_at(uint64_t matrix, uint64_t row, uint64_t col)
{
    return (uint32_t)((matrix * ROWS + row) * COLS + col);
}

static int read_stored(const struct gk_model *unused, const struct gk_tensor *tensor, struct gk_window window,
                       struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    uint32_t *words = (uint32_t *)out;

    (void)unused, (void)reader;
    if (bad_row - window.row < window.rows)
        return gk_fail(err, GK_ESYSTEM, "a bad row");
    for (uint64_t row = window.row; row < window.row + window.rows; row++)
        for (uint64_t col = window.col; col < window.col + window.cols; col++)
            *words++ = word_at(tensor->offset, row, col);
    words_read += (uint64_t)window.rows * window.cols;
    return 0;
}

/* Takes chunks from as many matrices in turn as *ARGUMENT says. */
static void *read_chunks(void *argument)
{
    const size_t count = *(const size_t *)argument;
    uint32_t *words = malloc(sizeof *words * CHUNK_ROWS * ROWS);
    struct gk_error err;

    for (uint64_t chunk; words && (chunk = next_chunk++) < chunks;) {
        struct gk_window window = { chunk / count * CHUNK_ROWS, 0, 0, ROWS };

        window.rows = (uint32_t)GK_MIN(CHUNK_ROWS, COLS - window.row);
        if (gk_read_by_panels(panels, model, &matrices[chunk % count], window, NULL, (uint8_t *)words,
                              &err)) {
            failures++;
            continue;
        }
        for (uint64_t i = 0; i < (uint64_t)window.rows * ROWS; i++)
            if (words[i] != word_at(chunk % count, i % ROWS, window.row + i / ROWS))
                wrong++;
    }
    wrong += !words;
    free(words);
    return NULL;
}

static void read_on_threads(size_t count, uint64_t chunks_of_each)
{
    pthread_t threads[THREADS];

    chunks = count * chunks_of_each;
    next_chunk = words_read = wrong = failures = 0;
    for (size_t i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, read_chunks, &count))
            bail_out("a thread could not be started");
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void make_matrices(void)
{
    static const struct gk_view stored = { .read = read_stored };
    struct gk_error err;

    if (!(model = calloc(1, sizeof *model)) || !(panels = gk_make_panels(model)))
        bail_out("memory ran out");
    for (size_t i = 0; i < MATRICES; i++) {
        matrices[i] = (struct gk_tensor){ .type = gk_type_by_id(GK_TYPE_I32), .offset = i, .view = &stored };
        gk_set_shape(&matrices[i], 2, (uint64_t[]){ COLS, ROWS });
        if (gk_view_transpose(model, &matrices[i], &err))
            bail_out(err.message);
    }
}

int main(void)
{
    uint64_t seed = 1;

    for (size_t width = 1; width <= 8; width *= 2) {
        bool is_right = true;

        for (int trial = 0; trial < 100; trial++)
            is_right &= transposes(width, &seed);
        ok(is_right, "elements of %zu bytes are transposed, and nothing else is written", width);
    }

    make_matrices();
    bad_row = ROWS / 2;
    read_on_threads(1, CHUNKS);
    ok(failures == CHUNKS, "every chunk that needs a bad row fails");
    bad_row = UINT64_MAX;
    read_on_threads(1, CHUNKS);
    ok(!failures && !wrong, "a panel that failed is filled anew");
    /* A thread that is held up may find its panel gone. */
    ok(words_read >= (uint64_t)ROWS * COLS && words_read <= (uint64_t)4 * ROWS * COLS,
       "chunks share their reads");
    read_on_threads(MATRICES, 3);
    ok(!failures && !wrong, "more matrices than panels may be read at once");
    gk_model_close(model);
    return done_testing();
}
