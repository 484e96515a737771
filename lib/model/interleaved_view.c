#include "model/interleaved_view.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"
#include "codec/interleaved.h"

/* A window is whole rows or a part of one, so but for a part's headers its bands are one run of the file. */
static int read_interleaved(const struct gk_input *input, const struct gk_tensor *tensor,
                            struct gk_window window, struct gk_reader *reader, uint8_t *out,
                            struct gk_error *err)
{
    const struct gk_stored_form *form = gk_stored_form_of(tensor->type_id);
    const struct gk_type *type = tensor->type;
    uint32_t before = (uint32_t)(window.row % form->rows);
    struct gk_window bands = { window.row - before, window.col,
                               (uint32_t)gk_round_up(before + window.rows, form->rows), window.cols };
    struct gk_extent extent = gk_extent_of(type, tensor->shape[0], bands);
    size_t row_bytes = gk_row_bytes(type, window.cols);
    uint8_t *mixed = malloc(bands.rows * row_bytes);
    int status =
        mixed ? gk_read(reader, input, tensor->offset + extent.headers_at, mixed, extent.header_bytes, err)
              : gk_fail_memory(err);

    if (!status)
        status = gk_read(reader, input, tensor->offset + extent.rest_at, mixed + extent.header_bytes,
                         extent.rest_bytes, err);
    for (uint32_t n = before; !status && n < before + window.rows; n++, out += row_bytes) {
        const uint8_t *band = mixed + (n - n % form->rows) * row_bytes;

        memcpy(out, band + n % form->rows * type->header_bytes, type->header_bytes);
        for (size_t at = type->header_bytes; at < row_bytes; at += type->block_bytes)
            gk_unmix_block(form, band + form->rows * at, n % form->rows, out + at);
    }
    free(mixed);
    return status;
}

/* Every row gets the tensor's one scale. Rows may start in the middle of a block. */
static int read_i2_s(const struct gk_input *input, const struct gk_tensor *tensor, struct gk_window window,
                     struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    const uint32_t half = GK_I2_S_BLOCK / 2;
    uint64_t first = window.row * tensor->shape[0] + window.col, at = first % GK_I2_S_BLOCK;
    size_t bytes = gk_round_up(at + (uint64_t)window.rows * window.cols, GK_I2_S_BLOCK) / 4;
    uint8_t scale[sizeof(float)], *codes = malloc(bytes);
    int status = codes ? gk_read(reader, input, tensor->offset + (first - at) / 4, codes, bytes, err)
                       : gk_fail_memory(err);

    if (!status)
        status = gk_read(reader, input, tensor->offset + tensor->weights / 4, scale, sizeof scale, err);
    for (uint32_t row = 0; !status && row < window.rows; row++) {
        out = mempcpy(out, scale, sizeof scale);
        for (uint32_t col = 0; col < window.cols; col += half, at += half, out += half / 4)
            gk_unmix_i2_s(codes + at / GK_I2_S_BLOCK * (GK_I2_S_BLOCK / 4), at / half % 2, out);
    }
    free(codes);
    return status;
}

static int read_plain(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_window window,
                      struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    const struct gk_input *input = &model->shards[tensor->file].input;

    if (tensor->type_id == GK_I2_S_ID)
        return read_i2_s(input, tensor, window, reader, out, err);
    return read_interleaved(input, tensor, window, reader, out, err);
}

const struct gk_view gk_interleaved_view = { .read = read_plain };
