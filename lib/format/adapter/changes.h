/* An adapter's tensors, gathered by the tensor of the base model that they change. */
#ifndef GK_FORMAT_ADAPTER_CHANGES_H
#define GK_FORMAT_ADAPTER_CHANGES_H

#include "model/adapted_view.h"

/* The tensor of BASE that the adapter's NAME is for. On a tied model, the head's is the embedding. */
const struct gk_tensor *gk_changed_tensor(const struct gk_model *base, const char *name);

/* Refuses an adapter with a tensor that is not for one of BASE's, or not of the shape for it. */
int gk_check_adapter(struct gk_model *adapter, const struct gk_model *base, struct gk_error *err);

/* What a checked adapter does to the tensor NAME, at a scale of 1. If nothing, OUT's adapter is NULL. */
int gk_find_change(struct gk_model *adapter, const char *name, struct gk_adaptation *out,
                   struct gk_error *err);

/* Whether SAVED has the weights of OWN, but for the rounding of either's type. They have one shape. */
int gk_has_weights_of(const struct gk_model *adapter, const struct gk_tensor *saved,
                      const struct gk_model *model, const struct gk_tensor *own, bool *out,
                      struct gk_error *err);

#endif
