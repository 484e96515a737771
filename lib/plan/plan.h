/* What a conversion will write. Planning reads no weights: a size target has them measured for it. */
#ifndef GK_PLAN_PLAN_H
#define GK_PLAN_PLAN_H

#include "io/sink.h"
#include "model/imatrix.h"
#include "model/model.h"
#include "plan/facts.h"
#include "plan/recipe.h"

/* What a job needs to know of a tensor, beyond what its gk_planned_tensor says. */
struct gk_tensor_work {
    const struct gk_tensor *factors; /* F32 to multiply the weights by: one for all, or one for each expert */
    const struct gk_imatrix_entry *importance; /* NULL unless it is encoded under one */

    size_t place;       /* in the order of all the model's tensors, which plans that run together share */
    bool is_open;       /* its type is for a size target to decide */
    bool must_be_exact; /* that chose a type for grids, because a sample lay on one */
    double weighted_error, weighted_norm; /* sums that a job keeps */
    _Atomic uint32_t source_checksum;     /* likewise, if its file gets a stamp */
};

/* A relative squared error that only the rounding of a grid's values explains. */
#define GK_EXACT_ERROR 0x1p-15

struct gk_plan {
    const struct gk_model *model;
    const struct gk_recipe *recipe;
    const struct gk_imatrix *imatrix; /* NULL without one */
    struct gk_facts facts;
    int file_type; /* for general.file_type */

    /* In output order, and in step with each other. */
    struct gk_planned_tensor *tensors;
    struct gk_tensor_work *work;
    size_t tensor_count, tiled_count;

    char *output; /* with {name} and {type} filled in */
    size_t stem;  /* its length without extensions */
    enum gk_wrapping wrapping;
    bool is_safetensors;

    struct gk_source *sources;
    size_t source_count;

    struct gk_planned_file *files;
    struct gk_member *members; /* in step with those */
    size_t file_count;

    struct gk_buffer warnings; /* char * */

    struct gk_imatrix *imatrix_file; /* even if the filters leave nothing of it */
    size_t admitted_entries;
    struct gk_buffer dropped_layers; /* long */
    struct gk_buffer new_names;      /* char *: of tensors that pruning renumbered */
};

/* Whether an encoder has to search for the tensor's codes. */
static inline bool gk_is_encoded(const struct gk_planned_tensor *tensor)
{
    return tensor->type != tensor->source->type && tensor->type->kind != GK_KIND_FLOAT;
}

/* Whether each file keeps its own keys, those about shards among them. */
static inline bool gk_keeps_split_keys(const struct gk_plan *plan)
{
    return gk_is_verbatim(plan->recipe) && !gk_is_resplit(plan->recipe) &&
           !gk_model_file(plan->model, 0)->is_safetensors && plan->file_count == plan->model->shard_count &&
           plan->tensor_count == plan->model->tensor_count;
}

/* Of a source, which there must be. */
const struct gk_input *gk_plan_source_input(const struct gk_plan *plan, size_t index);

/* Fails if the recipe is strict. */
int gk_plan_warn(struct gk_plan *plan, struct gk_error *err, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The halves of gk_plan_create, between which a size target's tensors get their types. */
int gk_plan_begin(const struct gk_model *model, const struct gk_recipe *recipe, const char *output,
                  struct gk_plan **out, struct gk_error *err);
int gk_plan_finish(struct gk_plan *plan, struct gk_error *err);

/* Whether rows of COLS can be encoded in TYPE. A row's scale needs all of the row at once. */
static inline bool gk_rows_fit(const struct gk_type *type, uint64_t cols)
{
    return cols % type->block_weights == 0 && (!type->header_bytes || (cols && cols <= GK_ROW_PIECE));
}

/* TYPE, or what stands in for it if rows of COLS do not fit. */
const struct gk_type *gk_fit_rows(const struct gk_facts *facts, const struct gk_type *type, uint64_t cols);

/* At so few bits, a model that is fitted blind is not worth having. */
bool gk_needs_importance(const struct gk_type *type);

/* The imatrix entry that TENSOR would be encoded under, or NULL. */
int gk_plan_bind_entry(const struct gk_plan *plan, const struct gk_planned_tensor *tensor,
                       const struct gk_imatrix_entry **out, struct gk_error *err);

/* The size that the files would have with the tensors' present types, and the first one's alignment. */
int gk_plan_try_files(const struct gk_plan *plan, uint64_t *bytes, uint64_t *alignment, struct gk_error *err);
void gk_plan_free_files(struct gk_plan *plan);

/* That of the preset for the type that holds the most weights. */
int gk_plan_usual_file_type(const struct gk_plan *plan);

/* What of the outputs' names can be checked before the plans are finished. */
int gk_plans_check_outputs(struct gk_plan *const *plans, size_t count, struct gk_error *err);

/* An archive holds all of a plan's files. */
static inline size_t gk_stored_files(const struct gk_plan *plan)
{
    return gk_is_archive(plan->wrapping) ? 1 : plan->file_count;
}

/* The steps of planning, in their order. */
int gk_plan_name(struct gk_plan *plan, const char *output, struct gk_error *err);
void gk_plan_order(struct gk_plan *plan);
int gk_plan_prune(struct gk_plan *plan, struct gk_error *err);
int gk_plan_open_imatrix(struct gk_plan *plan, struct gk_error *err);
int gk_plan_types(struct gk_plan *plan, struct gk_error *err);
int gk_plan_warn_of_edits(struct gk_plan *plan, struct gk_error *err);
int gk_plan_warn_of_requantizing(struct gk_plan *plan, struct gk_error *err);
int gk_plan_warn_of_fallbacks(struct gk_plan *plan, struct gk_error *err);
int gk_plan_fold_companions(struct gk_plan *plan, struct gk_error *err);
int gk_plan_importance(struct gk_plan *plan, struct gk_error *err);
int gk_plan_layouts(struct gk_plan *plan, struct gk_error *err);
int gk_plan_files(struct gk_plan *plan, struct gk_error *err);

/* Parts of the last. */
int gk_plan_split(struct gk_plan *plan, size_t *count, struct gk_error *err);
int gk_plan_name_file(struct gk_plan *plan, size_t index, struct gk_error *err);
int gk_plan_check_not_input(const struct gk_plan *plan, const char *path, struct gk_error *err);

/* The name that shard SHARD of SHARDS would have, counting from 1. To be freed; NULL if memory ran out. */
char *gk_plan_shard_path(const struct gk_plan *plan, size_t shard, size_t shards);

/* Fills in the first file's METADATA; and, as the last part of that, fits it to the layers that are left. */
int gk_plan_keys(const struct gk_plan *plan, struct gk_metadata *metadata, struct gk_error *err);
int gk_plan_prune_keys(const struct gk_plan *plan, struct gk_metadata *metadata, struct gk_error *err);

/* Those of a later shard that is kept as it is. */
int gk_plan_shard_keys(const struct gk_plan *plan, size_t index, struct gk_metadata *metadata,
                       struct gk_error *err);

/* States the layout's version if the output has tiles, and otherwise leaves no word of it. */
int gk_plan_tile_key(const struct gk_plan *plan, struct gk_metadata *metadata, struct gk_error *err);

/* Warns of what llama.cpp could not load in a file with this METADATA, if llama.cpp is its reader. */
int gk_plan_warn_unloadable(struct gk_plan *plan, const struct gk_metadata *metadata, struct gk_error *err);

#endif
