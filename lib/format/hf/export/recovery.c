#include "format/hf/export/recovery.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

#include "base/error.h"
#include "base/util.h"
#include "codec/types.h"
#include "format/hf/bounds.h"
#include "format/hf/family/match.h"

const struct gk_key *gk_own_key(const struct gk_recovery *recovery, const char *name)
{
    char whole[128];

    snprintf(whole, sizeof whole, "%s.%s", recovery->architecture, name);
    return gk_model_find_key(recovery->model, whole);
}

bool gk_number_at(struct gk_value value, uint64_t index, double *out)
{
    struct gk_array array;
    int64_t whole;

    if (gk_value_array(value, &array))
        for (uint64_t i = 0; i <= index; i++)
            if (!gk_array_next(&array, &value))
                return false;
    if (!gk_value_signed(value, &whole))
        return gk_value_real(value, out) && fabs(*out) <= FLT_MAX;
    *out = (double)whole;
    return true;
}

static double largest(struct gk_recovery *recovery, const struct gk_key *key)
{
    double most = 0, next;

    if (!gk_number_at(key->value, 0, &most))
        gk_recovery_fail(recovery, GK_EFORMAT, "key %s is not a finite number; mend it with --set",
                         key->name.bytes);
    for (uint32_t i = 1; i < recovery->blocks && gk_number_at(key->value, i, &next); i++)
        most = GK_MAX(most, next);
    return recovery->status ? 0 : most;
}

uint32_t gk_own_count(struct gk_recovery *recovery, const char *name, uint32_t otherwise)
{
    const struct gk_key *key = gk_own_key(recovery, name);
    double count = key ? largest(recovery, key) : otherwise;

    if (count >= 0 && count <= UINT32_MAX && count == floor(count))
        return (uint32_t)count;
    gk_recovery_fail(recovery, GK_EFORMAT, "key %s.%s is not a count; mend it with --set",
                     recovery->architecture, name);
    return otherwise;
}

static void ask_for_key(struct gk_recovery *recovery, const char *name)
{
    gk_ask_for_base(recovery, "key %s.%s is missing or 0", recovery->architecture, name);
}

uint32_t gk_own_size(struct gk_recovery *recovery, const char *name)
{
    uint32_t size = gk_own_count(recovery, name, 0);

    if (!size)
        ask_for_key(recovery, name);
    return recovery->status ? 1 : size;
}

double gk_shortest(double real)
{
    for (int digits = 1; digits <= FLT_DECIMAL_DIG && real != 0; digits++) {
        int place = digits - 1 - (int)floor(log10(fabs(real)));
        double rounded = place < 0 ? round(real / pow(10, -place)) * pow(10, -place)
                                   : round(real * pow(10, place)) / pow(10, place);

        if (fabs(rounded) <= FLT_MAX && (float)rounded == (float)real)
            return rounded;
    }
    return real;
}

double gk_own_real(struct gk_recovery *recovery, const char *name, double otherwise)
{
    const struct gk_key *key = gk_own_key(recovery, name);

    return key ? gk_shortest(largest(recovery, key)) : otherwise;
}

const struct gk_tensor *gk_tensor_in(const struct gk_recovery *recovery, uint32_t block, const char *name)
{
    char whole[GK_OUR_NAME_BYTES];

    snprintf(whole, sizeof whole, "%sblk.%" PRIu32 ".%s", recovery->family->decoder ? "enc." : "", block,
             name);
    return gk_model_find_tensor(recovery->model, whole);
}

const struct gk_tensor *gk_tensor_in_any(const struct gk_recovery *recovery, const char *name)
{
    const struct gk_tensor *tensor = NULL;

    for (uint32_t block = 0; !tensor && block < recovery->blocks; block++)
        tensor = gk_tensor_in(recovery, block, name);
    return tensor;
}

const float *gk_read_vector(struct gk_recovery *recovery, const char *name, size_t *count)
{
    const struct gk_tensor *tensor = gk_model_find_tensor(recovery->model, name);

    if (!tensor || recovery->status)
        return NULL;
    if (tensor->type_id != GK_TYPE_F32 || !tensor->weights || tensor->weights > GK_MAX_SIZE) {
        gk_recovery_fail(recovery, GK_EFORMAT, "tensor %s: is not a short F32 vector, as llama.cpp needs",
                         name);
        return NULL;
    }

    float *weights = gk_model_allocate(recovery->contents->views, tensor->bytes);
    recovery->status = weights ? gk_model_read(recovery->model, tensor, weights, recovery->err)
                               : gk_fail_memory(recovery->err);
    *count = tensor->weights;
    for (size_t i = 0; !recovery->status && i < *count; i++)
        if (!isfinite(weights[i]) || weights[i] <= 0)
            gk_recovery_fail(recovery, GK_EVALUE, "tensor %s: has the factor %g; the model is damaged", name,
                             weights[i]);
    return recovery->status ? NULL : weights;
}

void gk_set_member(struct gk_recovery *recovery, json_t *object, const char *name, json_t *value)
{
    if (json_object_set_new(object, name, value))
        gk_draft_try(recovery, gk_fail_memory(recovery->err));
}

void gk_add_element(struct gk_recovery *recovery, json_t *array, json_t *value)
{
    if (json_array_append_new(array, value))
        gk_draft_try(recovery, gk_fail_memory(recovery->err));
}

void gk_recover(struct gk_recovery *recovery, const char *setting, json_t *value)
{
    gk_set_member(recovery, recovery->settings, setting, value);
}

void gk_add_json_file(struct gk_recovery *recovery, const char *name, json_t *value)
{
    if (recovery->status)
        json_decref(value);
    else
        recovery->status = gk_contents_add_json(recovery->contents, name, value, recovery->err);
}

void gk_recover_keys(struct gk_recovery *recovery, const struct gk_key_rule *rules)
{
    for (const struct gk_key_rule *rule = rules; rule && rule->key; rule++) {
        if (rule->kind == GK_SIZE_KEY)
            gk_recover(recovery, rule->setting, json_integer(gk_own_size(recovery, rule->key)));
        else if (rule->kind == GK_NEEDED_REAL_KEY && gk_own_real(recovery, rule->key, 0) == 0)
            ask_for_key(recovery, rule->key);
        else if (!gk_own_key(recovery, rule->key))
            continue;
        else if (rule->kind == GK_COUNT_KEY)
            gk_recover(recovery, rule->setting, json_integer(gk_own_count(recovery, rule->key, 0)));
        else if (rule->kind == GK_FLAG_KEY)
            gk_recover(recovery, rule->setting, json_boolean(gk_own_count(recovery, rule->key, 0)));
        else
            gk_recover(recovery, rule->setting, json_real(gk_own_real(recovery, rule->key, 0)));
    }
}

bool gk_has_whole_latent(const struct gk_recovery *recovery)
{
    return gk_tensor_in(recovery, 0, "attn_kv_b.weight") && !gk_own_key(recovery, "attention.key_length_mla");
}
