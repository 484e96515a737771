/* A model: the keys and tensors of one file, or of a set of shards read as one, in any format. */
#ifndef GK_MODEL_MODEL_H
#define GK_MODEL_MODEL_H

#include "io/store.h"
#include "model/header.h"

struct gk_shard {
    struct gk_input input;
    struct gk_header header; /* only the first shard keeps its metadata */
};

/* An adapter that some of a model's views read. */
struct gk_merged {
    struct gk_model *adapter;
    float scale;
};

struct gk_model {
    struct gk_store store;
    char *temp_dir; /* as it was opened with; may be NULL */
    struct gk_shard *shards;
    size_t shard_count;
    const struct gk_tensor **tensors; /* in table order, shard after shard */
    const struct gk_tensor **by_name;
    size_t tensor_count;
    struct gk_model *projector; /* NULL, or a second model in the same files */
    bool has_keys;           /* of its own; a bare checkpoint has only the architecture that the user named */
    struct gk_buffer owned;  /* void *: its views */
    struct gk_buffer merged; /* struct gk_merged */
    struct json_t *settings; /* NULL, or those of the folder that it was read from */
};

static inline const struct gk_metadata *gk_model_metadata(const struct gk_model *model)
{
    return &model->shards[0].header.metadata;
}

static inline const char *gk_tensor_path(const struct gk_model *model, const struct gk_tensor *tensor)
{
    return model->shards[tensor->file].input.path;
}

/* Whether its keys and tensors are what its files hold, as a GGUF reader would find them. */
static inline bool gk_is_stored_as_gguf(const struct gk_model *model)
{
    return !model->shards[0].header.file.is_safetensors && !model->merged.size;
}

/* Whether its weights can be read only once, as they come from a stream. */
static inline bool gk_is_arriving(const struct gk_model *model)
{
    return model->shards[0].input.feed;
}

/* Rows in each matrix of a stack, such as one expert's. */
static inline uint64_t gk_slice_rows(const struct gk_tensor *tensor)
{
    return tensor->shape[1];
}

/* Lists and sorts the tensors of the shards. Call it again whenever those change. */
int gk_model_index(struct gk_model *model, struct gk_error *err);

/* Gives the model other tensors, such as views of those. They must last as long as the model. The shards'
 * headers go on saying what the files hold. */
int gk_model_set_tensors(struct gk_model *model, const struct gk_tensor *tensors, size_t count,
                         struct gk_error *err);

/* The projector takes METADATA over, and copies TENSORS. It borrows the model's files, for which the second
 * must be called once those are all known. */
int gk_model_set_projector(struct gk_model *model, struct gk_metadata *metadata,
                           const struct gk_tensor *tensors, size_t count, struct gk_error *err);
int gk_model_lend_files(struct gk_model *model, struct gk_error *err);

/* Adds a shard with an empty header. INPUT is taken over, even on failure. */
int gk_model_add_shard(struct gk_model *model, struct gk_input input, struct gk_shard **out,
                       struct gk_error *err);

/* Zeroed memory that lasts as long as the model; NULL if there is none. */
void *gk_model_allocate(struct gk_model *model, size_t bytes);

int gk_model_check_unchanged(const struct gk_model *model, struct gk_error *err);

#endif
