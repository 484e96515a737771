/* The files of an output: their names, metadata and layout. */
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "plan/plan.h"

#define QUANTIZATION_VERSION 2

/* llama.cpp takes only a u32 that is a power of two, and needs at least the default. */
static int repair_alignment(struct gk_metadata *metadata, struct gk_error *err)
{
    const struct gk_key *key = gk_metadata_find(metadata, GK_KEY_ALIGNMENT);
    uint64_t alignment;

    if (!key || (key->value.type == GK_VALUE_U32 && gk_value_unsigned(key->value, &alignment) &&
                 alignment >= GK_DEFAULT_ALIGNMENT && !(alignment & (alignment - 1))))
        return 0;
    return gk_metadata_set_u32(metadata, GK_KEY_ALIGNMENT, GK_DEFAULT_ALIGNMENT, err);
}

static int make_metadata(const struct gk_plan *plan, struct gk_metadata *metadata, struct gk_error *err)
{
    int file_type = plan->recipe->preset->file_type;

    GK_TRY(gk_metadata_borrow(metadata, gk_model_metadata(plan->model), err));
    gk_metadata_remove(metadata, GK_KEY_SPLIT_NO);
    gk_metadata_remove(metadata, GK_KEY_SPLIT_COUNT);
    gk_metadata_remove(metadata, GK_KEY_SPLIT_TENSORS);
    GK_TRY(repair_alignment(metadata, err));
    GK_TRY(gk_metadata_set_u32(metadata, "general.quantization_version", QUANTIZATION_VERSION, err));
    gk_metadata_remove(metadata, "general.file_type");
    return file_type == GK_NO_FILE_TYPE
               ? 0
               : gk_metadata_set_u32(metadata, "general.file_type", (uint32_t)file_type, err);
}

static int lay_out(struct gk_plan *plan, size_t index, const struct gk_metadata *metadata,
                   struct gk_error *err)
{
    struct gk_planned_file *file = &plan->files[index];
    struct gk_planned_tensor *tensors = plan->tensors + file->first_tensor;

    if (gk_model_has_file(plan->model, file->path))
        return gk_fail(err, GK_EUSAGE, "%s: the output is the same file as an input; choose another name",
                       file->path);
    for (size_t i = 0; i < file->tensor_count; i++)
        tensors[i].bytes =
            tensors[i].source->rows * gk_row_bytes(tensors[i].type, tensors[i].source->shape[0]);
    file->bytes = gk_header_write(&plan->headers[index], metadata, tensors, file->tensor_count);
    if (plan->headers[index].failed)
        return gk_fail_memory(err);
    return file->bytes ? 0
                       : gk_fail(err, GK_ELIMIT, "%s: would be too large for any file system", file->path);
}

int gk_plan_files(struct gk_plan *plan, const char *output, struct gk_error *err)
{
    struct gk_metadata metadata = { 0 };

    plan->files = calloc(1, sizeof *plan->files);
    plan->headers = calloc(1, sizeof *plan->headers);
    if (!plan->files || !plan->headers)
        return gk_fail_memory(err);
    plan->file_count = 1;
    plan->files[0] = (struct gk_planned_file){ .path = strdup(output), .tensor_count = plan->tensor_count };

    int status = plan->files[0].path ? make_metadata(plan, &metadata, err) : gk_fail_memory(err);
    if (!status)
        status = lay_out(plan, 0, &metadata, err);
    if (!status)
        status = gk_plan_warn_unloadable(plan, &metadata, err);
    gk_metadata_free(&metadata);
    return status;
}
