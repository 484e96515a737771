/* The last step of a conversion: an output's finished files get their names, and then their stamps. */
#ifndef GK_CONVERT_NAMING_H
#define GK_CONVERT_NAMING_H

#include "convert/earlier.h"
#include "convert/stamp.h"

/* Names those of COUNT deliveries of one plan that have a sink, and removes the obsolete files of EARLIER:
 * all of that, or none. */
int gk_name_deliveries(struct gk_delivery *deliveries, size_t count, struct gk_earlier earlier,
                       const struct gk_stamps *stamps, unsigned flags, struct gk_error *err);

#endif
