#include "format/hf/family/draft.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "format/hf/bounds.h"
#include "format/hf/json.h"
#include "model/value.h"
#include "model/weight_view.h"

#define MEND "; mend it, or download it again"

json_t *gk_setting(const struct gk_draft *draft, const char *name)
{
    return gk_json_get(draft->settings, name);
}

uint32_t gk_setting_count(struct gk_draft *draft, const char *name, uint32_t otherwise)
{
    if (gk_setting(draft, name) && !gk_json_u32(gk_setting(draft, name), &otherwise))
        gk_refuse_setting(draft, GK_EFORMAT, "%s is not a count" MEND, name);
    return otherwise;
}

uint32_t gk_setting_size(struct gk_draft *draft, const char *name)
{
    uint32_t size = gk_setting_count(draft, name, 0);

    if (!size)
        gk_refuse_setting(draft, GK_EFORMAT, "%s is missing or 0" MEND, name);
    if (size > GK_MAX_SIZE)
        gk_refuse_setting(draft, GK_ELIMIT, "%s exceeds the limit of %d", name, GK_MAX_SIZE);
    return draft->status ? 1 : size;
}

double gk_setting_real(struct gk_draft *draft, const char *name, double otherwise)
{
    const json_t *value = gk_setting(draft, name);

    if (json_is_number(value) && fabs(json_number_value(value)) <= FLT_MAX)
        return json_number_value(value);
    if (value)
        gk_refuse_setting(draft, GK_EFORMAT, "%s is not a finite number" MEND, name);
    return otherwise;
}

double gk_setting_positive(struct gk_draft *draft, const char *name)
{
    double real = gk_setting_real(draft, name, 0);

    if (real < FLT_MIN)
        gk_refuse_setting(draft, GK_EFORMAT, "%s is missing, or not above 0" MEND, name);
    return draft->status ? 1 : real;
}

bool gk_setting_flag(struct gk_draft *draft, const char *name, bool otherwise)
{
    if (gk_setting(draft, name) && !json_is_boolean(gk_setting(draft, name)))
        gk_refuse_setting(draft, GK_EFORMAT, "%s is neither true nor false" MEND, name);
    return gk_json_flag(draft->settings, name, otherwise);
}

bool gk_block_is(const struct gk_draft *draft, size_t block, const char *kind)
{
    const char *text = json_string_value(json_array_get(gk_setting(draft, "layer_types"), block));

    return text && strcmp(text, kind) == 0;
}

void gk_set_setting(struct gk_draft *draft, const char *name, json_t *value)
{
    if (json_object_set_new_nocheck(draft->settings, name, value))
        gk_draft_try(draft, gk_fail_memory(draft->err));
}

void gk_refuse_value(struct gk_draft *draft, const char *name)
{
    char *value =
        json_dumps(json_object_get(draft->settings, name), JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));

    gk_refuse_setting(
        draft, GK_EUNSUPPORTED,
        "%s is %.200s, which llama.cpp does not have for this family; it would run another model", name,
        value ? value : "absent");
    free(value);
}

struct name {
    char text[128];
};

static struct name key_name(const struct gk_draft *draft, const char *name)
{
    struct gk_text architecture = gk_metadata_text(&draft->metadata, GK_KEY_ARCHITECTURE);
    struct name key;

    snprintf(key.text, sizeof key.text, "%.*s.%s", (int)architecture.size, architecture.bytes, name);
    return key;
}

static void put(struct gk_draft *draft, const char *name, enum gk_value_type type, const void *bytes,
                size_t size)
{
    gk_draft_try(
        draft, gk_metadata_set(&draft->metadata, key_name(draft, name).text, type, bytes, size, draft->err));
}

void gk_put_count(struct gk_draft *draft, const char *name, uint32_t count)
{
    put(draft, name, GK_VALUE_U32, &count, sizeof count);
}

void gk_put_real(struct gk_draft *draft, const char *name, double real)
{
    if (!(fabs(real) <= FLT_MAX))
        gk_refuse_setting(draft, GK_EFORMAT, "gives no finite %s" MEND, name);
    put(draft, name, GK_VALUE_F32, &(float){ draft->status ? 0 : (float)real }, sizeof(float));
}

void gk_put_flag(struct gk_draft *draft, const char *name, bool flag)
{
    put(draft, name, GK_VALUE_BOOL, &(uint8_t){ flag }, 1);
}

void gk_put_text(struct gk_draft *draft, const char *name, const char *text)
{
    put(draft, name, GK_VALUE_STRING, text, strlen(text));
}

void gk_put_array(struct gk_draft *draft, const char *name, enum gk_value_type type, const void *elements,
                  size_t count)
{
    struct gk_buffer bytes = { .bytes = (uint8_t *)elements, .size = count * gk_value_width(type) };

    gk_draft_try(draft, gk_metadata_set_array(&draft->metadata, key_name(draft, name).text, type, count,
                                              &bytes, draft->err));
}

void gk_put_texts(struct gk_draft *draft, const char *name, const struct gk_buffer *strings)
{
    gk_draft_try(draft,
                 gk_metadata_set_texts(&draft->metadata, key_name(draft, name).text, strings, draft->err));
}

void gk_drop_key(struct gk_draft *draft, const char *name)
{
    gk_metadata_remove(&draft->metadata, key_name(draft, name).text);
}

uint64_t gk_key_count(const struct gk_draft *draft, const char *name)
{
    uint64_t count;

    return gk_metadata_unsigned(&draft->metadata, key_name(draft, name).text, &count) ? count : 0;
}

const struct gk_tensor *gk_drafted(const struct gk_draft *draft, const char *name)
{
    const json_t *place = json_object_get(draft->places, name);

    return place ? (struct gk_tensor *)draft->tensors.bytes + json_integer_value(place) : NULL;
}

const struct gk_tensor *gk_drafted_in(const struct gk_draft *draft, uint32_t block, const char *name)
{
    struct name whole;

    snprintf(whole.text, sizeof whole.text, "blk.%" PRIu32 ".%s", block, name);
    return gk_drafted(draft, whole.text);
}

void gk_add_tensor(struct gk_draft *draft, const char *name, struct gk_tensor tensor)
{
    struct gk_tensor *place = (struct gk_tensor *)gk_drafted(draft, name);
    size_t count = draft->tensors.size / sizeof tensor;

    if (draft->status)
        return;

    char *copy = gk_model_allocate(draft->model, strlen(name) + 1);
    bool is_new = !place;

    if (copy && is_new)
        place = gk_buffer_extend(&draft->tensors, sizeof tensor);
    if (copy && place) {
        *place = tensor;
        place->name = gk_text_of(memcpy(copy, name, strlen(name) + 1));
    }
    if (!copy || !place ||
        (is_new && json_object_set_new(draft->places, name, json_integer((json_int_t)count))))
        draft->status = gk_fail_memory(draft->err);
}

float *gk_add_vector(struct gk_draft *draft, const char *name, uint64_t count)
{
    struct gk_tensor vector;
    float *weights = draft->status ? NULL : gk_view_make(draft->model, count, &vector);

    if (weights)
        gk_add_tensor(draft, name, vector);
    else
        gk_draft_try(draft, gk_fail_memory(draft->err));
    return weights;
}
