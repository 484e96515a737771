/* What the host knows of each float or quantized type, beyond the geometry in types.h: who runs it, how it is
 * searched for, and how far off it may be. A column that is left out has the default that is given here. */
#ifndef GK_CODEC_TYPE_FACTS_H
#define GK_CODEC_TYPE_FACTS_H

#include "codec/encode/searches.h"
#include "codec/types.h"
#include "ggufkit.h"

enum gk_type_traits {
    GK_NEEDS_IMATRIX = 1, /* at so few bits, a model that is fitted blind is not worth having */
    GK_FOR_GRIDS = 2,     /* is for models that were trained for it, and ruins any other */
    GK_ONLY_BY_NAME = 4,  /* no size target takes it unasked: some releases or GPUs of its engine lack it */
    GK_FOR_DIFFUSION = 8  /* ComfyUI's users know it */
};

struct gk_type_facts {
    unsigned engines; /* bits of enum gk_engine */
    unsigned traits;
    enum gk_type_id fallback;   /* for rows that its blocks do not fit */
    enum gk_type_id held_by[9]; /* quantized types that take its weights exactly; the list ends at F32 */

    /* For gk_encoding, which explains them. */
    enum gk_search search;
    float levels[2], sub_scales[2], scan[2]; /* from and to */
    struct gk_weighting weighting[2];        /* with an imatrix, and without */
    struct gk_effort_spent spent[3];         /* by effort */
    enum gk_scale_format scale_format;       /* f16 */
    int value_bits;
    float shift;
    bool odd;
    float unit;          /* 1 */
    float largest_scale; /* that of an f16 */
    float limit;         /* the largest scale times the nearer of the outermost levels */

    /* For gk_limits, likewise. A type may take the errors and the unlikeness of a coarser or similar one. */
    struct {
        double tensor, row, block, shape;
    } errors;
    enum gk_type_id errors_like;
    double resolution, ternary_block, largest_flushed;
    double unlikeness; /* 0.6 */
};

/* Any other type, such as an integer one, has none: all its facts are zero. */
const struct gk_type_facts *gk_type_facts_of(enum gk_type_id type);

static inline bool gk_type_has(const struct gk_type *type, enum gk_type_traits trait)
{
    return gk_type_facts_of((enum gk_type_id)type->id)->traits & trait;
}

#endif
