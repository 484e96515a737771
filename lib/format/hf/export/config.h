/* config.json, from a model's keys and the shapes of its tensors. */
#ifndef GK_FORMAT_HF_EXPORT_CONFIG_H
#define GK_FORMAT_HF_EXPORT_CONFIG_H

#include "format/hf/export/recovery.h"

/* Chooses the family too. Returns the file's object, which a failure may leave incomplete. */
json_t *gk_recover_config(struct gk_recovery *recovery);

#endif
