/* The job of writing a Hugging Face folder: its shards, their index, and the small files beside them. */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/flags.h"
#include "base/util.h"
#include "codec/types.h"
#include "convert/export/runs.h"
#include "convert/export/scatter.h"
#include "format/hf/export/lay_out.h"
#include "format/safetensors/safetensors.h"
#include "io/lock.h"
#include "io/new_folder.h"
#include "model/bounds.h"
#include "model/download.h"
#include "model/weight_view.h"
#include "recipe/recipe.h"

#define USUAL_SHARD_BYTES UINT64_C(5000000000)

struct shard {
    char name[48];
    size_t first, count;
    uint64_t bytes;
    struct gk_buffer header;
};

struct gk_export {
    const struct gk_model *model;
    char *path; /* the model's, for messages, if it is not to be written */
    bool is_to_be_written;
    struct gk_contents contents;
    struct gk_planned_tensor *tensors; /* in the order of the files */
    size_t tensor_count;
    struct gk_buffer shards;        /* struct shard */
    struct gk_exported_file *files; /* the small ones, and then the shards */
    size_t file_count;
    struct gk_export_source *sources; /* in step with the transfers */
};

static struct shard *shard_at(const struct gk_export *folder, size_t index)
{
    return index < folder->shards.size / sizeof(struct shard) ? (struct shard *)folder->shards.bytes + index
                                                              : NULL;
}

static int cut_shards(struct gk_export *folder, uint64_t most_bytes, struct gk_error *err)
{
    struct shard *shard = NULL;

    folder->tensor_count = folder->contents.tensors.size / sizeof(struct gk_tensor);
    if (!(folder->tensors = calloc(folder->tensor_count + 1, sizeof *folder->tensors)))
        return gk_fail_memory(err);
    for (size_t i = 0; i < folder->tensor_count; i++) {
        const struct gk_tensor *tensor = gk_contents_tensor(&folder->contents, i);

        if (!shard || shard->bytes + tensor->bytes > most_bytes) {
            if (shard_at(folder, GK_MAX_SHARDS - 1))
                return gk_fail(err, GK_ELIMIT,
                               "%s: would exceed the limit of %" PRIu64 " shards; make them larger",
                               folder->path, GK_MAX_SHARDS);
            if (!(shard = gk_buffer_extend(&folder->shards, sizeof *shard)))
                return gk_fail_memory(err);
            *shard = (struct shard){ .first = i };
        }
        folder->tensors[i] = (struct gk_planned_tensor){
            .name = tensor->name, .source = tensor, .type = tensor->type, .bytes = tensor->bytes
        };
        shard->count++;
        shard->bytes += tensor->bytes;
    }
    return 0;
}

/* The widest types come first, so that every tensor is aligned. */
static int by_width(const void *a, const void *b)
{
    const struct gk_planned_tensor *first = a, *second = b;
    int order = GK_COMPARE(second->type->block_bytes, first->type->block_bytes);

    return order ? order : GK_COMPARE(first->source, second->source);
}

static int add_index(struct gk_export *folder, struct gk_error *err)
{
    json_t *files = json_object();
    const struct shard *shard;
    uint64_t bytes = 0;
    int failed = 0;

    for (size_t s = 0; (shard = shard_at(folder, s)); s++) {
        for (size_t i = shard->first; i < shard->first + shard->count; i++) {
            failed |= json_object_set_new(files, folder->tensors[i].name.bytes, json_string(shard->name));
            bytes += folder->tensors[i].bytes;
        }
    }

    json_t *index =
        failed ? NULL
               : json_pack("{s{sI} sO}", "metadata", "total_size", (json_int_t)bytes, "weight_map", files);
    json_decref(files);
    return gk_contents_add_json(&folder->contents, "model.safetensors.index.json", index, err);
}

static int lay_out_shards(struct gk_export *folder, struct gk_error *err)
{
    size_t count = folder->shards.size / sizeof(struct shard);
    struct shard *shard;

    for (size_t i = 0; (shard = shard_at(folder, i)); i++) {
        struct gk_planned_tensor *tensors = folder->tensors + shard->first;

        snprintf(shard->name, sizeof shard->name,
                 count > 1 ? "model-%05u-of-%05u.safetensors" : "model.safetensors", (unsigned)i + 1,
                 (unsigned)count);
        qsort(tensors, shard->count, sizeof *tensors, by_width);
        GK_TRY(gk_safetensors_write(&shard->header, folder->path, &(struct gk_metadata){ 0 }, tensors,
                                    shard->count, &shard->bytes, err));
    }
    return count > 1 ? add_index(folder, err) : 0;
}

