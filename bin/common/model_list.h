/* Several models on one command line, named by their files or by a release folder that holds them. */
#ifndef COMMON_MODEL_LIST_H
#define COMMON_MODEL_LIST_H

#include <ggufkit.h>

struct model_list {
    struct listed_path *paths;
    size_t count, next;
    int name_width; /* for a column of the paths */
};

struct listed_model {
    const char *path;       /* lasts as long as the list */
    bool is_from_folder;    /* and was not named itself */
    struct gk_model *model; /* to be closed; NULL if it could not be opened, and then ERR says why */
    struct gk_error err;
};

/* A folder with GGUF files in it or in its subfolders, and no safetensors of its own. */
bool is_release_folder(const char *path);

/* Opens PATHS as one model, if they can be that. If they are several, *OUT is NULL and it succeeds. */
int open_if_one_model(const char *const *paths, size_t count, struct gk_model **out, struct gk_error *err);

/* A release folder stands for the models in it. */
struct model_list list_models(const char *const *paths, size_t count);
void free_model_list(struct model_list *list);

/* Each model comes once, however many of its files were named. Returns false after the last. */
bool next_model(struct model_list *list, struct listed_model *out);

/* What a release may hold beside its quantizations, with an article: "an importance matrix", "a projector" or
 * "an adapter". NULL for any other model. */
const char *companion_kind(const struct gk_model *model);
bool is_imatrix(const struct gk_model *model);
bool is_quantized(const struct gk_model *model);

#endif
