#include "model/fp8_view.h"

#include "base/error.h"
#include "base/util.h"
#include "codec/floats.h"

/* Both are the top of an f16, but E4M3's exponent has one bit less, and only one NaN. */
static float from_fp8(enum gk_storage storage, uint32_t byte)
{
    if (storage == GK_STORED_E5M2)
        return gk_from_f16(byte << 8);
    return (byte & 127) == 127 ? NAN : gk_from_f16((byte & 128) << 8 | (byte & 127) << 7) * 256;
}

/* COUNT weights start BYTES as they are stored, and then fill it in the tensor's type. */
static void widen(const struct gk_tensor *tensor, uint8_t *bytes, size_t count)
{
    uint32_t wide[256];

    for (uint32_t byte = 0; byte < GK_COUNT(wide); byte++)
        wide[byte] = gk_float_bits(from_fp8(tensor->storage, byte) * tensor->stored_scale);
    while (count--) {
        if (tensor->type->id == GK_TYPE_F32)
            memcpy(bytes + 4 * count, &wide[bytes[count]], 4);
        else
            memcpy(bytes + 2 * count, &(uint16_t){ (uint16_t)(wide[bytes[count]] >> 16) }, 2);
    }
}

static int read_wide(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_window window,
                     struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    size_t count = (size_t)window.rows * window.cols;

    GK_TRY(gk_tensor_read_stored(model, tensor, window.row * tensor->shape[0] + window.col, count, reader,
                                 out, err));
    widen(tensor, out, count);
    return 0;
}

const struct gk_view gk_fp8_view = { .read = read_wide };
