#include "format/alone.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/path.h"
#include "format/safetensors/checkpoint_tensors.h"
#include "format/unwrap.h"

struct opening {
    struct gk_model *model;
    struct gk_open_options options;
    bool has_enough;
};

static int take(void *context, const struct gk_format *format, struct gk_input input, struct gk_error *err)
{
    struct opening *opening = context;
    struct gk_model *model = opening->model;
    struct gk_shard *shard;

    GK_TRY(gk_model_add_shard(model, input, &shard, err));
    GK_TRY(format->read_header(&shard->input, &opening->options, &shard->header, err));
    for (size_t i = 0; i < shard->header.tensor_count; i++)
        shard->header.tensors[i].file = model->shard_count - 1;

    /* Only an archive can have more to show, so the rest of any other stream is left unread. */
    opening->has_enough = model->store.spool.headers_only && !input.is_member;
    return opening->has_enough ? GK_ECANCELLED : 0;
}

int gk_model_open_alone(const char *path, enum gk_depth depth, struct gk_model **out, struct gk_error *err)
{
    char *folder = gk_folder_of(path);
    struct opening opening = { .model = calloc(1, sizeof *opening.model),
                               .options = { .architecture = gk_any_architecture, .temp_dir = folder } };
    int status = opening.model && folder ? 0 : gk_fail_memory(err);

    if (!status) {
        opening.model->store.spool.headers_only = depth == GK_HEADERS_ONLY;
        status = gk_unwrap(&opening.model->store, path, path, &opening.options, take, NULL, &opening, err);
    }
    free(folder);
    if (status && !opening.has_enough) {
        gk_model_close(opening.model);
        return status;
    }
    if (depth == GK_HEADERS_ONLY)
        gk_spool_close(&opening.model->store.spool);
    *out = opening.model;
    return 0;
}
