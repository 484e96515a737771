/* gguf-convert's --base for a PEFT folder, and --merge-lora. */
#ifndef OPTIONS_ADAPTERS_H
#define OPTIONS_ADAPTERS_H

#include <ggufkit.h>

bool is_peft_folder(const char *path);

/* The PEFT folder at PATH, as an adapter for the model at BASE. */
int open_adapter(const char *path, const char *base, struct gk_model **out, struct gk_error *err);

/* Each of the VALUES is ADAPTER or ADAPTER:SCALE. */
int merge_adapters(struct gk_model *model, const char *const *values, size_t count, struct gk_error *err);

#endif
