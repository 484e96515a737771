/* The files of an output: their names, their headers, and where each tensor lies. */
#ifndef GK_PLAN_FILES_H
#define GK_PLAN_FILES_H

#include "plan/plan.h"

/* By the tensors' present types; they get their sizes and places. It warns of nothing and looks at no folder,
 * so a size target can try many. On failure OUT still needs freeing. */
int gk_lay_out_files(struct gk_plan *plan, struct gk_file_layout *out, struct gk_error *err);

/* The name that shard SHARD of SHARDS has, counting from 1. To be freed; NULL if memory ran out. */
char *gk_shard_path(const struct gk_output_name *output, size_t shard, size_t shards);

/* Whether the names of an output of COUNT files have numbers. */
static inline bool gk_is_numbered(const struct gk_recipe *recipe, size_t count)
{
    return count > 1 || recipe->flags & GK_RECIPE_KEEP_SPLIT;
}

#endif
