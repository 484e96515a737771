#include "convert/replace.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arch/companions.h"
#include "base/error.h"
#include "base/text.h"
#include "convert/remake.h"
#include "convert/side_forms.h"
#include "format/alone.h"
#include "plan/steps.h"

struct judgement {
    const struct gk_plan *plan;
    const struct gk_planned_tensor **by_name;
    size_t companions; /* of the source's tensors: those that some outputs fold in */
    bool is_quantized; /* any tensor of the earlier set is */
};

__attribute__((format(printf, 3, 4))) static int refuse(struct gk_error *err, const char *path,
                                                        const char *format, ...)
{
    char why[sizeof err->message];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(why, sizeof why, format, arguments);
    va_end(arguments);
    return gk_fail(err, GK_EUSAGE, "%s: %s; choose another name, or replace it with --force", path, why);
}

/* ERR has the cause. */
static int refuse_unknown(struct gk_error *err, const char *path, int status)
{
    if (!status || status == GK_EUSAGE || status == GK_ECANCELLED)
        return status;
    refuse(err, path, "is there already, and cannot be shown to be an earlier output (%s)", err->message);
    if (!gk_blames_content(status))
        err->status = (enum gk_status)status;
    return (int)err->status;
}

static int by_name(const void *a, const void *b)
{
    return gk_text_compare((*(const struct gk_planned_tensor *const *)a)->name,
                           (*(const struct gk_planned_tensor *const *)b)->name);
}

static int begin_judgement(struct judgement *judgement, struct gk_error *err)
{
    const struct gk_plan *plan = judgement->plan;
    const struct gk_tensor *tensor;

    judgement->by_name = calloc(plan->tensor_count + 1, sizeof(void *));
    if (!judgement->by_name)
        return gk_fail_memory(err);
    for (size_t i = 0; i < plan->tensor_count; i++)
        judgement->by_name[i] = &plan->tensors[i];
    qsort(judgement->by_name, plan->tensor_count, sizeof(void *), by_name);
    for (size_t i = 0; (tensor = gk_model_tensor(plan->request.model, i)); i++)
        if (tensor->type->id == GK_TYPE_NVFP4)
            judgement->companions +=
                (size_t)(gk_find_companion(plan->request.model, tensor, "scale") != NULL) +
                (gk_find_companion(plan->request.model, tensor, "input_scale") != NULL);
    return 0;
}

/* Of all the shards of its set, which need not be there. */
static uint64_t count_tensors(const struct gk_model *earlier)
{
    uint64_t count = earlier->shards[0].header.tensor_count;

    gk_metadata_unsigned(gk_model_metadata(earlier), GK_KEY_SPLIT_TENSORS, &count);
    return count;
}

static bool counts_agree(const struct judgement *judgement, uint64_t a, uint64_t b)
{
    return (a > b ? a - b : b - a) <= judgement->companions;
}

/* An earlier output has the names of this one, which pruning may have changed, or else the source's. */
static const struct gk_tensor *source_of(const struct judgement *judgement, const struct gk_model *earlier,
                                         const struct gk_tensor *tensor)
{
    const struct gk_plan *plan = judgement->plan;
    const struct gk_planned_tensor *wanted = &(struct gk_planned_tensor){ .name = tensor->name };
    const struct gk_planned_tensor **planned =
        bsearch(&wanted, judgement->by_name, plan->tensor_count, sizeof(void *), by_name);
    const struct gk_tensor *source =
        planned && counts_agree(judgement, count_tensors(earlier), plan->tensor_count)
            ? (*planned)->source
            : gk_model_find_tensor(plan->request.model, tensor->name.bytes);

    return source && memcmp(source->shape, tensor->shape, sizeof tensor->shape) == 0 ? source : NULL;
}

static bool is_imatrix(const struct gk_model *earlier)
{
    return gk_text_is(gk_metadata_text(gk_model_metadata(earlier), "general.type"), "imatrix") ||
           gk_metadata_find(gk_model_metadata(earlier), "imatrix.chunk_count");
}

