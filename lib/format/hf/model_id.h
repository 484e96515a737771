/* The parts of a model's name on the hub, such as "Qwen/Qwen3-30B-A3B-Instruct-v2". */
#ifndef GK_FORMAT_HF_MODEL_ID_H
#define GK_FORMAT_HF_MODEL_ID_H

#include "format/hf/bounds.h"

#define GK_ID_BYTES (GK_MAX_CARD_TEXT_BYTES + 1)

/* A part that the name lacks is empty. */
struct gk_model_id {
    char organization[GK_ID_BYTES]; /* Qwen */
    char name[GK_ID_BYTES];         /* Qwen3 30B A3B Instruct v2 */
    char basename[GK_ID_BYTES];     /* Qwen3 */
    char size_label[GK_ID_BYTES];   /* 30B-A3B */
    char finetune[GK_ID_BYTES];     /* Instruct */
    char version[GK_ID_BYTES];      /* v2 */
};

/* ID has fewer than GK_ID_BYTES bytes. */
void gk_split_model_id(const char *id, struct gk_model_id *out);

#endif
