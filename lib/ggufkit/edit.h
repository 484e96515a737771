/* Changing a model's keys. Programs include this through ggufkit.h. */
#ifndef GGUFKIT_EDIT_H
#define GGUFKIT_EDIT_H

/* What a recipe does to one key. A new key has no value before, and a removed one has none after. */
struct gk_key_change {
    struct gk_text name; /* terminated */
    const struct gk_value *before, *after;
};

/* NULL past the last one. A key that is set to the value that it had is among them. */
const struct gk_key_change *gk_plan_key_change(const struct gk_plan *plan, size_t index);

/* The key that a misspelt NAME may have been meant for, or NULL. */
const struct gk_key *gk_model_nearest_key(const struct gk_model *model, const char *name);

/* An edit changes the keys of a GGUF file under its own name, and leaves every other byte as it is. */
struct gk_edit;

/* Writes nothing. Of RECIPE, only the keys that it sets or removes count, and GK_RECIPE_STRICT. MODEL and
 * RECIPE must outlive the edit. */
int gk_edit_create(const struct gk_model *model, const struct gk_recipe *recipe, struct gk_edit **out,
                   struct gk_error *err);
void gk_edit_free(struct gk_edit *edit);

/* These return NULL past the last one. */
const struct gk_key_change *gk_edit_key_change(const struct gk_edit *edit, size_t index);
const char *gk_edit_warning(const struct gk_edit *edit, size_t index);

enum gk_edit_method {
    GK_EDIT_NOTHING = 0, /* the file is already as asked */
    GK_EDIT_PATCH = 1,   /* one sector is overwritten */
    GK_EDIT_COPY = 2     /* a copy with the new keys takes the file's place */
};

enum gk_edit_method gk_edit_method_of(const struct gk_edit *edit);

/* Whenever this fails or is killed, the file is whole: the old one or the new. Afterwards the model must be
 * opened again. DEVICE serves only for its progress callback. */
int gk_edit_apply(struct gk_edit *edit, struct gk_device *device, struct gk_error *err);

#endif
