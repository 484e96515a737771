/* LoRA adapters. Programs include this through ggufkit.h. */
#ifndef GGUFKIT_ADAPTER_H
#define GGUFKIT_ADAPTER_H

/* Opens a PEFT folder as the GGUF adapter that it converts to. BASE is the model that it was trained on, and
 * may be closed afterwards. OPTIONS may be NULL. */
int gk_adapter_open(const char *path, const struct gk_model *base, const struct gk_open_options *options,
                    struct gk_model **out, struct gk_error *err);

/* From now on MODEL reads with the adapter, a PEFT folder or a GGUF file, merged in. No file changes. Call it
 * before anything refers to the model's tensors. After a failure, the model can only be closed. */
int gk_model_merge_adapter(struct gk_model *model, const char *path, double scale,
                           const struct gk_open_options *options, struct gk_error *err);

#endif
