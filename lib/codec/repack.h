/* Changing a matrix's layout, which only moves its bytes. */
#ifndef GK_CODEC_REPACK_H
#define GK_CODEC_REPACK_H

#include "codec/tile.h"
#include "ggufkit.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What code that serves every type at run time needs to know of one. */
struct gk_tiling {
    uint64_t fields;
    unsigned blocks; /* in a row of a full tile */
    unsigned block_bytes, header_bytes;
};

/* TYPE is quantized. */
struct gk_tiling gk_tiling_of(const struct gk_type *type);

/* EXPERTS matrices, each tiled on its own, go from the other layout to TO. */
struct gk_repacking {
    const struct gk_type *type;
    uint32_t rows, cols, experts;
    enum gk_layout to;
};

/* On the host. IN and OUT may not overlap. */
void gk_repack(const struct gk_repacking *repacking, const uint8_t *in, uint8_t *out);

#ifdef __cplusplus
}
#endif

#endif
