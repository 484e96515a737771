/* What GGUF allows but llama.cpp refuses. It is kept exactly, so the user is told. */

#include "base/error.h"
#include "base/util.h"
#include "plan/plan.h"

#define LLAMA_MAX_NAME_BYTES 63
#define LLAMA_MAX_RANK 4

static bool has_long_name(const struct gk_planned_tensor *tensor)
{
    return tensor->name.size > LLAMA_MAX_NAME_BYTES;
}

static bool has_high_rank(const struct gk_planned_tensor *tensor)
{
    return tensor->source->rank > LLAMA_MAX_RANK;
}

static bool has_no_rows(const struct gk_planned_tensor *tensor)
{
    return tensor->source->rows == 0;
}

static const struct {
    bool (*applies)(const struct gk_planned_tensor *tensor);
    const char *what;
} tensor_faults[] = {
    { has_long_name, "a name longer than 63 bytes" },
    { has_high_rank, "more than 4 dimensions" },
    { has_no_rows, "no rows" },
};

static int warn_of_tensors(struct gk_plan *plan, size_t fault, struct gk_error *err)
{
    const char *first = NULL;
    size_t count = 0;

    for (size_t i = 0; i < plan->tensor_count; i++)
        if (tensor_faults[fault].applies(&plan->tensors[i]) && !count++)
            first = plan->tensors[i].name.bytes;
    if (!count)
        return 0;
    return gk_plan_warn(plan, err,
                        "llama.cpp cannot load a tensor with %s; the output has %zu, starting with %s",
                        tensor_faults[fault].what, count, first);
}

static int warn_of_keys(struct gk_plan *plan, const struct gk_metadata *metadata, struct gk_error *err)
{
    const struct gk_key *key;
    struct gk_array array;

    for (size_t i = 0; (key = gk_metadata_key(metadata, i)); i++) {
        if (!key->name.size)
            return gk_plan_warn(plan, err,
                                "llama.cpp cannot load a key with an empty name, and the output has one");
        if (gk_value_array(key->value, &array) && array.type == GK_VALUE_ARRAY)
            return gk_plan_warn(plan, err, "llama.cpp cannot load an array of arrays, and key %s is one",
                                key->name.bytes);
    }
    return 0;
}

/* ggml has no product that takes these as weights. */
static bool is_unrunnable(const struct gk_type *type)
{
    return type->id == GK_TYPE_Q8_1 || type->id == GK_TYPE_Q8_K || type->id == GK_TYPE_F64;
}

static int warn_of_new_types(struct gk_plan *plan, struct gk_error *err)
{
    for (size_t i = 0; i < plan->tensor_count; i++) {
        const struct gk_planned_tensor *tensor = &plan->tensors[i];

        if (tensor->type == tensor->source->type)
            continue;
        if (is_unrunnable(tensor->type))
            return gk_plan_warn(plan, err, "llama.cpp cannot run weights in %s, such as tensor %s; %s",
                                tensor->type->name, tensor->name.bytes,
                                tensor->type->id == GK_TYPE_F64 ? "use F32" : "Q8_0 is as precise");
        if (tensor->source->rows == 1 && tensor->source->type_id == GK_TYPE_F32 && !plan->facts.diffusion)
            return gk_plan_warn(plan, err,
                                "llama.cpp needs norms and biases in F32, but a rule makes tensor %s %s",
                                tensor->name.bytes, tensor->type->name);
    }
    return 0;
}

int gk_plan_warn_unloadable(struct gk_plan *plan, const struct gk_metadata *metadata, struct gk_error *err)
{
    GK_TRY(warn_of_new_types(plan, err));

    /* Without an architecture it is not llama.cpp's file. ComfyUI takes long names and five dimensions. */
    if (!plan->facts.architecture.size || plan->facts.diffusion)
        return 0;
    for (size_t fault = 0; fault < GK_COUNT(tensor_faults); fault++)
        GK_TRY(warn_of_tensors(plan, fault, err));
    return warn_of_keys(plan, metadata, err);
}
