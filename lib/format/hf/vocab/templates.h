/* Chat templates. */
#ifndef GK_FORMAT_HF_VOCAB_TEMPLATES_H
#define GK_FORMAT_HF_VOCAB_TEMPLATES_H

#include "format/hf/folder.h"
#include "model/metadata.h"

/* Sets the keys of the templates that transformers would use. SETTINGS is tokenizer_config.json, or NULL. */
int gk_read_chat_templates(struct gk_folder *folder, const json_t *settings, struct gk_metadata *metadata,
                           struct gk_error *err);

#endif
