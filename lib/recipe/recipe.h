/* What the user asked for, before it meets a model. */
#ifndef GK_RECIPE_RECIPE_H
#define GK_RECIPE_RECIPE_H

#include "model/bounds.h"
#include "model/metadata.h"
#include "recipe/preset.h"

/* A size to meet, in place of a preset. */
struct gk_target_size {
    uint64_t bytes; /* of all the files; or, if this is 0, */
    double bits;    /* a weight */

    /* The candidates: the types that some engines run, and single ones. */
    unsigned engines;
    struct gk_buffer named; /* uint32_t: ids */
    bool is_limited;        /* by the user, so that not even the source's type is one unasked */

    struct gk_preset preset;
    char name[32];
};

/* Tensors that ik_llama.cpp has an option for. */
struct gk_part {
    const char *option, *in_name;
    bool is_kept; /* by presets */
};

#define GK_PARTS 10
extern const struct gk_part gk_parts[GK_PARTS];

/* Zeroed, an output is not refined. */
struct gk_refining {
    struct gk_buffer texts;   /* char * */
    uint32_t tokens;          /* 0 unless given */
    long gpu_layers_plus_one; /* likewise */
};

static inline uint32_t gk_refining_tokens(const struct gk_refining *refining)
{
    return refining->tokens ? refining->tokens : 16384;
}

struct gk_recipe {
    struct gk_target_size target;
    const struct gk_preset *preset;
    char *name, *origin; /* NULL unless given */
    enum gk_effort effort;
    enum gk_layout layout;
    unsigned flags;
    const struct gk_type *output_type, *embedding_type; /* NULL unless given */
    const struct gk_type *part_types[GK_PARTS];         /* likewise */
    struct gk_buffer rules;                             /* struct gk_rule */
    struct gk_buffer rule_files;                        /* struct stat: never to be written over */
    struct gk_buffer pruned;                            /* long: layers */
    struct gk_metadata overrides;
    struct gk_metadata untyped; /* those of them that are still text; true if that is from a file */
    struct gk_buffer key_files; /* struct stat, likewise; the refining texts too */
    struct gk_buffer removed;   /* terminated patterns of keys, end to end */
    uint64_t split_bytes, split_tensors, only_shard; /* 0 unless given; shards count from 1 */

    struct gk_buffer imatrix_paths; /* char * */
    struct gk_buffer filters;       /* terminated strings, end to end */
    bool filters_include;
    struct gk_refining refining;

    struct gk_buffer warnings; /* char *: from the setters, for each plan to repeat */
};

static inline bool gk_has_target(const struct gk_recipe *recipe)
{
    return recipe->preset == &recipe->target.preset;
}

bool gk_target_names(const struct gk_target_size *target, const struct gk_type *type);

/* What a tensor that no candidate suits falls back from. */
const struct gk_type *gk_target_first_type(const struct gk_target_size *target);

static inline bool gk_is_verbatim(const struct gk_recipe *recipe)
{
    return recipe->flags & GK_RECIPE_VERBATIM && !gk_preset_base(recipe->preset);
}

static inline bool gk_is_refined(const struct gk_recipe *recipe)
{
    return recipe->refining.texts.size;
}

static inline bool gk_is_resplit(const struct gk_recipe *recipe)
{
    return recipe->split_bytes || recipe->split_tensors;
}

/* Of an output's tensors. */
enum gk_order {
    GK_BY_LAYER,
    GK_BY_PLACE,
    GK_BY_TABLE
};

static inline enum gk_order gk_order_of(const struct gk_recipe *recipe)
{
    return gk_is_verbatim(recipe)                 ? GK_BY_TABLE
           : recipe->flags & GK_RECIPE_KEEP_SPLIT ? GK_BY_PLACE
                                                  : GK_BY_LAYER;
}

/* Cuts ASSIGNMENT, a value of OPTION in the form FORM, at its "=". The writer's own keys are refused. */
int gk_take_key(const char *option, const char *form, const char *assignment, char key[GK_MAX_NAME_BYTES + 1],
                const char **value, struct gk_error *err);

int gk_recipe_warn(struct gk_recipe *recipe, struct gk_error *err, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* As gk_metadata_set, but warns of a second value for the key. */
int gk_recipe_add_key(struct gk_recipe *recipe, const char *key, enum gk_value_type type, const void *bytes,
                      size_t size, struct gk_error *err);

/* Refuses values that are not defined, which the setters that return nothing could not. */
int gk_recipe_check(const struct gk_recipe *recipe, struct gk_error *err);

/* The plain number that TEXT starts with, such as 11.5, or 0. *REST is what follows. */
double gk_scan_amount(const char *text, const char **rest);

/* A failure's message starts with CONTEXT. */
int gk_find_writable_type(const char *name, const char *context, const struct gk_type **out,
                          struct gk_error *err);

/* Whether the filters let the imatrix entry NAME through. */
bool gk_recipe_admits_entry(const struct gk_recipe *recipe, struct gk_text name);

#endif
