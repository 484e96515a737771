/* The safetensors files of a Hugging Face folder. */
#ifndef GK_FORMAT_HF_WEIGHTS_H
#define GK_FORMAT_HF_WEIGHTS_H

#include "format/hf/folder.h"
#include "model/model.h"

/* Adds them to MODEL as its shards, and indexes their tensors. */
int gk_folder_add_weights(struct gk_folder *folder, struct gk_model *model, struct gk_error *err);

/* Whether a folder's file of this NAME could be taken for its weights, or for their index. */
bool gk_is_weights_name(const char *name);

/* Whether NAME is that of weights which only Python can load. */
bool gk_is_pickle_name(const char *name);

/* One safetensors file, which must be there. The model still needs indexing. */
int gk_folder_add_shard(struct gk_folder *folder, const char *name, struct gk_model *model,
                        struct gk_error *err);

#endif
