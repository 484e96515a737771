/* What a conversion will write: the request, a decision for each tensor, and the layout of the files.
 * Planning reads no weights; a size target has them measured for it. The steps are in steps.h. */
#ifndef GK_PLAN_PLAN_H
#define GK_PLAN_PLAN_H

#include "arch/kept.h"
#include "arch/roles.h"
#include "codec/limits.h"
#include "format/imatrix/damping.h"
#include "io/sink.h"
#include "model/tensor.h"
#include "plan/request.h"

/* What was decided of a tensor, beyond what its gk_planned_tensor says. */
struct gk_tensor_work {
    const struct gk_tensor *factors; /* F32 to multiply the weights by: one for all, or one for each expert */
    const struct gk_imatrix_entry *importance; /* NULL unless it is encoded under one */
    const struct gk_tensor *gains;         /* NULL, or those of the norm before it, which stand in for that */
    struct gk_correlated_entry correlated; /* zeroed unless it is rounded with compensation */
    const uint8_t *refined; /* during a conversion: NULL, or its bytes, which refining has made */

    /* In the order of all the model's tensors, which plans that run together share. Theirs are odd, which
     * leaves room before each for a scale. */
    size_t place;

    bool is_open;       /* its type is for a size target to decide */
    bool must_be_exact; /* that chose a type for grids, because a sample lay on one */
};

/* A relative squared error that only the rounding of a grid's values explains. */
#define GK_EXACT_ERROR 0x1p-15

/* The output's files, with their names and headers. Zeroed, it has none. */
struct gk_file_layout {
    struct gk_planned_file *files;
    struct gk_member *members; /* in step with those */
    size_t count;
};

struct gk_plan {
    struct gk_plan_request request;

    /* In output order, and in step with each other. */
    struct gk_planned_tensor *tensors;
    struct gk_tensor_work *work;
    size_t tensor_count, tiled_count;
    int file_type;                   /* for general.file_type */
    struct gk_buffer dropped_layers; /* long */
    struct gk_buffer new_names;      /* char *: of tensors that pruning renumbered, or that it adds */
    struct gk_buffer ranges;         /* struct gk_range *: the sources of those */
    struct gk_tensor *folded; /* NULL, or sources that are recut into other rows, in step with the tensors */

    struct gk_file_layout layout; /* empty until the plan is finished */

    char *survey_name, *survey_record; /* either may be NULL: see convert/survey_record.h */
    struct gk_mapping refined;         /* during a conversion: holds those bytes */

    char fingerprint[GK_SHA256_SIZE]; /* as the last conversion found it, or empty */
    struct gk_source *sources;
    size_t source_count;
    struct gk_buffer warnings;    /* char * */
    struct gk_buffer key_changes; /* struct gk_key_change */
    struct gk_buffer obsolete;    /* char *: earlier shards that will be removed */
};

/* Whether an encoder has to search for the tensor's codes. */
static inline bool gk_is_encoded(const struct gk_planned_tensor *tensor)
{
    return tensor->type != tensor->source->type && tensor->type->kind != GK_KIND_FLOAT;
}

static inline enum gk_method gk_plan_method(const struct gk_plan *plan)
{
    if (gk_is_refined(plan->request.recipe))
        return GK_REFINED;
    return plan->request.has_correlations ? GK_COMPENSATED : GK_NEAREST;
}

/* An archive holds all of a plan's files. */
static inline size_t gk_stored_files(const struct gk_plan *plan)
{
    return gk_is_archive(plan->request.output.wrapping) ? 1 : plan->layout.count;
}

int gk_plan_list_sources(struct gk_plan *plan, struct gk_error *err);

/* Of a source, which there must be. */
const struct gk_input *gk_plan_source_input(const struct gk_plan *plan, size_t index);

/* Fails if the recipe is strict. */
int gk_plan_warn(struct gk_plan *plan, struct gk_error *err, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

void gk_file_layout_free(struct gk_file_layout *layout);

#endif
