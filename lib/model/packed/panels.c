#include "model/packed/panels.h"

#include <pthread.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"

/* One holds the chunks of 16 workers on a GPU. The others are for those who are ahead or behind. */
#define PANEL_BYTES ((size_t)16 << 20)
#define PANELS 4

/* A thread fills a strip of a panel's columns at a time. Each strip lies in one piece, row after row. */
#define STRIP_BYTES ((size_t)256 << 10)
#define LEAST_STRIP_COLS 16

/* A matrix that has fewer chunks gains too little for a panel. */
#define LEAST_CHUNKS 3

struct panel {
    const struct gk_tensor *tensor; /* NULL if it holds nothing, or a strip could not be read */
    struct gk_window window;
    uint32_t strip_cols, taken_cols, filled_cols;
    unsigned users;
    uint64_t last_use;
};

struct gk_panels {
    pthread_mutex_t lock; /* guards all but the bytes */
    pthread_cond_t changed;
    uint64_t uses;
    struct panel all[PANELS];
    uint8_t bytes[PANELS][PANEL_BYTES];
};

struct reading {
    struct gk_panels *panels;
    const struct gk_model *model;
    const struct gk_tensor *tensor;
    struct gk_reader *reader;
    struct gk_error *err;
};

struct gk_panels *gk_make_panels(struct gk_model *model)
{
    struct gk_panels *panels = gk_model_allocate(model, sizeof *panels);

    if (panels) {
        panels->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        panels->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    }
    return panels;
}

/* The rows of the panel that has ROW. A matrix is cut evenly. */
static struct gk_window panel_around(const struct gk_tensor *tensor, uint64_t row)
{
    uint64_t most = PANEL_BYTES / gk_row_bytes(tensor->type, tensor->shape[0]);
    uint64_t count = (tensor->rows - 1) / most + 1, rows = (tensor->rows - 1) / count + 1;

    row -= row % rows;
    return (struct gk_window){ row, 0, (uint32_t)GK_MIN(rows, tensor->rows - row),
                               (uint32_t)tensor->shape[0] };
}

/* NULL if all are in use for other rows. */
static struct panel *find_panel(struct gk_panels *panels, const struct gk_tensor *tensor,
                                struct gk_window window)
{
    struct panel *oldest = NULL;

    for (struct panel *panel = panels->all; panel < panels->all + PANELS; panel++) {
        if (panel->tensor == tensor && panel->window.row == window.row)
            return panel;
        if (!panel->users && (!oldest || panel->last_use < oldest->last_use))
            oldest = panel;
    }

    uint64_t cols = STRIP_BYTES / gk_row_bytes(tensor->type, window.rows) + 1;
    if (oldest)
        *oldest = (struct panel){ .tensor = tensor,
                                  .window = window,
                                  .strip_cols = (uint32_t)gk_round_up(cols, LEAST_STRIP_COLS) };
    return oldest;
}

static struct gk_window strip_at(const struct panel *panel, uint32_t col)
{
    return (struct gk_window){ panel->window.row, col, panel->window.rows,
                               GK_MIN(panel->strip_cols, panel->window.cols - col) };
}

static uint8_t *bytes_of(const struct reading *reading, const struct panel *panel, struct gk_window strip)
{
    return reading->panels->bytes[panel - reading->panels->all] +
           strip.rows * gk_row_bytes(reading->tensor->type, strip.col);
}

/* Takes strips until none is left, and waits for those that others took. The lock is held. */
static int fill(const struct reading *reading, struct panel *panel)
{
    struct gk_panels *panels = reading->panels;
    int status = 0;

    while (panel->tensor && panel->taken_cols < panel->window.cols) {
        struct gk_window strip = strip_at(panel, panel->taken_cols);

        panel->taken_cols += strip.cols;
        pthread_mutex_unlock(&panels->lock);
        status = gk_tensor_read(reading->model, reading->tensor, strip, reading->reader,
                                bytes_of(reading, panel, strip), reading->err);
        pthread_mutex_lock(&panels->lock);
        if (status)
            panel->tensor = NULL;
        else
            panel->filled_cols += strip.cols;
        if (status || panel->filled_cols == panel->window.cols)
            pthread_cond_broadcast(&panels->changed);
    }
    while (panel->tensor && panel->filled_cols < panel->window.cols)
        pthread_cond_wait(&panels->changed, &panels->lock);
    return status;
}

static void copy_rows(const struct reading *reading, const struct panel *panel, struct gk_window rows,
                      uint8_t *out)
{
    size_t width = reading->tensor->type->block_bytes;

    for (uint32_t col = 0; col < rows.cols; col += panel->strip_cols) {
        struct gk_window strip = strip_at(panel, col);
        size_t size = strip.cols * width;
        const uint8_t *from = bytes_of(reading, panel, strip) + (rows.row - strip.row) * size;

        for (size_t row = 0; row < rows.rows; row++)
            memcpy(out + (row * rows.cols + col) * width, from + row * size, size);
    }
}

/* ROWS are within AROUND. Without a panel, or with one that another thread failed to fill, they are read by
 * themselves. */
static int read_rows(const struct reading *reading, struct gk_window around, struct gk_window rows,
                     uint8_t *out)
{
    struct gk_panels *panels = reading->panels;
    bool is_filled = false;
    int status = 0;

    pthread_mutex_lock(&panels->lock);
    struct panel *panel = find_panel(panels, reading->tensor, around);
    if (panel) {
        panel->users++;
        /* Chunks come in order, so after its last row it is the first to be used again, while in the cache.
         */
        panel->last_use = rows.row + rows.rows < around.row + around.rows ? ++panels->uses : 0;
        status = fill(reading, panel);
        if ((is_filled = panel->tensor)) {
            pthread_mutex_unlock(&panels->lock);
            copy_rows(reading, panel, rows, out);
            pthread_mutex_lock(&panels->lock);
        }
        panel->users--;
    }
    pthread_mutex_unlock(&panels->lock);
    if (status || is_filled)
        return status;
    return gk_tensor_read(reading->model, reading->tensor, rows, reading->reader, out, reading->err);
}

int gk_read_by_panels(struct gk_panels *panels, const struct gk_model *model, const struct gk_tensor *tensor,
                      struct gk_window window, struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    struct reading reading = { panels, model, tensor, reader, err };
    size_t row_bytes = gk_row_bytes(tensor->type, window.cols);

    if (row_bytes > PANEL_BYTES || (uint64_t)window.rows * LEAST_CHUNKS > tensor->rows)
        return gk_tensor_read(model, tensor, window, reader, out, err);
    while (window.rows) {
        struct gk_window around = panel_around(tensor, window.row), rows = window;

        rows.rows = (uint32_t)GK_MIN(window.rows, around.row + around.rows - window.row);
        GK_TRY(read_rows(&reading, around, rows, out));
        out += rows.rows * row_bytes;
        window.row += rows.rows;
        window.rows -= rows.rows;
    }
    return 0;
}
