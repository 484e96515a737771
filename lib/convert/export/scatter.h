/* Streams a model through a device, into the tensors of a folder. */
#ifndef GK_CONVERT_EXPORT_SCATTER_H
#define GK_CONVERT_EXPORT_SCATTER_H

#include "format/hf/export/contents.h"
#include "io/output.h"

/* Where one of the folder's tensors starts. */
struct gk_place {
    struct gk_output *output;
    uint64_t offset;
};

/* PLACES is in step with the tensors. */
int gk_scatter(const struct gk_contents *contents, const struct gk_place *places, struct gk_device *device,
               struct gk_error *err);

#endif
