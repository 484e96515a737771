/* What one file says before its tensors' data, whatever its format: its keys, and its table of tensors. */
#ifndef GK_MODEL_HEADER_H
#define GK_MODEL_HEADER_H

#include "io/input.h"
#include "model/metadata.h"

#define GK_DEFAULT_ALIGNMENT 32

/* A tiled tensor's id is its type's plus this, so that other readers refuse it. */
#define GK_TILED_IDS 1000000u
#define GK_TILE_VERSION 1u

/* No back end takes these, so their bytes are only copied and compared. */
static inline bool gk_is_only_copied(const struct gk_type *type)
{
    return type->kind == GK_KIND_INTEGER || type->kind == GK_KIND_OPAQUE;
}

static inline bool gk_is_quantized(const struct gk_type *type)
{
    return type && (type->kind == GK_KIND_MAINLINE || type->kind == GK_KIND_IK);
}

/* llama.cpp takes only a power of two, and needs at least the default. */
static inline bool gk_is_loadable_alignment(uint64_t alignment)
{
    return alignment >= GK_DEFAULT_ALIGNMENT && !(alignment & (alignment - 1));
}

struct gk_header {
    struct gk_file file;
    struct gk_metadata metadata;
    struct gk_tensor *tensors; /* each owns its name */
    size_t tensor_count;
    uint64_t table_end; /* before padding */
    uint64_t data_end;  /* likewise; the file's size if its last tensor's is unknown */
};

void gk_header_free(struct gk_header *header);

/* The steps of reading that all formats share: a tensor gets its size and its place in the file, and none
 * overlap. The second also finds where the data ends. */
int gk_header_place(const struct gk_header *header, struct gk_tensor *tensor, struct gk_error *err);
int gk_header_check_storage(struct gk_header *header, struct gk_error *err);

/* For a header that was read before its file's size was known: whether it is as sound with that. */
int gk_header_check_size(const struct gk_header *header, uint64_t bytes, struct gk_error *err);

/* The tensors that have weights, in the order of their data, to be freed. NULL if memory ran out. */
const struct gk_tensor **gk_header_stored_order(const struct gk_header *header, size_t *count);

#endif
