/* Types that mix the blocks of several rows, and I2_S, which has no rows at all. None is written. */
#ifndef GK_CODEC_INTERLEAVED_H
#define GK_CODEC_INTERLEAVED_H

#include "codec/types.h"
#include "ggufkit.h"

#define GK_I2_S_ID 36
#define GK_I2_S_BLOCK 128
#define GK_I2_S_TRAILER 32 /* the scale, and padding */

struct gk_stored_form {
    struct gk_type type;
    unsigned rows;         /* in a band: their headers, and then each block of them all together */
    enum gk_type_id plain; /* what holds the same weights, or GK_TYPE_NONE if it can only be copied */
    uint32_t file_type;    /* of a file that is mostly of it, where there is a plain type */
};

/* NULL for any other id. */
const struct gk_stored_form *gk_stored_form_of(uint32_t id);

/* Writes the plain block of row ROW, from the block of its whole band at IN. */
void gk_unmix_block(const struct gk_stored_form *form, const uint8_t *in, unsigned row, uint8_t *out);

/* Writes the IQ2_BN block for one HALF of the I2_S block at IN. */
void gk_unmix_i2_s(const uint8_t *in, unsigned half, uint8_t *out);

#endif
