#include "model/fp8_view.h"

#include "base/error.h"
#include "base/util.h"
#include "codec/floats.h"

/* Both are the top of an f16, but E4M3's exponent has one bit less, and only one NaN. */
float gk_from_fp8(enum gk_storage storage, uint32_t byte)
{
    if (storage == GK_STORED_E5M2)
        return gk_from_f16(byte << 8);
    return (byte & 127) == 127 ? NAN : gk_from_f16((byte & 128) << 8 | (byte & 127) << 7) * 256;
}

/* COUNT weights start BYTES as they are stored, and then fill it as BF16. */
static void widen(const struct gk_tensor *tensor, uint8_t *bytes, size_t count)
{
    uint16_t wide[256];

    for (uint32_t byte = 0; byte < GK_COUNT(wide); byte++)
        wide[byte] = (uint16_t)(gk_float_bits(gk_from_fp8(tensor->storage, byte)) >> 16);
    while (count--)
        memcpy(bytes + 2 * count, &wide[bytes[count]], 2);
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
