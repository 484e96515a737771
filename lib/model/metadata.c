#include "model/metadata.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

size_t gk_metadata_count(const struct gk_metadata *metadata)
{
    return metadata->keys.size / sizeof(struct gk_key);
}

const struct gk_key *gk_metadata_key(const struct gk_metadata *metadata, size_t index)
{
    return index < gk_metadata_count(metadata) ? (const struct gk_key *)metadata->keys.bytes + index : NULL;
}

const struct gk_key *gk_metadata_find(const struct gk_metadata *metadata, const char *name)
{
    const struct gk_key *key;

    for (size_t i = 0; (key = gk_metadata_key(metadata, i)); i++)
        if (gk_text_is(key->name, name))
            return key;
    return NULL;
}

struct gk_text gk_metadata_text(const struct gk_metadata *metadata, const char *name)
{
    const struct gk_key *key = gk_metadata_find(metadata, name);
    struct gk_text text;

    return key && gk_value_text(key->value, &text) ? text : gk_text_of("");
}

bool gk_metadata_unsigned(const struct gk_metadata *metadata, const char *name, uint64_t *out)
{
    const struct gk_key *key = gk_metadata_find(metadata, name);

    return key && gk_value_unsigned(key->value, out);
}

int gk_metadata_adopt(struct gk_metadata *metadata, struct gk_buffer *encoded, size_t name_size,
                      enum gk_value_type type, struct gk_error *err)
{
    if (!encoded->failed)
        gk_buffer_append(&metadata->owned, &encoded->bytes, sizeof encoded->bytes);
    if (encoded->failed || metadata->owned.failed) {
        gk_buffer_free(encoded);
        return gk_fail_memory(err);
    }

    struct gk_key key = { { (const char *)encoded->bytes, name_size },
                          { type, encoded->bytes + name_size + 1, encoded->size - name_size - 1 } };
    *encoded = (struct gk_buffer){ 0 };
    gk_buffer_append(&metadata->keys, &key, sizeof key);
    return metadata->keys.failed ? gk_fail_memory(err) : 0;
}

int gk_metadata_borrow(struct gk_metadata *metadata, const struct gk_metadata *from, struct gk_error *err)
{
    gk_buffer_append(&metadata->keys, from->keys.bytes, from->keys.size);
    return metadata->keys.failed ? gk_fail_memory(err) : 0;
}

int gk_metadata_set(struct gk_metadata *metadata, const char *name, enum gk_value_type type,
                    const void *bytes, size_t size, struct gk_error *err)
{
    struct gk_buffer encoded = { 0 };
    uint64_t length = size;

    gk_buffer_append(&encoded, name, strlen(name) + 1);
    if (type == GK_VALUE_STRING)
        gk_buffer_append(&encoded, &length, sizeof length);
    gk_buffer_append(&encoded, bytes, size);
    gk_metadata_remove(metadata, name);
    return gk_metadata_adopt(metadata, &encoded, strlen(name), type, err);
}

int gk_metadata_set_u32(struct gk_metadata *metadata, const char *name, uint32_t number, struct gk_error *err)
{
    return gk_metadata_set(metadata, name, GK_VALUE_U32, &number, sizeof number, err);
}

int gk_metadata_set_text(struct gk_metadata *metadata, const char *name, const char *text,
                         struct gk_error *err)
{
    return gk_metadata_set(metadata, name, GK_VALUE_STRING, text, strlen(text), err);
}

int gk_metadata_set_array(struct gk_metadata *metadata, const char *name, enum gk_value_type type,
                          uint64_t count, const struct gk_buffer *elements, struct gk_error *err)
{
    struct gk_buffer encoded = { .failed = elements->failed };

    gk_buffer_append(&encoded, name, strlen(name) + 1);
    gk_buffer_append(&encoded, &(uint32_t){ type }, sizeof(uint32_t));
    gk_buffer_append(&encoded, &count, sizeof count);
    gk_buffer_append(&encoded, elements->bytes, elements->size);
    gk_metadata_remove(metadata, name);
    return gk_metadata_adopt(metadata, &encoded, strlen(name), GK_VALUE_ARRAY, err);
}

int gk_metadata_set_texts(struct gk_metadata *metadata, const char *name, const struct gk_buffer *strings,
                          struct gk_error *err)
{
    struct gk_buffer elements = { 0 };
    size_t count = 0;

    for (const char *text; (text = gk_string_at(strings, count)); count++) {
        uint64_t size = strlen(text);

        gk_buffer_append(&elements, &size, sizeof size);
        gk_buffer_append(&elements, text, size);
    }

    int status = gk_metadata_set_array(metadata, name, GK_VALUE_STRING, count, &elements, err);
    gk_buffer_free(&elements);
    return status;
}

void gk_metadata_remove(struct gk_metadata *metadata, const char *name)
{
    const struct gk_key *key = gk_metadata_find(metadata, name);

    if (key) {
        size_t at = (size_t)((const uint8_t *)key - metadata->keys.bytes);
        metadata->keys.size -= sizeof *key;
        memmove(metadata->keys.bytes + at, key + 1, metadata->keys.size - at);
    }
}

void gk_metadata_free(struct gk_metadata *metadata)
{
    for (size_t i = 0; i < metadata->owned.size / sizeof(void *); i++)
        free(((void **)metadata->owned.bytes)[i]);
    gk_buffer_free(&metadata->owned);
    gk_buffer_free(&metadata->keys);
}
