#include "model/alone.h"

#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "model/safetensors.h"
#include "model/unwrap.h"

#define ANY_ARCHITECTURE "any"

struct opening {
    struct gk_model *model;
    const char *path;
    bool has_enough;
};

static int read_header(struct gk_shard *shard, struct gk_error *err)
{
    char bytes[GK_SNIFF_BYTES];
    struct gk_text start;

    GK_TRY(gk_input_sniff(&shard->input, bytes, &start, err));
    return gk_is_safetensors(start)
               ? gk_safetensors_read(&shard->input, ANY_ARCHITECTURE, &shard->header, err)
               : gk_header_read_table(&shard->input, &shard->header, err);
}

static int take(void *context, struct gk_input input, struct gk_error *err)
{
    struct opening *opening = context;
    struct gk_model *model = opening->model;
    struct gk_shard *shards = reallocarray(model->shards, model->shard_count + 1, sizeof *shards);

    if (!shards) {
        gk_input_free(&input);
        return gk_fail_memory(err);
    }
    model->shards = shards;

    struct gk_shard *shard = &shards[model->shard_count++];
    *shard = (struct gk_shard){ .input = input };
    GK_TRY(read_header(shard, err));
    for (size_t i = 0; i < shard->header.tensor_count; i++)
        shard->header.tensors[i].file = model->shard_count - 1;

    /* Only an archive can have more to show, so the rest of any other stream is left unread. */
    opening->has_enough = model->store.spool.headers_only && strcmp(input.path, opening->path) == 0;
    return opening->has_enough ? GK_ECANCELLED : 0;
}

int gk_model_open_alone(const char *path, enum gk_depth depth, struct gk_model **out, struct gk_error *err)
{
    struct opening opening = { .model = calloc(1, sizeof *opening.model), .path = path };
    char *folder = gk_folder_of(path);
    struct gk_open_options options = { .architecture = ANY_ARCHITECTURE, .temp_dir = folder };
    int status = opening.model && folder ? 0 : gk_fail_memory(err);

    if (!status) {
        opening.model->store.spool.headers_only = depth == GK_HEADERS_ONLY;
        status = gk_unwrap(&opening.model->store, path, path, &options, take, &opening, err);
    }
    free(folder);
    if (status && !opening.has_enough) {
        gk_model_close(opening.model);
        return status;
    }
    *out = opening.model;
    return 0;
}