static int list_files(struct gk_export *folder, struct gk_error *err)
{
    size_t most = folder->contents.files.size / sizeof(struct gk_small_file) +
                  folder->shards.size / sizeof(struct shard);
    const struct gk_small_file *file;
    const struct shard *shard;

    if (!(folder->files = calloc(most, sizeof *folder->files)))
        return gk_fail_memory(err);
    for (size_t i = 0; (file = gk_contents_file(&folder->contents, i)); i++)
        folder->files[folder->file_count++] =
            (struct gk_exported_file){ file->name, file->size, 0, file->bytes };
    for (size_t i = 0; (shard = shard_at(folder, i)); i++)
        folder->files[folder->file_count++] =
            (struct gk_exported_file){ shard->name, shard->bytes, shard->count, NULL };
    return 0;
}

static int list_sources(struct gk_export *folder, struct gk_error *err)
{
    const struct gk_transfer *transfer;

    folder->sources = calloc(folder->contents.transfers.size / sizeof *transfer + 1, sizeof *folder->sources);
    if (!folder->sources)
        return gk_fail_memory(err);
    for (size_t i = 0; (transfer = gk_contents_transfer(&folder->contents, i)); i++)
        folder->sources[i] = (struct gk_export_source){ transfer->model, transfer->source, transfer->factors,
                                                        gk_is_mapped(&transfer->view) };
    return 0;
}

static int check_name(const char *path, struct gk_error *err)
{
    struct gk_new_folder folder;
    int status = gk_new_folder_init(&folder, path, err);

    gk_new_folder_close(&folder);
    return status;
}

static int plan(struct gk_export *folder, const struct gk_export_options *options, struct gk_error *err)
{
    const char *preset = gk_preset_short_name(options->type ? options->type : "BF16");
    const struct gk_type *type = preset ? gk_type_by_name(preset) : NULL;
    uint64_t most_bytes = USUAL_SHARD_BYTES;

    if (!type || type->kind != GK_KIND_FLOAT || type->id == GK_TYPE_F64)
        return gk_fail(
            err, GK_EUSAGE,
            "%s: names a Hugging Face folder, which takes one of BF16, F16 and F32, and not %s; for a "
            "GGUF file, name the file itself",
            folder->path, options->type);
    if (options->shard_size)
        GK_TRY(gk_parse_size("--split-max-size", options->shard_size, &most_bytes, err));
    GK_TRY(folder->is_to_be_written ? check_name(folder->path, err)
                                    : gk_model_check_source(folder->model, err));
    GK_TRY(gk_lay_out_folder(folder->model, type, options->base, &folder->contents, err));
    GK_TRY(cut_shards(folder, most_bytes, err));
    GK_TRY(lay_out_shards(folder, err));
    GK_TRY(list_sources(folder, err));
    return list_files(folder, err);
}

int gk_export_create(const struct gk_model *model, const char *path, const struct gk_export_options *options,
                     struct gk_export **out, struct gk_error *err)
{
    if (options && options->size != sizeof *options)
        return gk_fail(err, GK_EUSAGE, "gk_export_options has a size of %zu, where this version's is %zu",
                       options->size, sizeof *options);

    struct gk_export *folder = calloc(1, sizeof *folder);
    if (!folder)
        return gk_fail_memory(err);
    folder->model = model;
    folder->path = strdup(path ? path : gk_model_file(model, 0)->path);
    folder->is_to_be_written = path;

    int status = folder->path ? plan(folder, options ? options : &(struct gk_export_options){ 0 }, err)
                              : gk_fail_memory(err);
    if (status)
        gk_export_free(folder);
    else
        *out = folder;
    return status;
}

void gk_export_free(struct gk_export *folder)
{
    if (!folder)
        return;
    for (size_t i = 0; shard_at(folder, i); i++)
        gk_buffer_free(&shard_at(folder, i)->header);
    gk_buffer_free(&folder->shards);
    gk_contents_free(&folder->contents);
    free(folder->tensors);
    free(folder->files);
    free(folder->sources);
    free(folder->path);
    free(folder);
}

