/* The folder's tensors: the names and shapes from which the family's rules would make the model's. */
#ifndef GK_FORMAT_HF_EXPORT_NAMES_H
#define GK_FORMAT_HF_EXPORT_NAMES_H

#include "format/hf/export/recovery.h"

/* Once the draft has its family and settings. */
void gk_name_tensors(struct gk_recovery *recovery);

#endif
