#include "format/safetensors/checkpoint_scales.h"

#include <jansson.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "model/bounds.h"
#include "model/scaled_view.h"

#define MOST_NOTE_BYTES 4096
#define ADVICE "; use the model's BF16 release"

/* A SUFFIX that starts with a dot replaces ".weight". Any other is added to the whole name. */
static const struct gk_tensor *find_beside(const struct gk_model *model, const struct gk_tensor *weight,
                                           const char *suffix)
{
    char name[GK_MAX_NAME_BYTES + 32];

    if (*suffix == '.' && !gk_text_ends_with(weight->name, ".weight"))
        return NULL;
    snprintf(name, sizeof name, "%.*s%s", (int)(weight->name.size - (*suffix == '.' ? strlen(".weight") : 0)),
             weight->name.bytes, suffix);

    const struct gk_tensor *found = gk_model_find_tensor(model, name);
    return found && found->type ? found : NULL;
}

static bool tells_of_rotation(json_t *note)
{
    const char *key;
    json_t *value;

    json_object_foreach(note, key, value)
    {
        if (json_is_true(value) ? strstr(key, "rot") || strstr(key, "hadamard") : tells_of_rotation(value))
            return true;
    }
    return false;
}

int gk_check_quantization_note(const char *path, const char *what, struct gk_text note, struct gk_error *err)
{
    json_t *parsed = json_loadb(note.bytes, note.size, 0, NULL);
    bool is_rotated = tells_of_rotation(parsed);

    json_decref(parsed);
    return is_rotated
               ? gk_fail(err, GK_EUNSUPPORTED,
                         "%s: %s: says that the weights are rotated, which cannot be undone here" ADVICE,
                         path, what)
               : 0;
}

static int take_note(const struct gk_model *model, const struct gk_tensor *weight, struct gk_error *err)
{
    const struct gk_tensor *note = find_beside(model, weight, ".comfy_quant");
    char text[MOST_NOTE_BYTES];

    if (!note || note->bytes > sizeof text)
        return 0;

    struct gk_tensor bytes = *note;
    bytes.stored_type = NULL;
    GK_TRY(gk_model_read(model, &bytes, text, err));
    gk_drop(note);
    return gk_check_quantization_note(gk_tensor_path(model, note), note->name.bytes,
                                      (struct gk_text){ text, note->bytes }, err);
}

static int refuse(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_error *err)
{
    return gk_fail(err, GK_EUNSUPPORTED,
                   "%s: tensor %s: only FP8 and INT8 with one scale for a tensor, or for each row, can be "
                   "read" ADVICE,
                   gk_tensor_path(model, tensor), tensor->name.bytes);
}

/* Scales of activations mean nothing once the weights are floats. */
int gk_fold_scales(struct gk_model *model, struct gk_tensor *weight, struct gk_error *err)
{
    static const char *const scales[] = { ".scale_weight", ".scale", "_scale", "_scale_inv" };
    static const char *const unused[] = { ".scale_input", ".input_scale" };
    static const char *const unsupported[] = { "_zero_point", "_scale_2", ".pre_quant_scale" };
    bool is_int8 = weight->type == gk_type_by_name("I8") && !weight->stored_type, is_scaled = false;
    const struct gk_tensor *other;

    GK_TRY(take_note(model, weight, err));
    if (!weight->storage && !is_int8)
        return 0;
    for (size_t i = 0; i < GK_COUNT(unsupported); i++)
        if ((other = find_beside(model, weight, unsupported[i])))
            return refuse(model, other, err);
    for (size_t i = 0; i < GK_COUNT(scales); i++) {
        if (!(other = find_beside(model, weight, scales[i])))
            continue;
        if (is_scaled || !gk_scales_rows(other, weight))
            return refuse(model, other, err);
        GK_TRY(gk_make_scaled_view(model, weight, other, err));
        gk_drop(other);
        is_scaled = true;
    }
    /* Its scales have a name that is not known, and without them it is no weights. */
    if (is_int8 && !is_scaled && weight->rank > 1 && gk_text_contains(weight->name, "weight"))
        return refuse(model, weight, err);
    for (size_t i = 0; i < GK_COUNT(unused); i++)
        gk_drop(find_beside(model, weight, unused[i]));
    return 0;
}
