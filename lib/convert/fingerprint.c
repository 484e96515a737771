#include "convert/fingerprint.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/checksum.h"
#include "base/digest.h"
#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "codec/encode/version.h"

#define READ_BYTES ((size_t)1 << 20)
#define READS_PER_REPORT 128

/* A file that changed less long ago could change again within the same tick of the file system's clock. */
#define SETTLING_SECONDS 2

static void add_number(struct gk_digest *digest, uint64_t number)
{
    gk_digest_add(digest, &number, sizeof number);
}

static void add_text(struct gk_digest *digest, struct gk_text text)
{
    add_number(digest, text.size);
    gk_digest_add(digest, text.bytes, text.size);
}

int gk_input_checksum(const struct gk_input *input, struct gk_device *device, uint32_t *out,
                      struct gk_error *err)
{
    struct gk_reader reader = { 0 };
    uint8_t *bytes = malloc(READ_BYTES);
    int status = bytes ? 0 : gk_fail_memory(err);

    *out = 0;
    device->phase = GK_PHASE_COMPARING;
    for (uint64_t at = 0, reads = 1; !status && at < input->bytes; at += READ_BYTES, reads++) {
        size_t size = GK_MIN(READ_BYTES, input->bytes - at);

        status = gk_read(&reader, input, at, bytes, size, err);
        if (!status)
            *out ^= gk_checksum_at(at, bytes, size);
        if (!status && reads % READS_PER_REPORT == 0)
            status = gk_device_report(device, at, input->bytes, err);
    }
    device->phase = GK_PHASE_WEIGHTS;
    gk_reader_close(&reader);
    free(bytes);
    return status;
}

uint32_t gk_window_checksum(const struct gk_tensor *tensor, struct gk_window window, const uint8_t *rows)
{
    struct gk_extent extent = gk_extent_of(tensor->type, tensor->shape[0], window);

    return gk_checksum_at(extent.rest_at, rows + extent.header_bytes, extent.rest_bytes);
}

/* Those of floats follow from the weights, and would take a pass over them. */
bool gk_fingerprint_has_factors(const struct gk_plan *plan, size_t tensor)
{
    return plan->work[tensor].factors && plan->tensors[tensor].source->type->kind != GK_KIND_FLOAT;
}

static int add_factors(struct gk_digest *digest, const struct gk_model *model,
                       const struct gk_tensor *factors, struct gk_error *err)
{
    void *bytes = malloc(factors->bytes);
    int status = bytes ? gk_model_read(model, factors, bytes, err) : gk_fail_memory(err);

    if (!status)
        gk_digest_add(digest, bytes, factors->bytes);
    free(bytes);
    return status;
}

static int add_refining(struct gk_digest *digest, const struct gk_refining *refining,
                        struct gk_device *device, struct gk_error *err)
{
    for (size_t i = 0; gk_string_at(&refining->texts, i); i++) {
        struct gk_input text = { 0 };
        uint32_t checksum;
        int status = gk_input_init(&text, gk_string_at(&refining->texts, i), err);

        if (!status)
            status = gk_input_checksum(&text, device, &checksum, err);
        gk_input_free(&text);
        GK_TRY(status);
        add_number(digest, checksum);
        add_number(digest, gk_refining_tokens(refining));
    }
    return 0;
}

/* Nearly every option shows in the headers. */
static int add_job(struct gk_digest *digest, const struct gk_plan *plan, struct gk_device *device,
                   struct gk_error *err)
{
    const struct gk_imatrix *imatrix = plan->request.imatrix;
    const struct gk_buffer *merged = &plan->request.model->merged;

    add_text(digest, gk_text_of(gk_version()));
    add_text(digest, gk_text_of(GK_ENCODER_VERSION));
    add_number(digest, plan->request.recipe->effort);
    for (size_t i = 0; i < merged->size / sizeof(struct gk_merged); i++)
        gk_digest_add(digest, &((const struct gk_merged *)merged->bytes)[i].scale, sizeof(float));
    GK_TRY(add_refining(digest, &plan->request.recipe->refining, device, err));
    for (size_t i = 0; imatrix && gk_imatrix_file(imatrix, i); i++) {
        uint32_t checksum;

        GK_TRY(gk_input_checksum(&gk_imatrix_file(imatrix, i)->input, device, &checksum, err));
        add_number(digest, checksum);
    }
    for (size_t i = 0; i < plan->layout.count; i++)
        add_text(digest, (struct gk_text){ (char *)plan->layout.members[i].header.bytes,
                                           plan->layout.members[i].header.size });
    for (size_t i = 0; i < plan->tensor_count; i++) {
        add_text(digest, plan->tensors[i].source->name);
        add_number(digest, plan->tensors[i].source->type->id);
        add_number(digest, plan->tensors[i].has_importance);
        if (gk_fingerprint_has_factors(plan, i))
            GK_TRY(add_factors(digest, plan->request.model, plan->work[i].factors, err));
    }
    return 0;
}

int gk_job_fingerprint(const struct gk_plan *plan, struct gk_device *device, char out[GK_SHA256_SIZE],
                       struct gk_error *err)
{
    struct gk_digest digest = gk_digest_begin();
    int status = add_job(&digest, plan, device, err);

    if (!status)
        return gk_digest_end(&digest, out, err);
    gk_digest_free(&digest);
    return status;
}

int gk_plan_fingerprint(const struct gk_plan *plan, struct gk_device *device, char out[GK_SHA256_SIZE],
                        struct gk_error *err)
{
    if (!*plan->fingerprint)
        return gk_job_fingerprint(plan, device, out, err);
    memcpy(out, plan->fingerprint, GK_SHA256_SIZE);
    return 0;
}

/* Not its device, whose number differs among the machines that share a file system. Mounted archives and
 * object stores make their times up, in whole seconds. */
static bool add_identity(struct gk_digest *digest, const struct stat *file)
{
    add_number(digest, file->st_ino);
    add_number(digest, (uint64_t)file->st_size);
    gk_digest_add(digest, &file->st_mtim, sizeof file->st_mtim);
    gk_digest_add(digest, &file->st_ctim, sizeof file->st_ctim);
    return file->st_ctim.tv_nsec != 0;
}

static int end_identity(struct gk_digest *digest, bool is_telling, char out[GK_SHA256_SIZE],
                        struct gk_error *err)
{
    int status = gk_digest_end(digest, out, err);

    if (!is_telling)
        *out = '\0';
    return status;
}

int gk_file_identity(const struct stat *file, char out[GK_SHA256_SIZE], struct gk_error *err)
{
    struct gk_digest digest = gk_digest_begin();

    return end_identity(&digest, add_identity(&digest, file), out, err);
}

bool gk_input_has_settled(const struct gk_input *input, struct stat *file)
{
    return stat(input->location, file) == 0 && gk_input_is(input, file) &&
           file->st_ctim.tv_sec + SETTLING_SECONDS < time(NULL);
}

int gk_source_identity(const struct gk_model *model, char out[GK_SHA256_SIZE], struct gk_error *err)
{
    struct gk_digest digest = gk_digest_begin();
    const struct gk_input *input;
    bool is_telling = true;
    struct stat file;

    for (size_t i = 0; is_telling && (input = gk_store_file(&model->store, i)); i++)
        is_telling = gk_input_has_settled(input, &file) && add_identity(&digest, &file);
    /* One archive may hold several models. */
    for (size_t i = 0; i < model->shard_count; i++)
        add_text(&digest, gk_text_of(model->shards[i].input.path));
    return end_identity(&digest, is_telling, out, err);
}
