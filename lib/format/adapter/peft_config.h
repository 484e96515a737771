/* adapter_config.json, as PEFT writes it. */
#ifndef GK_FORMAT_ADAPTER_PEFT_CONFIG_H
#define GK_FORMAT_ADAPTER_PEFT_CONFIG_H

#include "format/hf/folder.h"

#define GK_PEFT_CONFIG "adapter_config.json"

/* Refuses what is not a LoRA of the base model as it was published. *OUT needs freeing even on failure. */
int gk_peft_read_config(struct gk_folder *folder, json_t **out, struct gk_error *err);

/* GGUF's alpha for MODULE: its scale times its rank. */
int gk_peft_alpha(const struct gk_folder *folder, const json_t *config, const char *module, uint64_t rank,
                  double *out, struct gk_error *err);

/* Whether a version before this one wrote it, or one that did not say. */
bool gk_peft_is_before(const json_t *config, const char *version);

#endif
