#ifndef GK_MODEL_VALUE_H
#define GK_MODEL_VALUE_H

#include "ggufkit.h"

#define GK_VALUE_TYPES (GK_VALUE_F64 + 1)

/* 0 for strings and arrays. */
size_t gk_value_width(enum gk_value_type type);

#endif
