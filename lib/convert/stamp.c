#include "convert/stamp.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/path.h"
#include "base/text_file.h"
#include "convert/fingerprint.h"
#include "run/rows.h"

#define FOLDER ".ggufkit"
#define MOST_STAMP_BYTES ((size_t)1 << 28)

/* A tensor's source's checksum, and what was measured of it. */
#define TENSOR_FORM "[IffffI]"

/* The second is for a user who may not write in the first. */
enum folder {
    SHARED_FOLDER,
    OWN_FOLDER,
    FOLDERS
};

struct gk_source_checksum {
    _Atomic uint32_t value;
    bool is_known;
};

struct stamp {
    const char *fingerprint, *source_identity, *file_identity, *boot_id, *sha256;
    json_int_t shard, bytes, checksum;
    json_t *tensors;
    bool needed_reading;
};

int gk_stamps_init(struct gk_stamps *stamps, const struct gk_model *model, struct gk_device *device,
                   struct gk_error *err)
{
    struct gk_error ignored;
    char *boot_id;

    *stamps =
        (struct gk_stamps){ .device = device,
                            .checksums = calloc(2 * model->tensor_count + 1, sizeof *stamps->checksums) };
    if (gk_read_text_file("/proc/sys/kernel/random/boot_id", GK_BOOT_ID_SIZE, NULL, &boot_id, &ignored) ==
        0) {
        snprintf(stamps->boot_id, sizeof stamps->boot_id, "%.*s", (int)strcspn(boot_id, "\n"), boot_id);
        free(boot_id);
    }
    return stamps->checksums ? gk_source_identity(model, stamps->source_identity, err) : gk_fail_memory(err);
}

void gk_stamps_free(struct gk_stamps *stamps)
{
    free(stamps->checksums);
}

static char *stamp_path(const char *output, enum folder folder)
{
    const char *name = gk_base_name(output);
    char user[16] = "", *path;

    if (folder == OWN_FOLDER)
        snprintf(user, sizeof user, ".%u", (unsigned)geteuid());
    return asprintf(&path, "%.*s" FOLDER "%s/%s", (int)(name - output), output, user, name) < 0 ? NULL : path;
}

static json_t *tensors_json(const struct gk_delivery *delivery)
{
    json_t *tensors = json_array();

    for (size_t i = gk_delivered_file(delivery)->first_tensor; i < gk_delivery_end(delivery); i++) {
        const struct gk_tensor_result *result = &delivery->results[i];
        struct gk_distance sums = result->distance;

        if (json_array_append_new(tensors,
                                  json_pack(TENSOR_FORM, (json_int_t)result->source_checksum, sums.error,
                                            sums.norm, sums.weighted_error, sums.weighted_norm,
                                            (json_int_t)result->unweighted_blocks))) {
            json_decref(tensors);
            return NULL;
        }
    }
    return tensors;
}

static char *stamp_text(const struct gk_stamps *stamps, const struct gk_delivery *delivery)
{
    const struct gk_planned_file *file = gk_delivered_file(delivery);
    char identity[GK_SHA256_SIZE];
    struct gk_error ignored;
    struct stat now;

    if (stat(file->path, &now) || gk_file_identity(&now, identity, &ignored))
        return NULL;

    json_t *stamp =
        json_pack("{ss ss ss ss ss sI sI sI so}", "fingerprint", delivery->fingerprint, "source",
                  stamps->source_identity, "file", identity, "boot", stamps->boot_id, "sha256", file->sha256,
                  "shard", (json_int_t)delivery->first_file, "bytes", (json_int_t)file->stored_bytes,
                  "checksum", (json_int_t)delivery->checksum, "tensors", tensors_json(delivery));
    char *text = json_dumps(stamp, JSON_COMPACT);
    json_decref(stamp);
    return text;
}

static bool save(const char *output, enum folder where, const char *text)
{
    char *path = stamp_path(output, where), *folder = path ? gk_folder_of(path) : NULL;
    struct gk_error ignored;
    bool is_saved = folder && (mkdir(folder, 0777) == 0 || errno == EEXIST) &&
                    gk_write_file(path, text, strlen(text), 0, &ignored) == 0;

    free(folder);
    free(path);
    return is_saved;
}

void gk_stamp_save(const char *output, const char *text)
{
    if (!save(output, SHARED_FOLDER, text))
        save(output, OWN_FOLDER, text);
}

