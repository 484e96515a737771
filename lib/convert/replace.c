#include "convert/replace.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "arch/companions.h"
#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "base/util.h"
#include "convert/edited_keys.h"
#include "convert/remake.h"
#include "convert/side_forms.h"
#include "format/alone.h"
#include "format/imatrix/keys.h"
#include "format/shard_names.h"
#include "plan/steps.h"
#include "run/feeding.h"

#define KEY_TOKENS "tokenizer.ggml.tokens"

struct judgement {
    const struct gk_plan *plan;
    const struct gk_planned_tensor **by_name;
    size_t companions; /* of the source's tensors: those that some outputs fold in */
    size_t gained;     /* of the earlier set's: scales that it got with NVFP4, which are not counted */

    /* Of the earlier set's matrices, and of their sources. */
    uint64_t float_weights, quantized_weights, bytes, source_bytes;
    bool has_quantized_source, has_new_tiles;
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

static bool is_gained(const struct judgement *judgement, const struct gk_tensor *earlier)
{
    const struct gk_tensor *source = gk_find_scaled(judgement->plan->request.model, earlier->name);

    return source && gk_is_scale_of(earlier, source) &&
           gk_gains_scale(judgement->plan, source, gk_type_by_id(GK_TYPE_NVFP4));
}

static void count_gained(struct judgement *judgement, const struct gk_model *earlier)
{
    for (const struct gk_shard *shard = earlier->shards; shard < earlier->shards + earlier->shard_count;
         shard++)
        for (size_t i = 0; i < shard->header.tensor_count; i++)
            judgement->gained += is_gained(judgement, &shard->header.tensors[i]);
}

static size_t count_planned(const struct gk_plan *plan)
{
    return plan->tensor_count - plan->ranges.size / sizeof(void *);
}

/* Of all the shards of its set, which need not be there. */
static uint64_t count_tensors(const struct judgement *judgement, const struct gk_model *earlier)
{
    uint64_t count = earlier->shards[0].header.tensor_count;

    gk_metadata_unsigned(gk_model_metadata(earlier), GK_KEY_SPLIT_TENSORS, &count);
    return count - GK_MIN(count, judgement->gained);
}

static bool counts_agree(const struct judgement *judgement, uint64_t a, uint64_t b)
{
    return (a > b ? a - b : b - a) <= judgement->companions;
}

static const struct gk_planned_tensor *find_planned(const struct judgement *judgement, struct gk_text name)
{
    const struct gk_planned_tensor *wanted = &(struct gk_planned_tensor){ .name = name };
    const struct gk_planned_tensor **found =
        bsearch(&wanted, judgement->by_name, judgement->plan->tensor_count, sizeof(void *), by_name);

    return found ? *found : NULL;
}

/* An earlier output has the names of this one, which pruning may have changed, or else the source's. */
static const struct gk_tensor *source_of(const struct judgement *judgement, const struct gk_model *earlier,
                                         const struct gk_tensor *tensor)
{
    const struct gk_plan *plan = judgement->plan;
    const struct gk_planned_tensor *planned = find_planned(judgement, tensor->name);
    const struct gk_tensor *source =
        planned && counts_agree(judgement, count_tensors(judgement, earlier), count_planned(plan))
            ? planned->source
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
    uint64_t shards = 1, tensors = count_tensors(judgement, earlier);

    gk_metadata_unsigned(gk_model_metadata(earlier), GK_KEY_SPLIT_COUNT, &shards);
    if (is_imatrix(earlier))
        return refuse(err, file->path, "is an importance matrix, which goes after --imatrix");
    if (earlier->store.has_other_members)
        return refuse(err, file->path, "is an archive with more in it than a model");
    if (shards > 1 && shards != (file->shards ? file->shards : earlier->shard_count))
        return refuse(err, file->path, "is one shard of a set of %" PRIu64, shards);
    if (!counts_agree(judgement, tensors, count_planned(plan)) &&
        !counts_agree(judgement, tensors, plan->request.model->tensor_count))
        return refuse(err, file->path, "is another model, of %" PRIu64 " tensors where the input has %zu",
                      tensors, plan->request.model->tensor_count);
    if (gk_model_find_key(earlier, KEY_TOKENS) && !gk_model_find_key(plan->request.model, KEY_TOKENS))
        return refuse(err, file->path, "has a tokenizer, and the input has none");
    return gk_check_edited_keys(plan, earlier, file->path, err);
}

static bool has_lost_bits(const struct gk_tensor *tensor)
{
    return gk_is_quantized(tensor->type) || tensor->storage;
}

static void weigh(struct judgement *judgement, const struct gk_tensor *source,
                  const struct gk_tensor *earlier)
{
    if (earlier->rows == 1 && !gk_is_quantized(earlier->type))
        return;
    if (gk_is_quantized(earlier->type))
        judgement->quantized_weights += earlier->weights;
    else
        judgement->float_weights += earlier->weights;
    judgement->bytes += earlier->stored_bytes;
    judgement->source_bytes += source->stored_bytes;
    judgement->has_quantized_source |= has_lost_bits(source);
    judgement->has_new_tiles |= earlier->layout == GK_LAYOUT_MMQ && source->layout != GK_LAYOUT_MMQ;
}

static int check_headers(struct judgement *judgement, const struct gk_earlier_file *file,
                         const struct gk_model *earlier, struct gk_error *err)
{
    GK_TRY(check_kind(judgement, file, earlier, err));
    for (size_t shard = 0; shard < earlier->shard_count; shard++) {
        const struct gk_header *header = &earlier->shards[shard].header;

        for (const struct gk_tensor *tensor = header->tensors;
             tensor < header->tensors + header->tensor_count; tensor++) {
            const struct gk_tensor *source = source_of(judgement, earlier, tensor);

            if (is_gained(judgement, tensor))
                continue;
            if (!source)
                return refuse(err, file->path, "is another model: the input has no tensor %s of that shape",
                              tensor->name.bytes);
            GK_TRY(gk_tensor_check_readable(earlier, tensor, err));
            weigh(judgement, source, tensor);
        }
    }
    return 0;
}

static bool is_mostly_float(const struct judgement *judgement)
{
    return judgement->float_weights >= judgement->quantized_weights;
}

/* A model in floats may be an original. So may one that is no coarser than a quantized source, and a tensor
 * with more bits than its source has left. Any other is a quantization or a tiling of this model, or of the
 * same before it was retrained. */
static bool needs_proof(const struct judgement *judgement, const struct gk_tensor *source,
                        const struct gk_tensor *earlier)
{
    bool is_no_coarser = judgement->has_quantized_source && judgement->bytes >= judgement->source_bytes;

    if (is_mostly_float(judgement) || (is_no_coarser && !judgement->has_new_tiles))
        return true;
    return has_lost_bits(source) && earlier->stored_bytes >= source->stored_bytes &&
           (earlier->type != source->type || source->storage);
}

static int add_pair(const struct judgement *judgement, const struct gk_tensor *source,
                    const struct gk_tensor *earlier, struct gk_buffer *pairs, struct gk_error *err)
{
    const struct gk_plan *plan = judgement->plan;
    struct gk_planned_tensor planned = { .name = earlier->name, .source = source, .type = earlier->type };
    struct gk_remake_pair pair = { .source = source, .earlier = earlier };

    if (source->type->id == GK_TYPE_NVFP4) {
        const struct gk_tensor *scale = gk_find_companion(plan->request.model, source, "scale");

        pair.factors = gk_is_scale_of(scale, source) ? scale : NULL;
    }
    for (size_t i = 0; judgement->gained && earlier->type->id == GK_TYPE_NVFP4 && i < plan->tensor_count; i++)
        if (plan->tensors[i].source == source && source->type->kind == GK_KIND_FLOAT)
            pair.factors = plan->work[i].factors;
    if (gk_is_encoded(&planned))
        GK_TRY(gk_plan_bind_entry(plan, &planned, &pair.importance, err));
    if (gk_is_encoded(&planned) && !pair.importance)
        pair.gains = gk_plan_find_gains(plan, &planned);
    GK_TRY(gk_plan_find_correlated(plan, pair.importance, &pair.correlated, err));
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

            if (is_gained(judgement, &header->tensors[i]))
                continue;
            if (!source)
                return gk_fail(err, GK_ESYSTEM, "it changed while it was being read");
            if (needs_proof(judgement, source, &header->tensors[i]))
                GK_TRY(add_pair(judgement, source, &header->tensors[i], pairs, err));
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
                  is_mostly_float(judgement)                   ? "a float model"
                  : judgement->bytes > judgement->source_bytes ? "a more precise model"
                                                               : "another model");
}