static int check_kind(const struct judgement *judgement, const struct gk_earlier_file *file,
                      const struct gk_model *earlier, struct gk_error *err)
{
    const struct gk_plan *plan = judgement->plan;
    uint64_t shards = 1, tensors = count_tensors(earlier);

    gk_metadata_unsigned(gk_model_metadata(earlier), GK_KEY_SPLIT_COUNT, &shards);
    if (is_imatrix(earlier))
        return refuse(err, file->path, "is an importance matrix, which goes after --imatrix");
    if (earlier->store.has_other_members)
        return refuse(err, file->path, "is an archive with more in it than a model");
    if (shards > 1 && shards != (file->shards ? file->shards : earlier->shard_count))
        return refuse(err, file->path, "is one shard of a set of %" PRIu64, shards);
    if (!counts_agree(judgement, tensors, plan->tensor_count) &&
        !counts_agree(judgement, tensors, plan->request.model->tensor_count))
        return refuse(err, file->path, "is another model, of %" PRIu64 " tensors where the input has %zu",
                      tensors, plan->request.model->tensor_count);
    return 0;
}

static int check_headers(struct judgement *judgement, const struct gk_earlier_file *file,
                         const struct gk_model *earlier, struct gk_error *err)
{
    GK_TRY(check_kind(judgement, file, earlier, err));
    for (size_t shard = 0; shard < earlier->shard_count; shard++) {
        const struct gk_header *header = &earlier->shards[shard].header;

        for (const struct gk_tensor *tensor = header->tensors;
             tensor < header->tensors + header->tensor_count; tensor++) {
            if (!source_of(judgement, earlier, tensor))
                return refuse(err, file->path, "is another model: the input has no tensor %s of that shape",
                              tensor->name.bytes);
            GK_TRY(gk_tensor_check_readable(earlier, tensor, err));
            judgement->is_quantized |= gk_is_quantized(tensor->type);
        }
    }
    return 0;
}

/* A float model may be an original, and so may a tensor with more bits than a quantized source has left.
 * Any other is a quantization of this model, or of the same before it was retrained. */
static bool needs_proof(const struct judgement *judgement, const struct gk_tensor *source,
                        const struct gk_tensor *earlier)
{
    bool source_is_quantized = gk_is_quantized(source->type) || source->storage;

    if (!judgement->is_quantized)
        return true;
    return source_is_quantized && earlier->stored_bytes >= source->stored_bytes &&
           (earlier->type != source->type || source->storage);
}

static int add_pair(const struct gk_plan *plan, const struct gk_tensor *source,
                    const struct gk_tensor *earlier, struct gk_buffer *pairs, struct gk_error *err)
{
    struct gk_planned_tensor planned = { .name = earlier->name, .source = source, .type = earlier->type };
    struct gk_remake_pair pair = { .source = source, .earlier = earlier };

    if (source->type->id == GK_TYPE_NVFP4) {
        const struct gk_tensor *scale = gk_find_companion(plan->request.model, source, "scale");

        pair.factors = gk_is_scale_of(scale, source) ? scale : NULL;
    }
    if (gk_is_encoded(&planned))
        GK_TRY(gk_plan_bind_entry(plan, &planned, &pair.importance, err));
    gk_buffer_append(pairs, &pair, sizeof pair);
    return pairs->failed ? gk_fail_memory(err) : 0;
}

static int list_pairs(const struct judgement *judgement, const struct gk_model *earlier,
                      struct gk_buffer *pairs, struct gk_error *err)
{
    for (size_t shard = 0; shard < earlier->shard_count; shard++) {
        const struct gk_header *header = &earlier->shards[shard].header;

        for (size_t i = 0; i < header->tensor_count; i++) {
            const struct gk_tensor *source = source_of(judgement, earlier, &header->tensors[i]);

            if (!source)
                return gk_fail(err, GK_ESYSTEM, "it changed while it was being read");
            if (needs_proof(judgement, source, &header->tensors[i]))
                GK_TRY(add_pair(judgement->plan, source, &header->tensors[i], pairs, err));
        }
    }
    return 0;
}

