/* What a conversion finds of a tensor. The plan gets the figures only when the tensor's file is complete. */
#ifndef GK_CONVERT_RESULTS_H
#define GK_CONVERT_RESULTS_H

#include "backend/backend.h"

struct gk_tensor_result {
    struct gk_distance distance;
    uint64_t unweighted_blocks;
    _Atomic uint32_t source_checksum; /* if its file gets a stamp */
};

/* Fills in the measured fields of TENSOR. With no RESULT, it clears them. */
void gk_report_result(struct gk_planned_tensor *tensor, const struct gk_tensor_result *result);

#endif
