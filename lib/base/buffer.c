#include "base/buffer.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"

#define LEAST_CAPACITY ((size_t)64)

void *gk_buffer_extend(struct gk_buffer *buffer, size_t size)
{
    if (buffer->failed)
        return NULL;
    if (!buffer->bytes || size > buffer->capacity - buffer->size) {
        size_t capacity =
            GK_MAX(buffer->size + size, buffer->capacity + buffer->capacity / 2 + LEAST_CAPACITY);
        uint8_t *bytes = realloc(buffer->bytes, capacity);

        if (!bytes) {
            buffer->failed = true;
            return NULL;
        }
        buffer->bytes = bytes;
        buffer->capacity = capacity;
    }
    buffer->size += size;
    return buffer->bytes + buffer->size - size;
}

void gk_buffer_append(struct gk_buffer *buffer, const void *bytes, size_t size)
{
    void *room = gk_buffer_extend(buffer, size);

    if (room && size)
        memcpy(room, bytes, size);
}

void gk_buffer_free(struct gk_buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct gk_buffer){ 0 };
}

int gk_keep_string(struct gk_buffer *strings, char *string, struct gk_error *err)
{
    if (string)
        gk_buffer_append(strings, &string, sizeof string);
    if (string && !strings->failed)
        return 0;
    free(string);
    return gk_fail_memory(err);
}

const char *gk_string_at(const struct gk_buffer *strings, size_t index)
{
    return index < strings->size / sizeof(char *) ? ((char **)strings->bytes)[index] : NULL;
}

void gk_free_strings(struct gk_buffer *strings)
{
    for (size_t i = 0; i < strings->size / sizeof(char *); i++)
        free(((char **)strings->bytes)[i]);
    gk_buffer_free(strings);
}
