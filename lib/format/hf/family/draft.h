/* A folder on its way to being a model. The first failure is kept and later calls do nothing, so that a run
 * of them needs one check. */
#ifndef GK_FORMAT_HF_FAMILY_DRAFT_H
#define GK_FORMAT_HF_FAMILY_DRAFT_H

#include "format/hf/folder.h"
#include "model/model.h"

#define GK_CONFIG "config.json"

/* Settings of rope have these before their names. */
#define GK_ROPE "rope_parameters."
#define GK_SLIDING_ROPE GK_ROPE "sliding_attention."

/* A flag with this before the name of a setting records that no key holds it, for the way back. */
#define GK_LOST "lost."

struct gk_family;

struct gk_draft {
    struct gk_model *model;
    struct gk_folder *folder;
    const struct gk_family *family;
    const char *class_name;
    const char *pre_tokenizer; /* NULL, or the user's */
    bool with_projector;       /* the vision tower is wanted too */
    json_t *config;            /* as it is in the file */
    json_t *settings;          /* flat, and in one spelling */

    struct gk_metadata metadata;
    struct gk_buffer tensors; /* struct gk_tensor */
    json_t *places;           /* the index of each by its name */
    uint32_t blocks, mtp_blocks;

    int status;
    struct gk_error *err;
};

/* These need base/error.h. The last three are about config.json or a tensor. */
#define gk_draft_try(draft, call) ((void)((draft)->status || ((draft)->status = (call))))
#define gk_draft_fail(draft, status, ...) gk_draft_try(draft, gk_fail((draft)->err, status, __VA_ARGS__))
#define gk_refuse_setting(draft, status, ...) \
    gk_draft_try(draft, gk_folder_fail((draft)->folder, GK_CONFIG, (draft)->err, status, __VA_ARGS__))
#define gk_warn_of_setting(draft, ...) \
    ((draft)->status ? (void)0 : gk_folder_warn((draft)->folder, GK_CONFIG, __VA_ARGS__))
#define gk_refuse_tensor(draft, status, tensor, format, ...)                                       \
    gk_draft_fail(draft, status, "%s: tensor %s: " format, gk_tensor_path((draft)->model, tensor), \
                  (tensor)->name.bytes, ##__VA_ARGS__)

/* A setting that is null is absent. One of the wrong type is a failure. A size must be there, is at most
 * GK_MAX_SIZE, and is 1 after a failure, so that it can be divided by. */
json_t *gk_setting(const struct gk_draft *draft, const char *name);
uint32_t gk_setting_count(struct gk_draft *draft, const char *name, uint32_t otherwise);
uint32_t gk_setting_size(struct gk_draft *draft, const char *name);
double gk_setting_real(struct gk_draft *draft, const char *name, double otherwise);
double gk_setting_positive(struct gk_draft *draft, const char *name);
bool gk_setting_flag(struct gk_draft *draft, const char *name, bool otherwise);
bool gk_block_is(const struct gk_draft *draft, size_t block, const char *kind);

/* Takes VALUE over. */
void gk_set_setting(struct gk_draft *draft, const char *name, json_t *value);

/* The value of the setting NAME is one that llama.cpp lacks. */
void gk_refuse_value(struct gk_draft *draft, const char *name);

/* Each sets the key NAME after the architecture's. Elements are 4 bytes wide, or 1 for flags. */
void gk_put_count(struct gk_draft *draft, const char *name, uint32_t count);
void gk_put_real(struct gk_draft *draft, const char *name, double real);
void gk_put_flag(struct gk_draft *draft, const char *name, bool flag);
void gk_put_text(struct gk_draft *draft, const char *name, const char *text);
void gk_put_array(struct gk_draft *draft, const char *name, enum gk_value_type type, const void *elements,
                  size_t count);
void gk_put_texts(struct gk_draft *draft, const char *name, const struct gk_buffer *strings);
void gk_drop_key(struct gk_draft *draft, const char *name);

/* 0 unless the key is one count. */
uint64_t gk_key_count(const struct gk_draft *draft, const char *name);

/* By our names. What is found lasts until the next is added. A tensor replaces any of its name. */
void gk_add_tensor(struct gk_draft *draft, const char *name, struct gk_tensor tensor);
const struct gk_tensor *gk_drafted(const struct gk_draft *draft, const char *name);
const struct gk_tensor *gk_drafted_in(const struct gk_draft *draft, uint32_t block, const char *name);

/* Adds a vector, and returns its weights to be filled in, or NULL. */
float *gk_add_vector(struct gk_draft *draft, const char *name, uint64_t count);

#endif
