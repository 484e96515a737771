#include "run/rows.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/util.h"

static struct gk_window bands_around(const struct gk_tensor *tensor, struct gk_window window)
{
    uint64_t first = window.row % gk_slice_rows(tensor), before = first % GK_TILE_ROWS;
    uint64_t end = GK_MIN(gk_round_up(first + window.rows, GK_TILE_ROWS), gk_slice_rows(tensor));

    return (struct gk_window){ window.row - before, window.col, (uint32_t)(end - first + before),
                               window.cols };
}

int gk_read_rows(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_window window,
                 struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    if (tensor->layout == GK_LAYOUT_GGUF)
        return gk_tensor_read(model, tensor, window, reader, out, err);

    struct gk_window bands = bands_around(tensor, window);
    struct gk_repacking repacking = gk_repacking_of(tensor->type, bands, GK_LAYOUT_GGUF);
    size_t row_bytes = gk_row_bytes(tensor->type, window.cols), bytes = bands.rows * row_bytes;
    bool exact = bands.rows == window.rows;
    uint8_t *tiles = malloc(exact ? bytes : 2 * bytes);

    if (!tiles)
        return gk_fail_memory(err);

    int status = gk_tensor_read(model, tensor, bands, reader, tiles, err);
    if (!status)
        gk_repack(&repacking, tiles, exact ? out : tiles + bytes);
    if (!status && !exact)
        memcpy(out, tiles + bytes + (window.row - bands.row) * row_bytes, window.rows * row_bytes);
    free(tiles);
    return status;
}

int gk_read_rows_to_slot(const struct gk_model *model, const struct gk_tensor *tensor,
                         struct gk_window window, struct gk_worker *worker, struct gk_error *err)
{
    struct gk_repacking repacking = gk_repacking_of(tensor->type, window, GK_LAYOUT_GGUF);
    struct gk_slot *slot = worker->slot;

    if (tensor->layout == GK_LAYOUT_GGUF || bands_around(tensor, window).rows != window.rows)
        return gk_read_rows(model, tensor, window, &worker->reader, slot->input, err);
    GK_TRY(gk_tensor_read(model, tensor, window, &worker->reader, slot->output, err));
    return worker->backend->repack(slot, &repacking, slot->output, slot->input, err);
}