static int compare_unpacked(const struct judgement *judgement, const char *path, struct gk_device *device,
                            struct gk_error *err)
{
    struct gk_model *unpacked;

    GK_TRY(gk_model_open_alone(path, GK_WITH_WEIGHTS, &unpacked, err));

    int status = compare_weights(judgement, path, unpacked, device, err);
    gk_model_close(unpacked);
    return status;
}

/* A pipe may be fed from the very file that is to be replaced, and then nothing is left to make that from. */
static bool may_lose_what_is_piped(const struct judgement *judgement, const struct gk_buffer *pairs)
{
    const struct gk_remake_pair *first = (const struct gk_remake_pair *)pairs->bytes;
    bool is_piped = judgement->plan->request.model->store.has_pipe;

    for (size_t i = 0; is_piped && i < pairs->size / sizeof *first; i++) {
        const struct gk_planned_tensor *planned = find_planned(judgement, first[i].earlier->name);

        if (!planned || planned->type != first[i].earlier->type)
            return true;
    }
    return false;
}

/* Trouble with the input is not put down to the file at PATH. */
static int check_weights(const struct judgement *judgement, const char *path, const struct gk_model *headers,
                         struct gk_device *device, struct gk_error *err)
{
    bool is_compressed = headers->shards[0].input.is_private;
    struct gk_buffer pairs = { 0 };
    int status = list_pairs(judgement, headers, &pairs, err);
    bool needs_weights = pairs.size > 0;

