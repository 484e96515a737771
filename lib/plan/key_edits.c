#include "plan/key_edits.h"

#include <fnmatch.h>
#include <string.h>

#include "arch/key_names.h"
#include "arch/keys.h"
#include "base/error.h"

/* The file could not be read without those of its writer. */
static bool removes(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, 0) == 0 && fnmatch("split.*", name, 0) != 0 &&
           strcmp(name, GK_KEY_TILE_VERSION) != 0;
}

static bool is_removed(const struct gk_recipe *recipe, const char *name)
{
    const char *patterns = (const char *)recipe->removed.bytes;

    for (size_t at = 0; at < recipe->removed.size; at += strlen(patterns + at) + 1)
        if (removes(patterns + at, name))
            return true;
    return false;
}

void gk_remove_keys(const struct gk_recipe *recipe, struct gk_metadata *metadata)
{
    struct gk_key *keys = (struct gk_key *)metadata->keys.bytes;
    size_t count = gk_metadata_count(metadata), kept = 0;

    for (size_t i = 0; i < count; i++)
        if (!is_removed(recipe, keys[i].name.bytes))
            keys[kept++] = keys[i];
    metadata->keys.size = kept * sizeof *keys;
}

/* What is set has the last word, over a pattern that removed it and over a key that the planner wrote. */
int gk_edit_keys(const struct gk_plan_request *request, struct gk_metadata *metadata, struct gk_error *err)
{
    const struct gk_key *key;

    gk_remove_keys(request->recipe, metadata);
    for (size_t i = 0; (key = gk_metadata_key(&request->overrides, i)); i++) {
        struct gk_key *present = (struct gk_key *)gk_metadata_find(metadata, key->name.bytes);

        if (present)
            *present = *key;
        else
            gk_buffer_append(&metadata->keys, key, sizeof *key);
    }
    return metadata->keys.failed ? gk_fail_memory(err) : 0;
}

int gk_check_removals(const struct gk_plan_request *request, const struct gk_metadata *left,
                      struct gk_error *err)
{
    const struct gk_key *key;

    for (size_t i = 0; (key = gk_model_key(request->model, i)); i++)
        if (gk_is_needed_key(&request->facts, left, key->name.bytes) &&
            !gk_metadata_find(left, key->name.bytes))
            return gk_fail(err, GK_EUSAGE,
                           "--remove: key %s: the model does not work without it; keep it, or give it a new "
                           "value with --set",
                           key->name.bytes);
    return 0;
}

static int warn_if_unmatched(struct gk_plan *plan, const char *pattern, const struct gk_metadata *possible,
                             struct gk_error *err)
{
    const struct gk_key *key;

    for (size_t i = 0; (key = gk_metadata_key(possible, i)); i++)
        if (removes(pattern, key->name.bytes))
            return 0;
    key = gk_model_nearest_key(plan->request.model, pattern);
    return gk_plan_warn(plan, err, "--remove '%s' matches no key that can be removed; %s%s", pattern,
                        key ? "the nearest is " : "gguf-info --metadata lists them",
                        key ? key->name.bytes : "");
}

static void add_change(struct gk_plan *plan, const struct gk_key *before, const struct gk_key *after)
{
    struct gk_key_change change = { (before ? before : after)->name, before ? &before->value : NULL,
                                    after ? &after->value : NULL };

    gk_buffer_append(&plan->key_changes, &change, sizeof change);
}

int gk_review_key_edits(struct gk_plan *plan, const struct gk_metadata *possible, struct gk_error *err)
{
    const struct gk_plan_request *request = &plan->request;
    const char *patterns = (const char *)request->recipe->removed.bytes;
    const struct gk_key *key;

    for (size_t at = 0; at < request->recipe->removed.size; at += strlen(patterns + at) + 1)
        GK_TRY(warn_if_unmatched(plan, patterns + at, possible, err));
    for (size_t i = 0; (key = gk_metadata_key(&request->overrides, i)); i++) {
        struct gk_key_name meant = gk_meant_key(&request->facts, key->name.bytes);

        if (*meant.text)
            GK_TRY(gk_plan_warn(plan, err,
                                "key %s: is new, and no engine is known to read it; the nearest is %s",
                                key->name.bytes, meant.text));
        add_change(plan, gk_model_find_key(request->model, key->name.bytes), key);
    }
    for (size_t i = 0; (key = gk_model_key(request->model, i)); i++)
        if (is_removed(request->recipe, key->name.bytes) &&
            !gk_metadata_find(&request->overrides, key->name.bytes))
            add_change(plan, key, NULL);
    return plan->key_changes.failed ? gk_fail_memory(err) : 0;
}

const struct gk_key_change *gk_plan_key_change(const struct gk_plan *plan, size_t index)
{
    const struct gk_key_change *changes = (const struct gk_key_change *)plan->key_changes.bytes;

    return index < plan->key_changes.size / sizeof *changes ? &changes[index] : NULL;
}
