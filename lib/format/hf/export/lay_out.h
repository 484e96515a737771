/* The way back: what the Hugging Face folder of a GGUF model holds. The table of families is run backwards
 * for the names and the settings, and then forwards over the result, which must give the model again. */
#ifndef GK_FORMAT_HF_EXPORT_LAY_OUT_H
#define GK_FORMAT_HF_EXPORT_LAY_OUT_H

#include "format/hf/export/contents.h"

/* TYPE is a float type, and BASE a folder or NULL. *OUT is zeroed, and needs freeing even on failure. */
int gk_lay_out_folder(const struct gk_model *model, const struct gk_type *type, const char *base,
                      struct gk_contents *out, struct gk_error *err);

#endif
