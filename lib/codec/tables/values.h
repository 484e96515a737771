/* What each code stands for, in the types whose levels are unevenly spaced. */
#ifndef GK_CODEC_TABLES_VALUES_H
#define GK_CODEC_TABLES_VALUES_H

#include "codec/portable.h"

/* clang-format off */
/* Twice the E2M1 value, so that all are integers. */
GK_TABLE int8_t gk_fp4_values[16] = {
    0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12,
};

GK_TABLE int8_t gk_iq4_values[16] = {
    -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113,
};

GK_TABLE int8_t gk_iq2_k_values[4] = {
    -31, -13, 1, 17,
};

GK_TABLE int8_t gk_iq3_k_values[8] = {
    -63, -40, -23, -10, 1, 13, 28, 47,
};

GK_TABLE int8_t gk_iq5_k_values[32] = {
    -126, -114, -103, -92, -83, -74, -65, -57, -50, -43, -36, -30, -24, -18, -12, -6,
    -1, 5, 11, 17, 23, 29, 36, 43, 51, 59, 68, 77, 87, 97, 109, 121,
};

GK_TABLE int8_t gk_iq6_k_values[64] = {
    -127, -121, -115, -109, -104, -98, -93, -88, -84, -79, -74, -70, -66, -62, -58, -54,
    -51, -47, -44, -40, -37, -34, -31, -28, -25, -22, -19, -16, -13, -11, -8, -5,
    -2, 0, 3, 6, 9, 12, 14, 17, 20, 23, 27, 30, 33, 36, 40, 44,
    47, 51, 55, 59, 63, 68, 72, 77, 82, 87, 92, 98, 103, 109, 115, 121,
};

/* Two signed bytes an entry, first in the low byte. */
GK_TABLE uint16_t gk_iq2_kl_pairs[32] = {
    0xe9c1, 0x0dc1, 0xc1d8, 0xf6d8, 0x0dd8, 0x2fd8, 0xd8e9, 0xe9e9,
    0x01e9, 0x0de9, 0x1ce9, 0xc1f6, 0x01f6, 0x0df6, 0x2ff6, 0xe901,
    0xf601, 0x0101, 0x0d01, 0x1c01, 0xd80d, 0xe90d, 0xf60d, 0x010d,
    0x0d0d, 0xc11c, 0xe91c, 0x011c, 0x1c1c, 0x2f1c, 0xe92f, 0x0d2f,
};
/* clang-format on */

#endif
