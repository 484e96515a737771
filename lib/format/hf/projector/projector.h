/* A folder's vision tower as llama.cpp's projector, which is a model of its own in the same files. */
#ifndef GK_FORMAT_HF_PROJECTOR_PROJECTOR_H
#define GK_FORMAT_HF_PROJECTOR_PROJECTOR_H

#include "format/hf/family/draft.h"

/* Gives the model of TEXT, whose keys are complete, its projector. */
void gk_draft_projector(struct gk_draft *text);

#endif