    if (!status && may_lose_what_is_piped(judgement, &pairs))
        status = refuse(err, path, "may be the file that is being piped in, and its only copy");
    gk_buffer_free(&pairs);
    if (status || !needs_weights || (is_compressed && !device))
        return refuse_unknown(err, path, status);
    GK_TRY(gk_spool_for_job(
        judgement->plan->request.model,
        "it is compared with a file that the job would replace; --force needs no comparison", device, err));
    return refuse_unknown(err, path,
                          is_compressed ? compare_unpacked(judgement, path, device, err)
                                        : compare_weights(judgement, path, headers, device, err));
}

/* Whether the set is quantized takes all of its headers to tell, so the weights come after them. */
static int judge(struct judgement *judgement, struct gk_earlier set, struct gk_model **models,
                 struct gk_device *device, struct gk_error *err)
{
    size_t count = (size_t)(set.end - set.first);

    GK_TRY(begin_judgement(judgement, err));
    for (size_t i = 0; i < count; i++) {
        const char *path = set.first[i].path;

        if (set.first[i].identity.st_size)
            GK_TRY(refuse_unknown(err, path, gk_model_open_alone(path, GK_HEADERS_ONLY, &models[i], err)));
        if (models[i])
            count_gained(judgement, models[i]);
    }
    for (size_t i = 0; i < count; i++)
        if (models[i])
            GK_TRY(refuse_unknown(err, set.first[i].path,
                                  check_headers(judgement, &set.first[i], models[i], err)));
    for (size_t i = 0; i < count; i++)
        if (models[i] && !set.first[i].is_current)
            GK_TRY(check_weights(judgement, set.first[i].path, models[i], device, err));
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

static bool is_output(struct gk_plan *const *plans, size_t count, const struct stat *file)
{
    const struct gk_planned_file *planned;
    struct stat other;

    for (size_t i = 0; i < count; i++)
        for (size_t n = 0; (planned = gk_plan_file(plans[i], n)); n++)
            if (stat(planned->path, &other) == 0 && other.st_dev == file->st_dev &&
                other.st_ino == file->st_ino)
                return true;
    return false;
}

/* sha256sum writes the same form, so a list is known by its naming only models, and not the input. What is
 * not named as one must be what this job could have made. */
static int check_listed_file(struct gk_plan *const *plans, size_t count, char *path, bool *is_ours,
                             struct gk_error *err)
{
    struct gk_earlier_file file = { .path = path, .shards = gk_shard_count_in(path) };

    if (stat(path, &file.identity)) {
        *is_ours = gk_is_named_as_model(path);
        for (size_t i = 0; i < count; i++)
            *is_ours |= strcmp(gk_base_name(path), gk_base_name(plans[i]->request.output.path)) == 0;
        return 0;
    }
    *is_ours = is_output(plans, count, &file.identity);
    if (*is_ours || !S_ISREG(file.identity.st_mode) || !file.identity.st_size ||
        gk_model_has_file(plans[0]->request.model, path))
        return 0;
    *is_ours = gk_is_named_as_model(path);
    if (*is_ours)
        return 0;

