/* A GGUF model on its way to being a folder. As in a draft, the first failure is kept, and later calls do
 * nothing. */
#ifndef GK_FORMAT_HF_EXPORT_RECOVERY_H
#define GK_FORMAT_HF_EXPORT_RECOVERY_H

#include "format/hf/export/contents.h"
#include "format/hf/family/family.h"

struct gk_recovery {
    const struct gk_model *model;
    const char *path, *architecture;
    const struct gk_type *type;
    struct gk_folder *base; /* or NULL */
    const char *root;       /* NULL, or what the base has before the names of its tensors */

    const struct gk_family *family;
    json_t *settings; /* flat, as a draft has them */
    uint32_t blocks;  /* without any for multi-token prediction */

    struct gk_contents *contents;
    struct gk_draft draft; /* the folder, opened again */

    int status;
    struct gk_error *err;
};

/* These need base/error.h. The second is for what the model does not say, and a base folder would. */
#define gk_recovery_fail(recovery, status, format, ...) \
    gk_draft_fail(recovery, status, "%s: " format, (recovery)->path, ##__VA_ARGS__)
#define gk_ask_for_base(recovery, format, ...)                                                     \
    gk_recovery_fail(recovery, GK_EUNSUPPORTED, format "; name the original's folder with --base", \
                     ##__VA_ARGS__)

/* Keys are named after the architecture. Of one with a number for each block, the largest is taken. A size
 * must be there, and is 1 after a failure. A real has as few digits as give the same F32. */
const struct gk_key *gk_own_key(const struct gk_recovery *recovery, const char *name);
uint32_t gk_own_count(struct gk_recovery *recovery, const char *name, uint32_t otherwise);
uint32_t gk_own_size(struct gk_recovery *recovery, const char *name);
double gk_own_real(struct gk_recovery *recovery, const char *name, double otherwise);
double gk_shortest(double real);

/* A single number stands for every place. */
bool gk_number_at(struct gk_value value, uint64_t index, double *out);

/* NAME is what follows the number of a block. The second looks in all of them. */
const struct gk_tensor *gk_tensor_in(const struct gk_recovery *recovery, uint32_t block, const char *name);
const struct gk_tensor *gk_tensor_in_any(const struct gk_recovery *recovery, const char *name);

/* The factors in an F32 vector, which last as long as the contents; NULL if there is no such tensor. */
const float *gk_read_vector(struct gk_recovery *recovery, const char *name, size_t *count);

/* These take VALUE over. */
void gk_set_member(struct gk_recovery *recovery, json_t *object, const char *name, json_t *value);
void gk_add_element(struct gk_recovery *recovery, json_t *array, json_t *value);
void gk_recover(struct gk_recovery *recovery, const char *setting, json_t *value);
void gk_add_json_file(struct gk_recovery *recovery, const char *name, json_t *value);

/* The settings that RULES would make the keys from. */
void gk_recover_keys(struct gk_recovery *recovery, const struct gk_key_rule *rules);

/* Whether a DeepSeek model has the projections of keys and values in one tensor, as older files do. */
bool gk_has_whole_latent(const struct gk_recovery *recovery);

#endif
