/* Big-endian files. Everything is made little-endian as it is read. */
#ifndef GK_MODEL_BYTEORDER_H
#define GK_MODEL_BYTEORDER_H

#include "ggufkit.h"

/* Reverses each of COUNT numbers of WIDTH bytes. */
void gk_swap_numbers(uint8_t *bytes, size_t width, size_t count);

/* Whether it is settled which of the type's fields a big-endian file reverses. */
bool gk_can_swap(const struct gk_type *type);
void gk_swap_blocks(const struct gk_type *type, uint8_t *bytes, size_t size);

#endif
