/* Reading metadata values. Their encoding was checked when the header was parsed. */
#include "model/value.h"

#include <string.h>

#define ARRAY_HEAD_BYTES (sizeof(uint32_t) + sizeof(uint64_t))

enum number {
    NOT_INTEGER,
    UNSIGNED,
    SIGNED
};

static const struct {
    const char *name;
    size_t width;
    enum number number;
} value_types[GK_VALUE_TYPES] = {
    [GK_VALUE_U8] = { "u8", 1, UNSIGNED },
    [GK_VALUE_I8] = { "i8", 1, SIGNED },
    [GK_VALUE_U16] = { "u16", 2, UNSIGNED },
    [GK_VALUE_I16] = { "i16", 2, SIGNED },
    [GK_VALUE_U32] = { "u32", 4, UNSIGNED },
    [GK_VALUE_I32] = { "i32", 4, SIGNED },
    [GK_VALUE_F32] = { "f32", 4, NOT_INTEGER },
    [GK_VALUE_BOOL] = { "bool", 1, UNSIGNED },
    [GK_VALUE_STRING] = { "string", 0, NOT_INTEGER },
    [GK_VALUE_ARRAY] = { "array", 0, NOT_INTEGER },
    [GK_VALUE_U64] = { "u64", 8, UNSIGNED },
    [GK_VALUE_I64] = { "i64", 8, SIGNED },
    [GK_VALUE_F64] = { "f64", 8, NOT_INTEGER },
};

const char *gk_value_type_name(enum gk_value_type type)
{
    return (unsigned)type < GK_VALUE_TYPES ? value_types[type].name : NULL;
}

size_t gk_value_width(enum gk_value_type type)
{
    return value_types[type].width;
}

static uint64_t load(const uint8_t *bytes, size_t size)
{
    uint64_t number = 0;

    memcpy(&number, bytes, size);
    return number;
}

static enum number number_in(struct gk_value value)
{
    return gk_value_type_name(value.type) ? value_types[value.type].number : NOT_INTEGER;
}

static bool is_negative(struct gk_value value)
{
    return number_in(value) == SIGNED && value.bytes[value.size - 1] >> 7;
}

bool gk_value_unsigned(struct gk_value value, uint64_t *out)
{
    if (number_in(value) == NOT_INTEGER || is_negative(value))
        return false;
    *out = value.type == GK_VALUE_BOOL ? value.bytes[0] != 0 : load(value.bytes, value.size);
    return true;
}

bool gk_value_signed(struct gk_value value, int64_t *out)
{
    uint64_t number;

    if (is_negative(value)) {
        *out = -1;
        memcpy(out, value.bytes, value.size);
        return true;
    }
    if (!gk_value_unsigned(value, &number) || number > INT64_MAX)
        return false;
    *out = (int64_t)number;
    return true;
}

bool gk_value_real(struct gk_value value, double *out)
{
    float narrow;

    if (value.type == GK_VALUE_F32) {
        memcpy(&narrow, value.bytes, sizeof narrow);
        *out = narrow;
    } else if (value.type == GK_VALUE_F64) {
        memcpy(out, value.bytes, sizeof *out);
    }
    return value.type == GK_VALUE_F32 || value.type == GK_VALUE_F64;
}

bool gk_value_text(struct gk_value value, struct gk_text *out)
{
    if (value.type != GK_VALUE_STRING)
        return false;
    *out = (struct gk_text){ (const char *)value.bytes + sizeof(uint64_t), value.size - sizeof(uint64_t) };
    return true;
}

static struct gk_array array_at(const uint8_t *bytes)
{
    return (struct gk_array){ (enum gk_value_type)load(bytes, sizeof(uint32_t)),
                              load(bytes + sizeof(uint32_t), sizeof(uint64_t)), bytes + ARRAY_HEAD_BYTES };
}

bool gk_value_array(struct gk_value value, struct gk_array *out)
{
    if (value.type != GK_VALUE_ARRAY)
        return false;
    *out = array_at(value.bytes);
    return true;
}

static size_t encoded_size(enum gk_value_type type, const uint8_t *bytes)
{
    if (type == GK_VALUE_STRING)
        return sizeof(uint64_t) + load(bytes, sizeof(uint64_t));
    if (type != GK_VALUE_ARRAY)
        return gk_value_width(type);

    struct gk_array array = array_at(bytes);
    if (gk_value_width(array.type))
        return ARRAY_HEAD_BYTES + array.count * gk_value_width(array.type);
    for (uint64_t i = 0; i < array.count; i++)
        array.next += encoded_size(array.type, array.next);
    return (size_t)(array.next - bytes);
}

bool gk_array_next(struct gk_array *array, struct gk_value *element)
{
    if (!array->count || !gk_value_type_name(array->type))
        return false;
    *element = (struct gk_value){ array->type, array->next, encoded_size(array->type, array->next) };
    array->next += element->size;
    array->count--;
    return true;
}
