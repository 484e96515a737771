#include "convert/edited_keys.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "convert/stamp.h"

#define FIELD "edited"

static bool add_keys(json_t *stamp, const struct gk_plan *edit)
{
    const struct gk_key_change *change;

    if (!json_is_object(json_object_get(stamp, FIELD)) && json_object_set_new(stamp, FIELD, json_object()))
        return false;
    for (size_t i = 0; (change = gk_plan_key_change(edit, i)); i++)
        if (json_object_set_new_nocheck(json_object_get(stamp, FIELD), change->name.bytes, json_true()))
            return false;
    return true;
}

int gk_note_edited_keys(const struct gk_plan *edit, const char *path, struct gk_error *err)
{
    json_t *stamp = gk_stamp_load(path);

    if (!json_is_object(stamp)) {
        json_decref(stamp);
        stamp = json_object();
    }

    char *text = stamp && add_keys(stamp, edit) ? json_dumps(stamp, JSON_COMPACT) : NULL;
    int status = text ? 0 : gk_fail_memory(err);

    if (text)
        gk_stamp_save(path, text);
    free(text);
    json_decref(stamp);
    return status;
}

static const struct gk_value *value_in(const struct gk_model *model, const char *name)
{
    const struct gk_key *key = gk_model_find_key(model, name);

    return key ? &key->value : NULL;
}

static const struct gk_value *planned_value(const struct gk_plan *plan, const char *name)
{
    const struct gk_key_change *change;

    for (size_t i = 0; (change = gk_plan_key_change(plan, i)); i++)
        if (strcmp(change->name.bytes, name) == 0)
            return change->after;
    return value_in(plan->request.model, name);
}

static bool are_equal(const struct gk_value *a, const struct gk_value *b)
{
    return a && b ? a->type == b->type && a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0
                  : a == b;
}

int gk_check_edited_keys(const struct gk_plan *plan, const struct gk_model *earlier, const char *path,
                         struct gk_error *err)
{
    json_t *stamp = gk_stamp_load(path), *keys = json_object_get(stamp, FIELD);
    int status = 0;

    for (void *at = json_object_iter(keys); !status && at; at = json_object_iter_next(keys, at)) {
        const char *name = json_object_iter_key(at);

        if (!are_equal(value_in(earlier, name), planned_value(plan, name)))
            status = gk_fail(err, GK_EUSAGE,
                             "%s: its key %s was edited in place, and this job would undo that; give it the "
                             "options of that edit, or replace the file with --force",
                             path, name);
    }
    json_decref(stamp);
    return status;
}
