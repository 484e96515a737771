/* Reading a tensor of an interleaved type, or of I2_S, as rows of its plain type. */
#ifndef GK_MODEL_INTERLEAVED_VIEW_H
#define GK_MODEL_INTERLEAVED_VIEW_H

#include "model/model.h"

int gk_read_restored(const struct gk_input *input, const struct gk_tensor *tensor, struct gk_window window,
                     struct gk_reader *reader, uint8_t *out, struct gk_error *err);

#endif
