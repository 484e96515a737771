/* Recipes, plans and the jobs that carry them out. Programs include this through ggufkit.h. */
#ifndef GGUFKIT_CONVERT_H
#define GGUFKIT_CONVERT_H

/* Plans: every output tensor's type, size and place, fixed before any is converted */

struct gk_recipe;
struct gk_plan;

#define GK_SHA256_SIZE 65 /* in hexadecimal, terminated */

struct gk_planned_file {
    const char *path; /* the same for all the files of an archive */
    uint64_t bytes;
    size_t first_tensor;
    size_t tensor_count;
    const char *member; /* its name in an archive, or NULL */
    bool skipped;       /* is not the one shard that the recipe asks for */

    /* What a finished conversion found of PATH. In an archive, only the first file has these. */
    bool kept; /* was there from an earlier run */
    uint64_t stored_bytes;
    char sha256[GK_SHA256_SIZE]; /* empty unless it is known */
};

/* A file that a plan reads: the model's, and then any imatrices. */
struct gk_source {
    const char *path;
    uint64_t bytes;
    bool is_imatrix;
    char sha256[GK_SHA256_SIZE]; /* empty, but in the first plan after GK_CONVERT_HASH_SOURCES */
};

struct gk_planned_tensor {
    struct gk_text name; /* terminated */
    const struct gk_tensor *source;
    const struct gk_type *type;
    uint64_t bytes;
    uint64_t offset; /* from the start of its file */
    size_t file;
    const struct gk_type *wanted; /* the type that it fell back from, or NULL */
    bool has_importance;          /* is encoded under an imatrix entry */

    /* What a finished gk_convert measured, with x the source's weights and y the output's. */
    bool measured;                      /* encoded to a quantized type */
    double relative_rmse;               /* sqrt(sum (x-y)^2 / sum x^2) */
    double weighted_rmse;               /* the same under the imatrix's column weights, if it has an entry */
    double squared_error, squared_norm; /* the two unweighted sums */
    uint64_t unweighted_blocks;         /* had an imatrix entry, but no importance: fitted as without one */

    enum gk_layout layout;
};

/* How long the encoders search. */
enum gk_effort {
    GK_EFFORT_FAST,
    GK_EFFORT_DEFAULT,
    GK_EFFORT_MAX
};

/* The presets' full names; NULL past the last one. */
const char *gk_preset_name(size_t index);

/* The shortest name of the preset that NAME stands for, such as Q4_K for "15"; NULL if there is none. */
const char *gk_preset_short_name(const char *name);

/* PRESET is a name or an alias, in any case, or a value of general.file_type. */
int gk_recipe_create(const char *preset, struct gk_recipe **out, struct gk_error *err);

/* These take one value of --target-size or --target-bpw, and are planned by gk_plans_create. Their preset's
 * name is that value, such as 11.5G or 4.25bpw. */
int gk_recipe_create_for_size(const char *size, struct gk_recipe **out, struct gk_error *err);
int gk_recipe_create_for_bits(const char *bits, struct gk_recipe **out, struct gk_error *err);

void gk_recipe_free(struct gk_recipe *recipe);
const char *gk_recipe_preset(const struct gk_recipe *recipe);

/* NAME then stands for the preset's, in {type} and in gk_recipe_preset. ORIGIN may be NULL; it says where the
 * recipe was written, and starts the errors of its planning. */
int gk_recipe_set_name(struct gk_recipe *recipe, const char *name, const char *origin, struct gk_error *err);

/* Reads a size such as 500M or 48GiB. Its error names OPTION. */
int gk_parse_size(const char *option, const char *text, uint64_t *out, struct gk_error *err);