    int status = gk_check_replacing_model(plans[0], (struct gk_earlier){ &file, &file + 1 }, NULL, err);
    *is_ours = !status;
    return status == GK_EUSAGE ? 0 : status;
}

/* A saved recipe has a rule for every matrix, where a person writes a few. */
static bool names_most_matrices(const struct gk_plan *plan, size_t rules)
{
    size_t matrices = 0;

    for (size_t i = 0; i < plan->tensor_count; i++)
        matrices += plan->tensors[i].source->rows > 1 && !gk_is_only_copied(plan->tensors[i].type);
    return 2 * rules >= matrices;
}

static int judge_side_file(struct gk_plan *const *plans, size_t count, const char *path,
                           enum gk_side_file kind, bool *is_ours, struct gk_error *err)
{
    struct gk_side_form form = { 0 };
    int status = gk_read_side_form(path, kind, &form, err);

    *is_ours = form.matches;
    if (count && kind == GK_SIDE_RECIPE)
        *is_ours &= names_most_matrices(plans[0], form.lines);
    for (size_t i = 0; !status && count && *is_ours && gk_string_at(&form.listed, i); i++)
        status = check_listed_file(plans, count, ((char **)form.listed.bytes)[i], is_ours, err);
    gk_free_strings(&form.listed);
    return status;
}

static int has_content(const char *path, bool *out, struct gk_error *err)
{
    struct stat file;

    *out = false;
    if (stat(path, &file))
        return errno == ENOENT ? 0 : gk_fail_errno(err, "%s", path);
    *out = S_ISREG(file.st_mode) && file.st_size;
    return 0;
}

int gk_check_replacing_side_file(struct gk_plan *const *plans, size_t count, const char *path,
                                 enum gk_side_file kind, struct gk_error *err)
{
    static const char *const names[] = { [GK_SIDE_MANIFEST] = "manifest",
                                         [GK_SIDE_CHECKSUMS] = "list of checksums",
                                         [GK_SIDE_CARD] = "table",
                                         [GK_SIDE_RECIPE] = "recipe" };
    bool is_there, is_ours;

    if ((size_t)kind >= GK_COUNT(names))
        return gk_fail(err, GK_EUSAGE, "there is no such side file as %d", (int)kind);
    GK_TRY(has_content(path, &is_there, err));
    if (!is_there)
        return 0;
    GK_TRY(refuse_unknown(err, path, judge_side_file(plans, count, path, kind, &is_ours, err)));
    if (is_ours)
        return 0;
    return refuse(err, path, "is there already, and is not a %s that gguf-convert wrote for this model",
                  names[kind]);
}

int gk_check_replacing_score_card(const char *path, struct gk_error *err)
{
    bool is_there, is_ours;

    GK_TRY(has_content(path, &is_there, err));
    if (!is_there)
        return 0;
    GK_TRY(refuse_unknown(err, path, gk_has_score_card_form(path, &is_ours, err)));
    return is_ours ? 0 : refuse(err, path, "is there already, and is not a table as gguf-score wrote it");
}

static int check_calibration(const struct gk_imatrix *earlier, struct gk_calibrated calibrated,
                             struct gk_error *err)
{
    const char *path = earlier->input.path;
    uint64_t version = 0;

    if (earlier->gguf)
        gk_metadata_unsigned(gk_model_metadata(earlier->gguf), GK_KEY_CALIBRATION_VERSION, &version);
    if (!version || version > GK_CALIBRATION_VERSION)
        return refuse(err, path, "is an importance matrix that this gguf-calibrate did not write");
    for (const struct gk_imatrix_entry *entry = earlier->entries;
         entry < earlier->entries + earlier->entry_count; entry++)
        if (calibrated.count_importances(calibrated.context, entry->name.bytes) != entry->values)
            return refuse(err, path,
                          "is another model's calibration: the input has no tensor %s of that shape",
                          entry->name.bytes);
    return 0;
}

int gk_check_replacing_calibration(const char *path, struct gk_calibrated calibrated, struct gk_error *err)
{
    struct gk_imatrix *earlier;
    bool is_there;

    GK_TRY(has_content(path, &is_there, err));
    if (!is_there)
        return 0;

    int status = gk_imatrix_open(path, &earlier, err);
    if (gk_blames_content(status))
        return refuse(err, path, "is there already, and is not a calibration file");
    GK_TRY(refuse_unknown(err, path, status));
    status = check_calibration(earlier, calibrated, err);
    gk_imatrix_close(earlier);
    return status;
}