const char *gk_export_class(const struct gk_export *folder)
{
    return folder->contents.class_name;
}

const struct gk_exported_file *gk_export_file(const struct gk_export *folder, size_t index)
{
    return index < folder->file_count ? &folder->files[index] : NULL;
}

const char *gk_export_warning(const struct gk_export *folder, size_t index)
{
    return gk_string_at(&folder->contents.warnings, index);
}

const struct gk_tensor *gk_export_tensor(const struct gk_export *folder, size_t index)
{
    return gk_contents_tensor(&folder->contents, index);
}

const struct gk_export_source *gk_export_source(const struct gk_export *folder, size_t index)
{
    return gk_contents_transfer(&folder->contents, index) ? &folder->sources[index] : NULL;
}

void gk_export_trace(const struct gk_export *folder, size_t source, int64_t *tensors, int64_t *starts,
                     int64_t *steps)
{
    const struct gk_tensor *view = &gk_contents_transfer(&folder->contents, source)->view;

    for (uint64_t row = 0; row < view->rows; row++) {
        struct gk_origin start = gk_trace_weight(view, row * view->shape[0]);

        tensors[row] = (int64_t)start.tensor->offset;
        starts[row] = (int64_t)start.index;
    }
    for (uint64_t col = 0; col < view->shape[0]; col++)
        steps[col] = gk_column_step(view, col);
}

void gk_export_restore(const struct gk_export *folder, size_t source, float *weights, size_t count)
{
    gk_unmap(&gk_contents_transfer(&folder->contents, source)->view, weights, count);
}

/* All but the weights, whose PLACES are filled in. */
static int write_texts(const struct gk_export *folder, struct gk_new_folder *out, struct gk_place *places,
                       struct gk_error *err)
{
    const struct gk_small_file *file;
    const struct shard *shard;
    struct gk_output *output;
    size_t next = 0;

    for (size_t i = 0; i < folder->file_count; i++)
        GK_TRY(gk_new_folder_add(out, folder->files[i].name, folder->files[i].bytes, &output, err));
    GK_TRY(gk_new_folder_open(out, err));

    struct gk_output **outputs = (struct gk_output **)out->files.bytes;
    for (; (file = gk_contents_file(&folder->contents, next)); next++)
        GK_TRY(gk_output_write(outputs[next], 0, file->bytes, file->size, err));
    for (size_t s = 0; (shard = shard_at(folder, s)); s++, next++) {
        GK_TRY(gk_output_write(outputs[next], 0, shard->header.bytes, shard->header.size, err));
        for (size_t i = shard->first; i < shard->first + shard->count; i++)
            places[folder->tensors[i].source->offset] =
                (struct gk_place){ outputs[next], folder->tensors[i].offset };
    }
    return 0;
}

static int write_folder(const struct gk_export *folder, struct gk_new_folder *out, struct gk_place *places,
                        struct gk_device *device, unsigned flags, struct gk_error *err)
{
    const struct gk_model *base = folder->contents.base;

    GK_TRY(gk_model_check_source(folder->model, err));
    GK_TRY(write_texts(folder, out, places, err));
    GK_TRY(gk_fill_tensors(&folder->contents, places, device, err));
    GK_TRY(gk_model_check_unchanged(folder->model, err));
    for (size_t i = 0; base && i < base->shard_count; i++)
        GK_TRY(gk_input_check_unchanged(&base->shards[i].input, err));
    return gk_new_folder_publish(out, flags & GK_CONVERT_SYNC, err);
}

int gk_export_write(const struct gk_export *folder, struct gk_device *device, unsigned flags,
                    struct gk_error *err)
{
    GK_TRY(gk_check_flags(flags, GK_CONVERT_SYNC, "export", err));
    if (!folder->is_to_be_written)
        return gk_fail(err, GK_EUSAGE, "%s: its folder was planned without a path", folder->path);

    struct gk_place *places = calloc(folder->tensor_count + 1, sizeof *places);
    struct gk_output_lock lock = { 0 };
    struct gk_new_folder out;
    int status = gk_new_folder_init(&out, folder->path, err);

    if (!status)
        status = places ? gk_lock_output(&lock, out.path, 0, err) : gk_fail_memory(err);
    if (!status)
        status = write_folder(folder, &out, places, device, flags, err);
    gk_new_folder_close(&out);
    gk_unlock_output(&lock);
    free(places);
    return status;
}
