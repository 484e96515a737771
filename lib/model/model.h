/* A model: one GGUF file, or a set of shards read as one. */
#ifndef GK_MODEL_MODEL_H
#define GK_MODEL_MODEL_H

#include "io/store.h"
#include "model/header.h"

struct gk_shard {
    struct gk_input input;
    struct gk_header header; /* only the first shard keeps its metadata */
};

struct gk_model {
    struct gk_store store;
    struct gk_shard *shards;
    size_t shard_count;
    const struct gk_tensor **tensors; /* in table order, shard after shard */
    const struct gk_tensor **by_name;
    size_t tensor_count;
};

/* A part of a tensor: whole rows, or whole blocks of one row, or whole tiles of one band. */
struct gk_window {
    uint64_t row, col;
    uint32_t rows, cols;
};

static inline const struct gk_metadata *gk_model_metadata(const struct gk_model *model)
{
    return &model->shards[0].header.metadata;
}

static inline const char *gk_tensor_path(const struct gk_model *model, const struct gk_tensor *tensor)
{
    return model->shards[tensor->file].input.path;
}

/* Rows in each matrix of a stack, such as one expert's. */
static inline uint64_t gk_slice_rows(const struct gk_tensor *tensor)
{
    return tensor->shape[1];
}

/* As gk_model_open_with, for files that will be named PATHS but are now at LOCATIONS. */
int gk_model_open_at(const char *const *paths, const char *const *locations, size_t count,
                     const struct gk_open_options *options, struct gk_model **out, struct gk_error *err);

/* Fills in the model's shards. On failure it still needs closing. */
int gk_shards_open(struct gk_model *model, const char *const *paths, const char *const *locations,
                   size_t count, const struct gk_open_options *options, struct gk_error *err);

/* Refuses a tensor whose bytes cannot be interpreted. */
int gk_tensor_check_readable(const struct gk_model *model, const struct gk_tensor *tensor,
                             struct gk_error *err);

int gk_tensor_refuse_opaque(const struct gk_model *model, const struct gk_tensor *tensor,
                            struct gk_error *err);

/* Where a window's bytes are, counted from its tensor's start. It is held as a matrix of its own, so one that
 * starts within a row has its headers before it, which lie apart in the file. */
struct gk_extent {
    uint64_t headers_at, rest_at;
    size_t header_bytes, rest_bytes;
};

struct gk_extent gk_extent_of(const struct gk_type *type, uint64_t row_length, struct gk_window window);

/* Reads a window of a readable tensor, little-endian and in the tensor's layout. If that is tiled, the window
 * must be whole bands of one matrix. */
int gk_tensor_read(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_window window,
                   struct gk_reader *reader, uint8_t *out, struct gk_error *err);

/* As gk_model_read, for the tensor's first BYTES, which are whole rows. */
int gk_model_read_start(const struct gk_model *model, const struct gk_tensor *tensor, size_t bytes, void *out,
                        struct gk_error *err);

int gk_model_check_unchanged(const struct gk_model *model, struct gk_error *err);

#endif
