/* The steps of planning, by the file that has each. create.c takes them in their order. */
#ifndef GK_PLAN_STEPS_H
#define GK_PLAN_STEPS_H

#include "plan/plan.h"

/* order.c */
void gk_plan_order(struct gk_plan *plan);

/* prune.c. The second fits METADATA to the layers that are left. */
int gk_plan_prune(struct gk_plan *plan, struct gk_error *err);
int gk_plan_prune_keys(const struct gk_plan *plan, struct gk_metadata *metadata, struct gk_error *err);

/* fold.c. The second records the shapes that the first changed. */
int gk_plan_fold_rows(struct gk_plan *plan, struct gk_error *err);
int gk_plan_shape_keys(const struct gk_plan *plan, struct gk_metadata *metadata, struct gk_error *err);

/* choose.c */
int gk_plan_types(struct gk_plan *plan, struct gk_error *err);

/* requantize.c */
int gk_plan_warn_of_requantizing(struct gk_plan *plan, struct gk_error *err);

/* fallbacks.c. The first gives TYPE, or what stands in for it if rows of COLS do not fit. */
const struct gk_type *gk_fit_rows(const struct gk_type *type, uint64_t cols);
int gk_plan_warn_of_fallbacks(struct gk_plan *plan, struct gk_error *err);

/* Whether rows of COLS can be encoded in TYPE. A row's scale needs all of the row at once. */
static inline bool gk_rows_fit(const struct gk_type *type, uint64_t cols)
{
    return cols % type->block_weights == 0 && (!type->header_bytes || (cols && cols <= GK_ROW_PIECE));
}

/* companions.c */
int gk_plan_fold_companions(struct gk_plan *plan, struct gk_error *err);

/* tensor_scales.c. The second tells whether the first gives SOURCE an X.scale, if it becomes TYPE. */
int gk_plan_add_scales(struct gk_plan *plan, struct gk_error *err);
bool gk_gains_scale(const struct gk_plan *plan, const struct gk_tensor *source, const struct gk_type *type);

/* importance.c. The second finds the imatrix entry that TENSOR would be encoded under, or NULL. */
int gk_plan_importance(struct gk_plan *plan, struct gk_error *err);
int gk_plan_bind_entry(const struct gk_plan *plan, const struct gk_planned_tensor *tensor,
                       const struct gk_imatrix_entry **out, struct gk_error *err);

/* For a tensor without an entry: the gains of the norm that it reads, or NULL. */
const struct gk_tensor *gk_plan_find_gains(const struct gk_plan *plan,
                                           const struct gk_planned_tensor *tensor);

/* The correlations that a tensor under ENTRY, which may be NULL, is rounded with. */
int gk_plan_find_correlated(const struct gk_plan *plan, const struct gk_imatrix_entry *entry,
                            struct gk_correlated_entry *out, struct gk_error *err);
int gk_plan_warn_of_filters(struct gk_plan *plan, struct gk_error *err);

/* tiles.c. The second states the layout's version if the output has tiles, and otherwise leaves no word of
 * it. */
void gk_plan_tiles(struct gk_plan *plan);
int gk_plan_tile_key(const struct gk_plan *plan, struct gk_metadata *metadata, struct gk_error *err);

/* keys.c: those of the first file, and of a later shard that is kept as it is. */
int gk_plan_keys(const struct gk_plan *plan, struct gk_metadata *metadata, struct gk_error *err);
int gk_plan_shard_keys(const struct gk_plan *plan, size_t index, struct gk_metadata *metadata,
                       struct gk_error *err);
int gk_plan_warn_of_edits(struct gk_plan *plan, struct gk_error *err);
int gk_plan_check_removals(const struct gk_plan *plan, struct gk_error *err);

/* Whether each file keeps its own keys, those about shards among them. */
bool gk_keeps_split_keys(const struct gk_plan *plan);

/* That of the preset for the type that holds the most weights. */
int gk_plan_usual_file_type(const struct gk_plan *plan);

/* split.c. The first puts each tensor in a shard, and counts those. The second needs the layout. */
int gk_plan_split(struct gk_plan *plan, size_t *count, struct gk_error *err);
int gk_plan_warn_of_large_shards(struct gk_plan *plan, struct gk_error *err);

/* loadable.c: of what its engine could not load in a GGUF file with this METADATA; and of any other format.
 */
int gk_plan_warn_unloadable(struct gk_plan *plan, const struct gk_metadata *metadata, struct gk_error *err);
int gk_plan_warn_of_names(struct gk_plan *plan, struct gk_error *err);

#endif
