/* Every kernel but dmmv rounds activations as Q8_1 does: a run of 32 becomes the nearest multiples of its
 * largest magnitude / 127. The scale stays an f32, so that it cannot overflow. */
#ifndef GK_CODEC_ACTIVATIONS_H
#define GK_CODEC_ACTIVATIONS_H

#include "codec/portable.h"

#define GK_ACTIVATION_RUN 32

/* A value's code is rintf(value * inverse), and stands for code * scale. */
struct gk_activation_scale {
    float scale, inverse;
};

GK_CODEC struct gk_activation_scale gk_activation_scale_of(float largest)
{
    /* The inverse of a still smaller run would be infinite; such a run counts as zeros. */
    struct gk_activation_scale out = { largest / 127, largest > 0x1p-120f ? 127 / largest : 0 };
    return out;
}

#endif
