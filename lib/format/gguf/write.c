#include <string.h>

#include "base/util.h"
#include "model/header.h"

static void put_u32(struct gk_buffer *out, uint32_t number)
{
    gk_buffer_append(out, &number, sizeof number);
}

static void put_u64(struct gk_buffer *out, uint64_t number)
{
    gk_buffer_append(out, &number, sizeof number);
}

static void put_text(struct gk_buffer *out, struct gk_text text)
{
    put_u64(out, text.size);
    gk_buffer_append(out, text.bytes, text.size);
}

uint64_t gk_header_write(struct gk_buffer *out, const struct gk_metadata *metadata,
                         struct gk_planned_tensor *tensors, size_t count)
{
    uint64_t alignment = GK_DEFAULT_ALIGNMENT, data_bytes = 0;
    const struct gk_key *key;

    gk_metadata_unsigned(metadata, GK_KEY_ALIGNMENT, &alignment);
    gk_buffer_append(out, GK_MAGIC, strlen(GK_MAGIC));
    put_u32(out, GK_NEWEST_VERSION);
    put_u64(out, count);
    put_u64(out, gk_metadata_count(metadata));
    for (size_t i = 0; (key = gk_metadata_key(metadata, i)); i++) {
        put_text(out, key->name);
        put_u32(out, key->value.type);
        gk_buffer_append(out, key->value.bytes, key->value.size);
    }
    for (size_t i = 0; i < count; i++) {
        const struct gk_tensor *source = tensors[i].source;

        tensors[i].offset = data_bytes;
        data_bytes += gk_round_up(tensors[i].bytes, alignment);
        if (data_bytes > INT64_MAX / 2)
            return 0;
        put_text(out, tensors[i].name);
        put_u32(out, source->rank);
        gk_buffer_append(out, source->shape, source->rank * sizeof *source->shape);
        put_u32(out, tensors[i].type->id + (tensors[i].layout == GK_LAYOUT_MMQ ? GK_TILED_IDS : 0));
        put_u64(out, tensors[i].offset);
    }

    uint64_t data_start = gk_round_up(out->size, alignment);
    for (size_t i = 0; i < count; i++)
        tensors[i].offset += data_start;
    return data_start + data_bytes;
}
