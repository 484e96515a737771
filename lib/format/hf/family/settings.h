/* config.json as one flat object of settings, whichever version of transformers spelt it. */
#ifndef GK_FORMAT_HF_FAMILY_SETTINGS_H
#define GK_FORMAT_HF_FAMILY_SETTINGS_H

#include "format/hf/family/draft.h"

/* Lays the text model's settings over the rest, and refuses weights that are already quantized. */
void gk_read_settings(struct gk_draft *draft);

/* For settings that are not a family's. DEFAULTS and NEEDS are as one has them. */
void gk_apply_row(struct gk_draft *draft, const char *defaults, const char *needs);

/* Once the family is known: fills in its defaults, and refuses what llama.cpp lacks. */
void gk_complete_settings(struct gk_draft *draft);

/* The names that the setting NAME may have in a file, with NAME first and NULL last; or NULL. */
const char *const *gk_spellings_of(const char *name);

#endif
