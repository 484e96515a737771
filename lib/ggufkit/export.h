/* Writing a model as a Hugging Face folder. Programs include this through ggufkit.h. */
#ifndef GGUFKIT_EXPORT_H
#define GGUFKIT_EXPORT_H

struct gk_export;

/* The texts are as gguf-convert(1)'s -t, --base and --split-max-size. NULL gives BF16, no base, and 5G. */
struct gk_export_options {
    size_t size; /* of this structure */
    const char *type, *base, *shard_size;
};

struct gk_exported_file {
    const char *name; /* within the folder */
    uint64_t bytes;
    size_t tensor_count;
    const char *contents; /* NULL if it holds tensors */
};

/* Writes nothing. MODEL must outlive *OUT. OPTIONS may be NULL, and so may PATH if nothing is to be written.
 */
int gk_export_create(const struct gk_model *model, const char *path, const struct gk_export_options *options,
                     struct gk_export **out, struct gk_error *err);
void gk_export_free(struct gk_export *folder);

/* Such as LlamaForCausalLM. */
const char *gk_export_class(const struct gk_export *folder);

/* These return NULL past the last one. */
const struct gk_exported_file *gk_export_file(const struct gk_export *folder, size_t index);
const char *gk_export_warning(const struct gk_export *folder, size_t index);

/* The folder appears only when it is complete, and replaces nothing. The one flag is GK_CONVERT_SYNC. */
int gk_export_write(const struct gk_export *folder, struct gk_device *device, unsigned flags,
                    struct gk_error *err);

/* For loading a model under the folder's names, without writing it: a tensor that goes into the folder's. */
struct gk_export_source {
    const struct gk_model *model; /* that has it, which may be the base */
    const struct gk_tensor *tensor;
    const struct gk_tensor *factors; /* NULL, or F32 to multiply by: one in all, or one for each matrix */
    bool is_changed;                 /* its values need gk_export_restore */
};

/* These return NULL past the last one. Of the folder's tensors, only name, type and size are to be used. */
const struct gk_tensor *gk_export_tensor(const struct gk_export *folder, size_t index);
const struct gk_export_source *gk_export_source(const struct gk_export *folder, size_t index);

/* The weight in row R and column C of that source is number STARTS[R] + STEPS[C] of the folder's tensor
 * TENSORS[R]. */
void gk_export_trace(const struct gk_export *folder, size_t source, int64_t *tensors, int64_t *starts,
                     int64_t *steps);

/* Undoes what converting did to the values of COUNT of its weights. */
void gk_export_restore(const struct gk_export *folder, size_t source, float *weights, size_t count);

#endif
