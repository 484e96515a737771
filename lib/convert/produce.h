/* The one pass over a model that makes the tensors of all its outputs. A chunk is read once, and converted
 * once for each type that any of them wants. */
#ifndef GK_CONVERT_PRODUCE_H
#define GK_CONVERT_PRODUCE_H

#include "convert/stamp.h"

/* Fills the deliveries that have a sink, and finishes each. Those that are early are published too, and
 * closed. The deliveries of a plan are together, and in its order. With ANY_ORDER, none of their sinks needs
 * its pieces in order, and a model that is still arriving is taken in its own. */
int gk_produce(struct gk_delivery *deliveries, size_t count, const struct gk_stamps *stamps,
               struct gk_device *device, unsigned flags, bool any_order, struct gk_error *err);

#endif
