/* The table of families. */
#ifndef GK_FORMAT_HF_FAMILY_TABLE_H
#define GK_FORMAT_HF_FAMILY_TABLE_H

#include "format/hf/family/family.h"

/* NULL past the last one. */
const struct gk_family *gk_family_at(size_t index);

#endif
