#include "model/model.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "model/byteorder.h"
#include "model/checkpoint.h"
#include "model/restore.h"

static int by_name(const void *a, const void *b)
{
    return gk_text_compare((*(const struct gk_tensor *const *)a)->name,
                           (*(const struct gk_tensor *const *)b)->name);
}

static int index_tensors(struct gk_model *model, struct gk_error *err)
{
    size_t next = 0;

    free(model->tensors);
    free(model->by_name);
    model->tensors = calloc(model->tensor_count + 1, sizeof(void *));
    model->by_name = calloc(model->tensor_count + 1, sizeof(void *));
    if (!model->tensors || !model->by_name)
        return gk_fail_memory(err);
    for (size_t file = 0; file < model->shard_count; file++) {
        struct gk_header *header = &model->shards[file].header;

        for (size_t i = 0; i < header->tensor_count; i++, next++) {
            header->tensors[i].file = file;
            model->tensors[next] = model->by_name[next] = &header->tensors[i];
        }
    }
    qsort(model->by_name, next, sizeof(void *), by_name);
    for (size_t i = 1; i < next; i++)
        if (by_name(&model->by_name[i - 1], &model->by_name[i]) == 0)
            return gk_fail(err, GK_EFORMAT,
                           "%s: tensor %s: appears more than once in the model; it is damaged",
                           gk_tensor_path(model, model->by_name[i]), model->by_name[i]->name.bytes);
    return 0;
}

static int fill_model(struct gk_model *model, const char *const *paths, const char *const *locations,
                      size_t count, const struct gk_open_options *options, struct gk_error *err)
{
    GK_TRY(gk_shards_open(model, paths, locations, count, options, err));
    GK_TRY(index_tensors(model, err));
    if (!gk_model_file(model, 0)->is_safetensors)
        return 0;
    GK_TRY(gk_checkpoint_tidy(model, options, err));
    return index_tensors(model, err);
}

int gk_model_open_at(const char *const *paths, const char *const *locations, size_t count,
                     const struct gk_open_options *options, struct gk_model **out, struct gk_error *err)
{
    if (!count)
        return gk_fail(err, GK_EUSAGE, "no input file");

    struct gk_model *model = calloc(1, sizeof *model);
    if (!model)
        return gk_fail_memory(err);

    int status = fill_model(model, paths, locations, count, options, err);
    if (status)
        gk_model_close(model);
    else
        *out = model;
    return status;
}

int gk_model_open(const char *const *paths, size_t count, struct gk_model **out, struct gk_error *err)
{
    return gk_model_open_with(paths, count, &(struct gk_open_options){ 0 }, out, err);
}

int gk_model_open_with(const char *const *paths, size_t count, const struct gk_open_options *options,
                       struct gk_model **out, struct gk_error *err)
{
    return gk_model_open_at(paths, paths, count, options, out, err);
}

void gk_model_close(struct gk_model *model)
{
    if (!model)
        return;
    for (size_t i = 0; i < model->shard_count; i++) {
        gk_header_free(&model->shards[i].header);
        gk_input_free(&model->shards[i].input);
    }
    gk_store_free(&model->store);
    free(model->shards);
    free(model->tensors);
    free(model->by_name);
    free(model);
}

const struct gk_file *gk_model_file(const struct gk_model *model, size_t index)
{
    return index < model->shard_count ? &model->shards[index].header.file : NULL;
}

const struct gk_key *gk_model_key(const struct gk_model *model, size_t index)
{
    return gk_metadata_key(gk_model_metadata(model), index);
}

const struct gk_tensor *gk_model_tensor(const struct gk_model *model, size_t index)
{
    return index < model->tensor_count ? model->tensors[index] : NULL;
}

const struct gk_key *gk_model_find_key(const struct gk_model *model, const char *name)
{
    return gk_metadata_find(gk_model_metadata(model), name);
}

const struct gk_tensor *gk_model_find_tensor(const struct gk_model *model, const char *name)
{
    const struct gk_tensor *wanted = &(struct gk_tensor){ .name = gk_text_of(name) };
    const struct gk_tensor **found =
        bsearch(&wanted, model->by_name, model->tensor_count, sizeof(void *), by_name);

    return found ? *found : NULL;
}

bool gk_model_has_file(const struct gk_model *model, const char *path)
{
    return gk_store_has(&model->store, path);
}

int gk_model_check_unchanged(const struct gk_model *model, struct gk_error *err)
{
    return gk_store_check_unchanged(&model->store, err);
}

int gk_tensor_check_readable(const struct gk_model *model, const struct gk_tensor *tensor,
                             struct gk_error *err)
{
    const struct gk_file *file = gk_model_file(model, tensor->file);

