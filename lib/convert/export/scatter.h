/* Streams a model through a device, into the tensors of a folder. */
#ifndef GK_CONVERT_EXPORT_SCATTER_H
#define GK_CONVERT_EXPORT_SCATTER_H

#include "convert/export/stages.h"

/* PLACES is in step with the tensors. */
int gk_fill_tensors(const struct gk_contents *contents, const struct gk_place *places,
                    struct gk_device *device, struct gk_error *err);

#endif
