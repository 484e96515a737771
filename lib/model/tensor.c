#include "model/tensor.h"

#include "base/error.h"
#include "base/util.h"
#include "model/byteorder.h"
#include "model/download.h"

/* A view may take as much memory again as what it reads. */
#define ROWS_AT_ONCE 64

int gk_tensor_check_readable(const struct gk_model *model, const struct gk_tensor *tensor,
                             struct gk_error *err)
{
    const struct gk_file *file = gk_model_file(model, tensor->file);

    if (!tensor->type)
        return gk_fail(err, GK_EUNSUPPORTED,
                       "%s: tensor %s: unknown type id %" PRIu32 "; gguf-types(7) lists the known ones",
                       file->path, tensor->name.bytes, tensor->type_id);
    if (file->big_endian && (tensor->stored_type || !gk_can_swap(tensor->type)))
        return gk_fail(
            err, GK_EUNSUPPORTED,
            "%s: tensor %s: %s has no agreed big-endian layout; use a little-endian copy of the model",
            file->path, tensor->name.bytes, (tensor->stored_type ? tensor->stored_type : tensor->type)->name);
    return 0;
}

int gk_tensor_refuse_opaque(const struct gk_model *model, const struct gk_tensor *tensor,
                            struct gk_error *err)
{
    return gk_fail(
        err, GK_EUNSUPPORTED,
        "%s: tensor %s: %s has interleaved rows, which cannot be decoded; only gguf-convert -t COPY takes it",
        gk_tensor_path(model, tensor), tensor->name.bytes, tensor->type->name);
}

struct gk_extent gk_extent_of(const struct gk_type *type, uint64_t row_length, struct gk_window window)
{
    uint64_t start = window.row * gk_row_bytes(type, row_length);
    size_t apart = window.col ? (size_t)window.rows * type->header_bytes : 0;

    return (struct gk_extent){ start, start + (window.col ? window.rows * gk_row_bytes(type, window.col) : 0),
                               apart, window.rows * gk_row_bytes(type, window.cols) - apart };
}

int gk_tensor_check_unchanged(const struct gk_model *model, const struct gk_tensor *tensor,
                              struct gk_error *err)
{
    size_t checked = tensor->file;

    /* Hundreds of experts lie in a few files. */
    for (size_t i = 0; tensor->view && i < tensor->view->source_count; i++) {
        const struct gk_tensor *source = &tensor->view->sources[i];

        if (source->view || source->file != checked)
            GK_TRY(gk_tensor_check_unchanged(model, source, err));
        checked = source->file;
    }
    return gk_input_check_unchanged(&model->shards[tensor->file].input, err);
}

int gk_tensor_read_stored(const struct gk_model *model, const struct gk_tensor *tensor, uint64_t at,
                          size_t size, struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    const struct gk_input *input = &model->shards[tensor->file].input;

    GK_TRY(gk_read(reader, input, tensor->offset + at, out, size, err));
    return gk_check_gaps(input, tensor, tensor->offset + at, out, size, err);
}

static int read_extent(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_extent extent,
                       struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    const struct gk_shard *shard = &model->shards[tensor->file];

    GK_TRY(gk_read(reader, &shard->input, tensor->offset + extent.headers_at, out, extent.header_bytes, err));
    GK_TRY(gk_tensor_read_stored(model, tensor, extent.rest_at, extent.rest_bytes, reader,
                                 out + extent.header_bytes, err));
    if (shard->header.file.big_endian)
        gk_swap_blocks(tensor->type, out, extent.header_bytes + extent.rest_bytes);
    return 0;
}

int gk_tensor_read(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_window window,
                   struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    if (tensor->view)
        return tensor->view->read(model, tensor, window, reader, out, err);
    return read_extent(model, tensor, gk_extent_of(tensor->type, tensor->shape[0], window), reader, out, err);
}

static int read_view_start(const struct gk_model *model, const struct gk_tensor *tensor, size_t bytes,
                           struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    uint64_t row_bytes = gk_row_bytes(tensor->type, tensor->shape[0]);

    if (tensor->shape[0] > UINT32_MAX)
        return gk_fail(err, GK_ELIMIT, "%s: tensor %s: its rows are too long to read whole",
                       gk_tensor_path(model, tensor), tensor->name.bytes);
    for (uint64_t row = 0; row * row_bytes < bytes; row += ROWS_AT_ONCE) {
        struct gk_window window = { .row = row,
                                    .rows = (uint32_t)GK_MIN(ROWS_AT_ONCE, bytes / row_bytes - row),
                                    .cols = (uint32_t)tensor->shape[0] };

        GK_TRY(gk_tensor_read(model, tensor, window, reader, out + row * row_bytes, err));
    }
    return 0;
}

int gk_model_read_start(const struct gk_model *model, const struct gk_tensor *tensor, size_t bytes, void *out,
                        struct gk_error *err)
{
    struct gk_reader reader = { 0 };
    struct gk_extent start = { .rest_bytes = bytes };

    GK_TRY(gk_tensor_check_readable(model, tensor, err));

    int status = tensor->view ? read_view_start(model, tensor, bytes, &reader, out, err)
                              : read_extent(model, tensor, start, &reader, out, err);
    gk_reader_close(&reader);
    return status ? status : gk_tensor_check_unchanged(model, tensor, err);
}

int gk_model_read(const struct gk_model *model, const struct gk_tensor *tensor, void *out,
                  struct gk_error *err)
{
    return gk_model_read_start(model, tensor, tensor->bytes, out, err);
}