    if (!tensor->type)
        return gk_fail(err, GK_EUNSUPPORTED,
                       "%s: tensor %s: unknown type id %" PRIu32 "; gguf-types(7) lists the known ones",
                       file->path, tensor->name.bytes, tensor->type_id);
    if (file->big_endian && (tensor->stored_type || !gk_can_swap(tensor->type)))
        return gk_fail(
            err, GK_EUNSUPPORTED,
            "%s: tensor %s: %s has no agreed big-endian layout; use a little-endian copy of the model",
            file->path, tensor->name.bytes, (tensor->stored_type ? tensor->stored_type : tensor->type)->name);
    return 0;
}

int gk_tensor_refuse_opaque(const struct gk_model *model, const struct gk_tensor *tensor,
                            struct gk_error *err)
{
    return gk_fail(
        err, GK_EUNSUPPORTED,
        "%s: tensor %s: %s has interleaved rows, which cannot be decoded; only gguf-convert -t COPY takes it",
        gk_tensor_path(model, tensor), tensor->name.bytes, tensor->type->name);
}

struct gk_extent gk_extent_of(const struct gk_type *type, uint64_t row_length, struct gk_window window)
{
    uint64_t start = window.row * gk_row_bytes(type, row_length);
    size_t apart = window.col ? (size_t)window.rows * type->header_bytes : 0;

    return (struct gk_extent){ start, start + (window.col ? window.rows * gk_row_bytes(type, window.col) : 0),
                               apart, window.rows * gk_row_bytes(type, window.cols) - apart };
}

static int read_extent(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_extent extent,
                       struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    const struct gk_shard *shard = &model->shards[tensor->file];

    if (tensor->storage) {
        size_t width = tensor->type->block_bytes;

        GK_TRY(gk_read(reader, &shard->input, tensor->offset + extent.rest_at / width, out,
                       extent.rest_bytes / width, err));
        gk_widen_fp8(tensor, out, extent.rest_bytes / width);
        return 0;
    }
    GK_TRY(gk_read(reader, &shard->input, tensor->offset + extent.headers_at, out, extent.header_bytes, err));
    GK_TRY(gk_read(reader, &shard->input, tensor->offset + extent.rest_at, out + extent.header_bytes,
                   extent.rest_bytes, err));
    if (shard->header.file.big_endian)
        gk_swap_blocks(tensor->type, out, extent.header_bytes + extent.rest_bytes);
    return 0;
}

int gk_tensor_read(const struct gk_model *model, const struct gk_tensor *tensor, struct gk_window window,
                   struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    if (tensor->stored_type)
        return gk_read_restored(&model->shards[tensor->file].input, tensor, window, reader, out, err);
    return read_extent(model, tensor, gk_extent_of(tensor->type, tensor->shape[0], window), reader, out, err);
}

/* A few bands at a time, since restoring takes as much memory again. */
static int read_restored_start(const struct gk_model *model, const struct gk_tensor *tensor, size_t bytes,
                               struct gk_reader *reader, uint8_t *out, struct gk_error *err)
{
    const uint64_t row_bytes = gk_row_bytes(tensor->type, tensor->shape[0]), at_once = 64;

    if (tensor->shape[0] > UINT32_MAX)
        return gk_fail(err, GK_ELIMIT, "%s: tensor %s: its rows are too long to read whole",
                       gk_tensor_path(model, tensor), tensor->name.bytes);
    for (uint64_t row = 0; row * row_bytes < bytes; row += at_once)
        GK_TRY(gk_tensor_read(model, tensor,
                              (struct gk_window){ row, 0, (uint32_t)GK_MIN(at_once, bytes / row_bytes - row),
                                                  (uint32_t)tensor->shape[0] },
                              reader, out + row * row_bytes, err));
    return 0;
}

int gk_model_read_start(const struct gk_model *model, const struct gk_tensor *tensor, size_t bytes, void *out,
                        struct gk_error *err)
{
    struct gk_reader reader = { 0 };

    GK_TRY(gk_tensor_check_readable(model, tensor, err));

    int status = tensor->stored_type ? read_restored_start(model, tensor, bytes, &reader, out, err)
                                     : read_extent(model, tensor, (struct gk_extent){ .rest_bytes = bytes },
                                                   &reader, out, err);
    gk_reader_close(&reader);
    return status ? status : gk_input_check_unchanged(&model->shards[tensor->file].input, err);
}

int gk_model_read(const struct gk_model *model, const struct gk_tensor *tensor, void *out,
                  struct gk_error *err)
{
    return gk_model_read_start(model, tensor, tensor->bytes, out, err);
}
