/* Reading a PEFT folder as a GGUF adapter. */
#ifndef GK_FORMAT_ADAPTER_PEFT_H
#define GK_FORMAT_ADAPTER_PEFT_H

#include "model/model.h"

/* Besides the pairs, the adapter has DoRA's magnitudes, and whole tensors under the names that they have in
 * BASE. Their shapes are still to be checked against that. */
int gk_peft_open(const char *path, const struct gk_model *base, const struct gk_open_options *options,
                 struct gk_model **out, struct gk_error *err);

#endif