enum gk_recipe_flags {
    GK_RECIPE_PURE = 1,              /* the preset's base type throughout */
    GK_RECIPE_LEAVE_OUTPUT = 2,      /* copy output.weight */
    GK_RECIPE_KEEP_SPLIT = 4,        /* an output shard for each input shard */
    GK_RECIPE_ALLOW_REQUANTIZE = 8,  /* do not warn of it */
    GK_RECIPE_ALLOW_NO_IMATRIX = 16, /* fit even the smallest types unweighted */
    GK_RECIPE_PREVIEW = 32,          /* only to be looked at, so the want of an imatrix is a warning */
    GK_RECIPE_STRICT = 64,           /* every warning is an error */
    GK_RECIPE_TILE_EMBEDDINGS = 128, /* GK_LAYOUT_MMQ is for tables of embeddings too */
    GK_RECIPE_VERBATIM = 256, /* with the preset COPY: keys and tensors keep their order, and none is added */
    GK_RECIPE_FORCE = 512,    /* replace even a file that the job could not make again */
    GK_RECIPE_NO_COMPENSATE = 1024 /* take only the importances from a calibration file */
};

/* Planning refuses a flag, an effort or a layout that is not defined here. */
void gk_recipe_set_flags(struct gk_recipe *recipe, unsigned flags);
void gk_recipe_set_effort(struct gk_recipe *recipe, enum gk_effort effort);

/* Of the output's quantized matrices; GK_LAYOUT_GGUF until it is set, whatever the input has. */
void gk_recipe_set_layout(struct gk_recipe *recipe, enum gk_layout layout);

/* These take the values of gguf-convert(1)'s options, and their errors name those options. */
int gk_recipe_set_output_type(struct gk_recipe *recipe, const char *type, struct gk_error *err);
int gk_recipe_set_embedding_type(struct gk_recipe *recipe, const char *type, struct gk_error *err);
int gk_recipe_set_part_type(struct gk_recipe *recipe, const char *option, /* such as "attn-v-type" */
                            const char *type, struct gk_error *err);
int gk_recipe_add_rule(struct gk_recipe *recipe, const char *rule, struct gk_error *err);
int gk_recipe_add_rule_list(struct gk_recipe *recipe, const char *list, struct gk_error *err);
int gk_recipe_add_rule_file(struct gk_recipe *recipe, const char *path, struct gk_error *err);
int gk_recipe_limit_types(struct gk_recipe *recipe, const char *list, struct gk_error *err);
int gk_recipe_set_imatrix(struct gk_recipe *recipe, const char *path, struct gk_error *err);
int gk_recipe_add_imatrix(struct gk_recipe *recipe, const char *path, struct gk_error *err);
int gk_recipe_refine(struct gk_recipe *recipe, const char *path, struct gk_error *err);
int gk_recipe_set_refine_tokens(struct gk_recipe *recipe, const char *count, struct gk_error *err);
int gk_recipe_set_gpu_layers(struct gk_recipe *recipe, const char *count, struct gk_error *err);
int gk_recipe_include_weights(struct gk_recipe *recipe, const char *part, struct gk_error *err);
int gk_recipe_exclude_weights(struct gk_recipe *recipe, const char *part, struct gk_error *err);
int gk_recipe_prune_layers(struct gk_recipe *recipe, const char *list, struct gk_error *err);
int gk_recipe_override_key(struct gk_recipe *recipe, const char *assignment, struct gk_error *err);
int gk_recipe_set_key(struct gk_recipe *recipe, const char *assignment, struct gk_error *err);
int gk_recipe_set_key_from_file(struct gk_recipe *recipe, const char *assignment, struct gk_error *err);
int gk_recipe_remove_keys(struct gk_recipe *recipe, const char *pattern, struct gk_error *err);
int gk_recipe_split_by_size(struct gk_recipe *recipe, const char *size, struct gk_error *err);
int gk_recipe_split_by_tensors(struct gk_recipe *recipe, const char *count, struct gk_error *err);
int gk_recipe_only_shard(struct gk_recipe *recipe, const char *number, struct gk_error *err);

/* Writes nothing. OUTPUT is as gguf-convert(1)'s -o, with {name}, {type} and its extensions. MODEL and RECIPE
 * must outlive the plan. */
int gk_plan_create(const struct gk_model *model, const struct gk_recipe *recipe, const char *output,
                   struct gk_plan **out, struct gk_error *err);
void gk_plan_free(struct gk_plan *plan);

/* As gk_model_engines, of the output. */
unsigned gk_plan_engines(const struct gk_plan *plan);