void gk_stamp_write(const struct gk_stamps *stamps, const struct gk_delivery *delivery)
{
    char *text = *delivery->fingerprint ? stamp_text(stamps, delivery) : NULL;

    if (text)
        gk_stamp_save(gk_delivered_file(delivery)->path, text);
    free(text);
}

struct reading {
    struct gk_stamps *stamps;
    const struct gk_plan *plan;
    size_t first;
};

static struct gk_source_checksum *checksum_of(const struct reading *reading, size_t index)
{
    return &reading->stamps->checksums[reading->plan->work[reading->first + index].place];
}

static struct gk_item describe(void *context, size_t index)
{
    const struct reading *reading = context;
    const struct gk_tensor *source = reading->plan->tensors[reading->first + index].source;

    return (struct gk_item){ .tensor = checksum_of(reading, index)->is_known ? NULL : source,
                             .banding = gk_banding_to_read(source) };
}

static int process(void *context, size_t index, struct gk_window window, struct gk_worker *worker,
                   struct gk_error *err)
{
    const struct reading *reading = context;
    const struct gk_tensor *source = reading->plan->tensors[reading->first + index].source;

    GK_TRY(gk_read_rows_to_slot(reading->plan->request.model, source, window, worker, err));
    checksum_of(reading, index)->value ^= gk_window_checksum(source, window, worker->slot->input);
    return 0;
}

static bool is_same_identity(const char *a, const char *b)
{
    return *a && strcmp(a, b) == 0;
}

static int check_source(struct gk_stamps *stamps, const struct gk_delivery *delivery, struct stamp *stamp,
                        bool *holds, struct gk_error *err)
{
    struct reading reading = { stamps, delivery->plan, gk_delivered_file(delivery)->first_tensor };
    struct gk_job job = { .items = json_array_size(stamp->tensors),
                          .context = &reading,
                          .describe = describe,
                          .process = process };

    *holds = true;
    if (is_same_identity(stamp->source_identity, stamps->source_identity))
        return 0;
    stamp->needed_reading = true;
    stamps->device->phase = GK_PHASE_COMPARING;

    int status = gk_pipeline_run(stamps->device, &job, err);
    stamps->device->phase = GK_PHASE_WEIGHTS;
    for (size_t i = 0; i < job.items; i++) {
        struct gk_source_checksum *checksum = checksum_of(&reading, i);

        checksum->is_known |= !status;
        if (!checksum->is_known)
            checksum->value = 0;
        *holds &= checksum->value == json_integer_value(json_array_get(json_array_get(stamp->tensors, i), 0));
    }
    return status;
}

/* After a power cut a file may have its times but not its data, so one that is to be kept is trusted unread
 * only until the machine restarts. */
static int check_file(struct gk_stamps *stamps, const char *path, struct stamp *stamp, bool to_keep,
                      bool *holds, struct gk_error *err)
{
    char identity[GK_SHA256_SIZE];
    struct gk_input input = { 0 };
    uint32_t checksum = 0;
    struct stat file;

    *holds = stat(path, &file) == 0 && file.st_size == stamp->bytes;
    if (!*holds)
        return 0;
    GK_TRY(gk_file_identity(&file, identity, err));
    if (is_same_identity(identity, stamp->file_identity) &&
        (!to_keep || is_same_identity(stamps->boot_id, stamp->boot_id)))
        return 0;
    stamp->needed_reading = true;

    int status = gk_input_init(&input, path, err);
    if (!status)
        status = gk_input_checksum(&input, stamps->device, &checksum, err);
    gk_input_free(&input);
    *holds = !status && checksum == stamp->checksum;
    return status;
}

static bool is_sha256_or_empty(const char *text)
{
    return !*text || (strlen(text) == GK_SHA256_SIZE - 1 && !text[strspn(text, "0123456789abcdef")]);
}

/* Whether JSON is a sound stamp of this job for this file. */
static bool unpack(json_t *json, const struct gk_delivery *delivery, struct stamp *stamp)
{
    size_t count = gk_delivery_end(delivery) - gk_delivered_file(delivery)->first_tensor;
    bool is_sound =
        json_unpack(json, "{ss ss ss ss ss sI sI sI so}", "fingerprint", &stamp->fingerprint, "source",
                    &stamp->source_identity, "file", &stamp->file_identity, "boot", &stamp->boot_id, "sha256",
                    &stamp->sha256, "shard", &stamp->shard, "bytes", &stamp->bytes, "checksum",
                    &stamp->checksum, "tensors", &stamp->tensors) == 0 &&
        json_array_size(stamp->tensors) == count && is_sha256_or_empty(stamp->sha256);

    for (size_t i = 0; is_sound && i < count; i++)
        is_sound =
            json_unpack_ex(json_array_get(stamp->tensors, i), NULL, JSON_VALIDATE_ONLY, TENSOR_FORM) == 0;
    return is_sound && strcmp(stamp->fingerprint, delivery->fingerprint) == 0 &&
           stamp->shard == (json_int_t)delivery->first_file;
}

