/* The vision towers that become projectors, as data. */
#ifndef GK_FORMAT_HF_PROJECTOR_TOWERS_H
#define GK_FORMAT_HF_PROJECTOR_TOWERS_H

#include "format/hf/family/draft.h"

/* The sizes that a tensor's axes must have. */
enum gk_tower_size {
    GK_NO_AXIS,
    GK_TOWER_WIDTH,
    GK_THREE_WIDTHS,
    GK_MERGED_WIDTH, /* of two patches by two */
    GK_TOWER_FFN,
    GK_TEXT_WIDTH,
    GK_POSITIONS,
    GK_PATCH_WEIGHTS, /* all the axes of a convolution but its outputs */
    GK_TOWER_SIZES
};

enum gk_tower_step {
    GK_AS_IT_IS,
    GK_FIRST_THIRD,
    GK_SECOND_THIRD,
    GK_LAST_THIRD,
    GK_FIRST_FRAME, /* of a convolution over two frames of a video */
    GK_SECOND_FRAME,
    GK_PLUS_ONE
};

/* Names that end in a dot stand for a weight and its bias. A # is a number. A set ends with a zeroed rule. */
struct gk_tower_rule {
    const char *theirs, *ours;
    enum gk_tower_size rows, cols; /* a vector has only the first */
    enum gk_tower_step step;
};

struct gk_tower {
    const char *type; /* llama.cpp's name */
    const char *const *classes;
    const char *defaults, *needs; /* as a family's, for the vision_config */
    uint32_t frames;
    const struct gk_tower_rule *top, *block;
    const struct gk_tower_rule *deepstack; /* NULL, or for each block that also feeds the text's layers */

    /* Sets its own keys, and the number of positions. */
    void (*finish)(struct gk_draft *draft, uint64_t sizes[GK_TOWER_SIZES]);
};

/* By the class of the whole model in CONFIG; NULL if it has no such tower. */
const struct gk_tower *gk_tower_of(const json_t *config);

#endif