static int compare_weights(const struct judgement *judgement, const char *path,
                           const struct gk_model *earlier, struct gk_device *device, struct gk_error *err)
{
    const struct gk_tensor *differing = NULL;
    struct gk_buffer pairs = { 0 };
    int status = list_pairs(judgement, earlier, &pairs, err);

    if (!status)
        status = gk_remake(judgement->plan, earlier, (const struct gk_remake_pair *)pairs.bytes,
                           pairs.size / sizeof(struct gk_remake_pair), device, &differing, err);
    gk_buffer_free(&pairs);
    if (status || !differing)
        return status;
    return refuse(err, path, "is %s that cannot be made from the input, so the names may be swapped",
                  judgement->is_quantized ? "a more precise model" : "a float model");
}

static int check_weights(const struct judgement *judgement, const char *path, const struct gk_model *headers,
                         struct gk_device *device, struct gk_error *err)
{
    bool is_compressed = headers->shards[0].input.is_private;
    struct gk_buffer pairs = { 0 };
    int status = list_pairs(judgement, headers, &pairs, err);
    bool needs_weights = pairs.size > 0;
    struct gk_model *unpacked;

    gk_buffer_free(&pairs);
    if (status || !needs_weights || (is_compressed && !device))
        return status;
    if (!is_compressed)
        return compare_weights(judgement, path, headers, device, err);
    GK_TRY(gk_model_open_alone(path, GK_WITH_WEIGHTS, &unpacked, err));
    status = compare_weights(judgement, path, unpacked, device, err);
    gk_model_close(unpacked);
    return status;
}

/* Whether the set is quantized takes all of its headers to tell, so the weights come after them. */
static int judge(struct judgement *judgement, struct gk_earlier set, struct gk_model **models,
                 struct gk_device *device, struct gk_error *err)
{
    size_t count = (size_t)(set.end - set.first);

    GK_TRY(begin_judgement(judgement, err));
    for (size_t i = 0; i < count; i++) {
        const struct gk_earlier_file *file = &set.first[i];

        if (!file->identity.st_size)
            continue;

        int status = gk_model_open_alone(file->path, GK_HEADERS_ONLY, &models[i], err);
        if (!status)
            status = check_headers(judgement, file, models[i], err);
        GK_TRY(refuse_unknown(err, file->path, status));
    }
    for (size_t i = 0; i < count; i++)
        if (models[i] && !set.first[i].is_current)
            GK_TRY(refuse_unknown(err, set.first[i].path,
                                  check_weights(judgement, set.first[i].path, models[i], device, err)));
    return 0;
}

int gk_check_replacing_model(const struct gk_plan *plan, struct gk_earlier set, struct gk_device *device,
                             struct gk_error *err)
{
    size_t count = (size_t)(set.end - set.first);
    struct gk_model **models = calloc(count + 1, sizeof(void *));
    struct judgement judgement = { .plan = plan };

    if (!models)
        return gk_fail_memory(err);

    int status = judge(&judgement, set, models, device, err);
    for (size_t i = 0; i < count; i++)
        gk_model_close(models[i]);
    free(models);
    free(judgement.by_name);
    return status;
}

int gk_check_replacing_side_file(const struct gk_model *source, const char *path, struct gk_error *err)
{
    struct stat file;
    bool is_ours;

    if (stat(path, &file))
        return errno == ENOENT ? 0 : gk_fail_errno(err, "%s", path);
    if (!S_ISREG(file.st_mode) || !file.st_size)
        return 0;
    GK_TRY(refuse_unknown(err, path, gk_has_side_file_form(source, path, &is_ours, err)));
    return is_ours ? 0
                   : refuse(err, path,
                            "is there already, and is not a manifest, checksums, table or recipe that "
                            "gguf-convert wrote");
}