static json_t *load(const char *output, enum folder folder)
{
    char *path = stamp_path(output, folder), *text = NULL;
    struct gk_error ignored;
    json_t *json = NULL;

    if (path && gk_read_text_file(path, MOST_STAMP_BYTES, NULL, &text, &ignored) == 0) {
        json = json_loads(text, 0, NULL);
        free(text);
    }
    free(path);
    return json;
}

json_t *gk_stamp_load(const char *output)
{
    json_t *json = load(output, SHARED_FOLDER);

    return json ? json : load(output, OWN_FOLDER);
}

bool gk_stamp_recall_hash(const char *output, const char *identity, char out[GK_SHA256_SIZE])
{
    *out = '\0';
    for (enum folder folder = 0; folder < FOLDERS && !*out; folder++) {
        json_t *json = load(output, folder);
        const char *stamped, *sha256;

        if (json_unpack(json, "{ss ss}", "file", &stamped, "sha256", &sha256) == 0 &&
            is_same_identity(identity, stamped) && is_sha256_or_empty(sha256))
            snprintf(out, GK_SHA256_SIZE, "%s", sha256);
        json_decref(json);
    }
    return *out;
}

/* *JSON is the stamp that holds, to be freed, or NULL. Whatever is amiss with a stamp, it does not hold. */
static int find(struct gk_stamps *stamps, const struct gk_delivery *delivery, bool to_keep, json_t **json,
                struct stamp *stamp, struct gk_error *err)
{
    *json = NULL;
    for (enum folder folder = 0; folder < FOLDERS && *delivery->fingerprint; folder++) {
        json_t *found = load(gk_delivered_file(delivery)->path, folder);
        bool holds = unpack(found, delivery, stamp);
        int status = 0;

        if (holds)
            status = check_file(stamps, gk_delivered_file(delivery)->path, stamp, to_keep, &holds, err);
        if (!status && holds)
            status = check_source(stamps, delivery, stamp, &holds, err);
        if (!status && holds) {
            *json = found;
            return 0;
        }
        json_decref(found);
        GK_TRY(status);
    }
    return 0;
}

int gk_stamp_check(struct gk_stamps *stamps, const struct gk_delivery *delivery, bool *holds,
                   struct gk_error *err)
{
    struct stamp stamp = { 0 };
    json_t *json;
    int status = find(stamps, delivery, false, &json, &stamp, err);

    *holds = json != NULL;
    json_decref(json);
    return status;
}

static void restore(struct gk_delivery *delivery, const struct stamp *stamp)
{
    struct gk_planned_file *file = gk_delivered_file(delivery);

    for (size_t i = file->first_tensor; i < gk_delivery_end(delivery); i++) {
        struct gk_tensor_result *result = &delivery->results[i];
        struct gk_distance *sums = &result->distance;
        json_int_t checksum = 0, unweighted = 0;

        json_unpack(json_array_get(stamp->tensors, i - file->first_tensor), TENSOR_FORM, &checksum,
                    &sums->error, &sums->norm, &sums->weighted_error, &sums->weighted_norm, &unweighted);
        result->source_checksum = (uint32_t)checksum;
        result->unweighted_blocks = (uint64_t)unweighted;
        gk_report_result(&delivery->plan->tensors[i], result);
    }
    snprintf(file->sha256, sizeof file->sha256, "%s", stamp->sha256);
    file->stored_bytes = (uint64_t)stamp->bytes;
    delivery->checksum = (uint32_t)stamp->checksum;
}

int gk_stamp_restore(struct gk_stamps *stamps, struct gk_delivery *delivery, bool *holds,
                     struct gk_error *err)
{
    struct stamp stamp = { 0 };
    json_t *json;
    int status = find(stamps, delivery, true, &json, &stamp, err);

    *holds = json != NULL;
    if (*holds)
        restore(delivery, &stamp);
    /* So that the next run need not read them again. */
    if (*holds && stamp.needed_reading)
        gk_stamp_write(stamps, delivery);
    json_decref(json);
    return status;
}