/* These return NULL past the last one. */
const struct gk_planned_file *gk_plan_file(const struct gk_plan *plan, size_t index);
const struct gk_planned_tensor *gk_plan_tensor(const struct gk_plan *plan, size_t index);
const struct gk_source *gk_plan_source(const struct gk_plan *plan, size_t index);
const char *gk_plan_warning(const struct gk_plan *plan, size_t index);
const char *gk_plan_obsolete_file(const struct gk_plan *plan, size_t index); /* an old shard, to be removed */

/* Jobs */

enum gk_convert_flags {
    GK_CONVERT_SYNC = 1,         /* the output is on stable storage when the call returns */
    GK_CONVERT_RESUME = 2,       /* keep the files that the same job has finished before */
    GK_CONVERT_HASH = 4,         /* find the outputs' SHA-256 */
    GK_CONVERT_HASH_SOURCES = 8, /* and the inputs' */
    GK_CONVERT_STAMP = 16        /* leave what GK_CONVERT_RESUME goes by, even for a single file */
};

/* As gk_plan_create for each recipe, with a place in PLANS for each. Size targets share one measurement of a
 * sample of the weights, which DEVICE makes; without any, that may be NULL. After a failure there are no
 * plans. */
int gk_plans_create(const struct gk_model *model, struct gk_recipe *const *recipes, size_t count,
                    const char *output, struct gk_device *device, struct gk_plan **plans,
                    struct gk_error *err);

/* The output appears under its name only when it is complete. */
int gk_convert(struct gk_plan *plan, struct gk_device *device, unsigned flags, struct gk_error *err);

/* Several plans of one model, from one read of it. A tensor that they have in common is encoded once. */
int gk_convert_all(struct gk_plan *const *plans, size_t count, struct gk_device *device, unsigned flags,
                   struct gk_error *err);

/* What gk_convert_all checks of the plans together, before it touches a file. */
int gk_plans_check(struct gk_plan *const *plans, size_t count, struct gk_error *err);

/* Of all that the output's bytes depend on, but for the model's weights. It may read the imatrix. */
int gk_plan_fingerprint(const struct gk_plan *plan, struct gk_device *device, char out[GK_SHA256_SIZE],
                        struct gk_error *err);

/* Starts to find the SHA-256 of the plans' sources and of other files, in the background. Those of files that
 * are untouched since an earlier call are taken from FOLDER/.ggufkit. The plans must outlive the hashes. */
struct gk_hashes;

int gk_hashes_start(struct gk_plan *const *plans, size_t count, const char *const *paths, size_t path_count,
                    const char *folder, struct gk_hashes **out, struct gk_error *err);
int gk_hashes_wait(struct gk_hashes *hashes, struct gk_device *device, struct gk_error *err);
const char *gk_hashes_find(const struct gk_hashes *hashes, const char *path); /* after the wait; or NULL */
void gk_hashes_free(struct gk_hashes *hashes);

/* For reports that go beside the outputs. The first refuses paths that could not be written, or that would
 * replace an input, an output or each other. With the second, a file appears only when complete. */
int gk_check_side_files(struct gk_plan *const *plans, size_t count, const char *const *paths,
                        size_t path_count, struct gk_error *err);
int gk_write_file(const char *path, const void *bytes, size_t size, unsigned flags, struct gk_error *err);

enum gk_side_file {
    GK_SIDE_MANIFEST = 0,
    GK_SIDE_CHECKSUMS = 1,
    GK_SIDE_CARD = 2,
    GK_SIDE_RECIPE = 3
};

/* Refuses a file at PATH unless it is empty, or gguf-convert(1) wrote it as that kind. */
int gk_check_replacing_side_file(struct gk_plan *const *plans, size_t count, const char *path,
                                 enum gk_side_file kind, struct gk_error *err);

/* Reads all the data of every tensor of a known type; GK_EVALUE if a weight is not finite, or if a file
 * has the marks of a bad download that gguf-info(1) describes. */
int gk_check(const struct gk_model *model, struct gk_device *device, struct gk_error *err);

/* On a GPU: the seconds that the tensor's product with BATCH vectors takes, in each layout. Of a stack, the
 * first eight matrices are timed, and their time is scaled up. */
int gk_time_product(const struct gk_model *model, const struct gk_tensor *tensor, uint32_t batch,
                    struct gk_device *device, double seconds[2], struct gk_error *err);

#endif
