/* An ordered list of keys. Zeroed, it is empty. */
#ifndef GK_MODEL_METADATA_H
#define GK_MODEL_METADATA_H

#include "base/buffer.h"

#define GK_KEY_ALIGNMENT "general.alignment"
#define GK_KEY_ARCHITECTURE "general.architecture"
#define GK_KEY_FILE_TYPE "general.file_type"
#define GK_KEY_IMATRIX "quantize.imatrix."
#define GK_KEY_NAME "general.name"
#define GK_KEY_QUANTIZATION_VERSION "general.quantization_version"
#define GK_KEY_SPLIT_NO "split.no"
#define GK_KEY_SPLIT_COUNT "split.count"
#define GK_KEY_SPLIT_TENSORS "split.tensors.count"
#define GK_KEY_TILE_VERSION "ggufkit.tile.version"

struct gk_metadata {
    struct gk_buffer keys;  /* struct gk_key */
    struct gk_buffer owned; /* void *: the allocations that this list frees */
};

const struct gk_key *gk_metadata_key(const struct gk_metadata *metadata, size_t index);
size_t gk_metadata_count(const struct gk_metadata *metadata);
const struct gk_key *gk_metadata_find(const struct gk_metadata *metadata, const char *name);

/* The key's value if it is a string, else an empty one. */
struct gk_text gk_metadata_text(const struct gk_metadata *metadata, const char *name);

/* Whether the key is there, with an integer that is not negative. */
bool gk_metadata_unsigned(const struct gk_metadata *metadata, const char *name, uint64_t *out);

/* Appends the key in ENCODED, which is a terminated name of NAME_SIZE bytes and then the value, and takes
 * ENCODED over even on failure. */
int gk_metadata_adopt(struct gk_metadata *metadata, struct gk_buffer *encoded, size_t name_size,
                      enum gk_value_type type, struct gk_error *err);

/* Appends all of FROM's keys, without copying their bytes: FROM must outlive METADATA. */
int gk_metadata_borrow(struct gk_metadata *metadata, const struct gk_metadata *from, struct gk_error *err);

/* Replaces any key of that name, and moves it to the end as llama-quantize does. A string's bytes come
 * without their length. */
int gk_metadata_set(struct gk_metadata *metadata, const char *name, enum gk_value_type type,
                    const void *bytes, size_t size, struct gk_error *err);
int gk_metadata_set_u32(struct gk_metadata *metadata, const char *name, uint32_t number,
                        struct gk_error *err);
int gk_metadata_set_text(struct gk_metadata *metadata, const char *name, const char *text,
                         struct gk_error *err);

/* ELEMENTS has them as a file does, and may have failed. STRINGS is a buffer of char *. */
int gk_metadata_set_array(struct gk_metadata *metadata, const char *name, enum gk_value_type type,
                          uint64_t count, const struct gk_buffer *elements, struct gk_error *err);
int gk_metadata_set_texts(struct gk_metadata *metadata, const char *name, const struct gk_buffer *strings,
                          struct gk_error *err);

void gk_metadata_remove(struct gk_metadata *metadata, const char *name);

void gk_metadata_free(struct gk_metadata *metadata);

#endif
