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
};

/* Writes nothing. MODEL must outlive *OUT. OPTIONS may be NULL. */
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

#endif
