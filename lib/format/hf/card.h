/* What a Hugging Face folder says about its model, as general.* keys. */
#ifndef GK_FORMAT_HF_CARD_H
#define GK_FORMAT_HF_CARD_H

#include "format/hf/folder.h"
#include "model/metadata.h"

/* Sets the name and its parts, the licence, base models, data sets, tags and languages from README.md and
 * the folder's name, and general.sampling.* from generation_config.json. CONFIG is config.json. WEIGHTS is
 * their number, for a name that has no size. */
int gk_card_read(struct gk_folder *folder, const json_t *config, uint64_t weights,
                 struct gk_metadata *metadata, struct gk_error *err);

#endif
