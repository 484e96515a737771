/* Opening the folder again, before it exists, must give the model. That checks the settings, whether they
 * were recovered or are a base's, and its views say where every weight goes. */
#ifndef GK_FORMAT_HF_EXPORT_CHECK_H
#define GK_FORMAT_HF_EXPORT_CHECK_H

#include "format/hf/export/recovery.h"

/* Both need the finished draft. The second lists the transfers. */
void gk_compare_keys(struct gk_recovery *recovery);
void gk_compare_tensors(struct gk_recovery *recovery);

/* Refuses a tensor that no rule takes, unless the folder is the same model without it. */
void gk_check_left_out(struct gk_recovery *recovery, const struct gk_tensor *tensor);

#endif
