#include "arch/diffusion.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "base/util.h"
#include "model/bounds.h"

/* The place among the sorted names at which those with START begin, or with PAST at which they end. */
static size_t find_place(const struct gk_model *model, struct gk_text start, bool past)
{
    size_t low = 0, high = model->tensor_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;
        struct gk_text name = model->by_name[middle]->name;
        int order = gk_text_compare((struct gk_text){ name.bytes, GK_MIN(name.size, start.size) }, start);

        if (order < 0 || (past && order == 0))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t gk_count_starting(const struct gk_model *model, const char *start)
{
    return find_place(model, gk_text_of(start), true) - find_place(model, gk_text_of(start), false);
}

static bool has_start(const struct gk_model *model, const char *prefix, const char *start)
{
    char whole[GK_MAX_NAME_BYTES + 1];

    snprintf(whole, sizeof whole, "%s%s", prefix, start);
    return gk_count_starting(model, whole) > 0;
}

const struct gk_architecture *gk_recognise(const struct gk_model *model, const char *prefix)
{
    const struct gk_architecture *each;

    for (size_t i = 0; (each = gk_architecture_at(i)); i++)
        for (size_t m = 0; m < GK_COUNT(each->marks) && each->marks[m][0]; m++)
            if (has_start(model, prefix, each->marks[m][0]) &&
                (!each->marks[m][1] || has_start(model, prefix, each->marks[m][1])))
                return each;
    return NULL;
}

struct shape_key {
    char text[sizeof GK_KEY_ORIGINAL_SHAPE + GK_MAX_NAME_BYTES];
};

static struct shape_key shape_key_of(const struct gk_tensor *tensor)
{
    struct shape_key key;

    snprintf(key.text, sizeof key.text, GK_KEY_ORIGINAL_SHAPE "%s", tensor->name.bytes);
    return key;
}

/* The record has the outermost axis first. */
struct gk_tensor gk_in_original_shape(const struct gk_metadata *metadata, const struct gk_tensor *tensor)
{
    const struct gk_key *key = gk_metadata_find(metadata, shape_key_of(tensor).text);
    struct gk_tensor original = *tensor;
    struct gk_array array;
    struct gk_value length;
    uint64_t weights = 1;

    if (!key || !gk_value_array(key->value, &array) || array.count > GK_MAX_RANK || !tensor->weights)
        return *tensor;
    original.rank = (uint32_t)array.count;
    for (uint32_t d = GK_MAX_RANK; d--;) {
        original.shape[d] = 1;
        if (d < original.rank &&
            !(gk_array_next(&array, &length) && gk_value_unsigned(length, &original.shape[d])))
            return *tensor;
        if (__builtin_mul_overflow(weights, original.shape[d], &weights))
            return *tensor;
    }
    if (weights != tensor->weights)
        return *tensor;
    original.rows = weights / original.shape[0];
    return original;
}

bool gk_has_shape_record(const struct gk_metadata *metadata, const struct gk_tensor *tensor)
{
    return gk_metadata_find(metadata, shape_key_of(tensor).text) != NULL;
}

int gk_record_shape(struct gk_metadata *metadata, const struct gk_tensor *tensor, struct gk_error *err)
{
    struct gk_buffer encoded = { 0 };
    struct shape_key key = shape_key_of(tensor);

    gk_buffer_append(&encoded, key.text, strlen(key.text) + 1);
    gk_buffer_append(&encoded, &(uint32_t){ GK_VALUE_I32 }, sizeof(uint32_t));
    gk_buffer_append(&encoded, &(uint64_t){ tensor->rank }, sizeof(uint64_t));
    for (uint32_t d = tensor->rank; d--;)
        gk_buffer_append(&encoded, &(int32_t){ (int32_t)tensor->shape[d] }, sizeof(int32_t));
    return gk_metadata_adopt(metadata, &encoded, strlen(key.text), GK_VALUE_ARRAY, err);
}

struct gk_tensor gk_in_shape_of(const struct gk_tensor *tensor, const struct gk_tensor *like)
{
    struct gk_tensor reshaped = *tensor;

    reshaped.rank = like->rank;
    reshaped.rows = like->rows;
    memcpy(reshaped.shape, like->shape, sizeof reshaped.shape);
    return reshaped;
}
