/* The header of one GGUF file: everything before its tensor data. */
#ifndef GK_MODEL_HEADER_H
#define GK_MODEL_HEADER_H

#include "io/input.h"
#include "model/metadata.h"

#define GK_MAGIC "GGUF"
#define GK_NEWEST_VERSION 3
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

/* Parses and checks INPUT's header. On failure HEADER still needs freeing. */
int gk_header_read(const struct gk_input *input, struct gk_header *header, struct gk_error *err);

/* The same, but for how the tensors lie among each other and against the file's end. */
int gk_header_read_table(const struct gk_input *input, struct gk_header *header, struct gk_error *err);
void gk_header_free(struct gk_header *header);

/* The first step of reading. It leaves offsets as they are stored, and tensors without sizes. */
int gk_header_parse(const struct gk_input *input, struct gk_header *header, struct gk_error *err);

/* Two more steps, which serve safetensors too: a tensor gets its size and its place in the file, and none
 * overlap. The second also finds where the data ends. */
int gk_header_place(const struct gk_header *header, struct gk_tensor *tensor, struct gk_error *err);
int gk_header_check_storage(struct gk_header *header, struct gk_error *err);

/* The tensors that have weights, in the order of their data, to be freed. NULL if memory ran out. */
const struct gk_tensor **gk_header_stored_order(const struct gk_header *header, size_t *count);

/* Fails with what a file that starts with these bytes is, since it is not GGUF. */
int gk_refuse_foreign(const char *path, struct gk_text start, struct gk_error *err);

/* Appends a little-endian version 3 header to OUT, unpadded, for tensors stored in this order with no gaps.
 * Sets their offsets, and returns the size of the whole file, or 0 if it is past what a file can have. */
uint64_t gk_header_write(struct gk_buffer *out, const struct gk_metadata *metadata,
                         struct gk_planned_tensor *tensors, size_t count);

#endif
