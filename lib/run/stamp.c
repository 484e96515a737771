/* What --resume trusts. */
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "base/error.h"
#include "base/text.h"
#include "run/delivery.h"

#define FOLDER ".ggufkit"

static void add_number(struct gk_digest *digest, uint64_t number)
{
    gk_digest_add(digest, &number, sizeof number);
}

static void add_text(struct gk_digest *digest, struct gk_text text)
{
    add_number(digest, text.size);
    gk_digest_add(digest, text.bytes, text.size);
}

/* Not its folder or its inode, which differ among the machines that share a job. */
static void add_identity(struct gk_digest *digest, const struct gk_input *file)
{
    add_text(digest, gk_text_of(gk_base_name(file->path)));
    add_number(digest, file->bytes);
    add_number(digest, (uint64_t)file->modified.tv_sec);
    add_number(digest, (uint64_t)file->modified.tv_nsec);
}

/* A file's name less its folder, but with the whole name of its member, if it is in an archive. */
static struct gk_text name_with_member(const struct gk_model *model, size_t index)
{
    const char *path = gk_model_file(model, index)->path;
    const struct gk_input *file;

    for (size_t i = 0; (file = gk_store_file(&model->store, i)); i++) {
        size_t folder = (size_t)(gk_base_name(file->path) - file->path);

        if (strncmp(path, file->path, folder) == 0)
            return gk_text_of(path + folder);
    }
    return gk_text_of(path);
}

/* Nearly every option shows in the headers. */
int gk_stamp_fingerprint(const struct gk_plan *plan, char out[GK_SHA256_SIZE], struct gk_error *err)
{
    struct gk_digest digest = gk_digest_begin();
    const struct gk_input *file;

    add_text(&digest, gk_text_of(gk_version()));
    add_number(&digest, plan->recipe->effort);
    for (size_t i = 0; (file = gk_store_file(&plan->model->store, i)); i++)
        add_identity(&digest, file);
    for (size_t i = 0; i < plan->model->shard_count; i++)
        add_text(&digest, name_with_member(plan->model, i));
    if (plan->imatrix)
        add_identity(&digest, &plan->imatrix->input);
    for (size_t i = 0; i < plan->file_count; i++)
        add_text(&digest,
                 (struct gk_text){ (char *)plan->members[i].header.bytes, plan->members[i].header.size });
    for (size_t i = 0; i < plan->tensor_count; i++) {
        add_text(&digest, plan->tensors[i].source->name);
        add_number(&digest, plan->tensors[i].has_importance);
    }
    return gk_digest_end(&digest, out, err);
}

static char *stamp_path(const struct gk_delivery *delivery)
{
    const char *output = gk_delivered_file(delivery)->path, *name = gk_base_name(output);
    char *path;

    return asprintf(&path, "%.*s" FOLDER "/%s", (int)(name - output), output, name) < 0 ? NULL : path;
}

/* What must be the same for the file to be kept. */
static json_t *claim_json(const struct gk_delivery *delivery)
{
    struct stat file;

    if (stat(gk_delivered_file(delivery)->path, &file))
        return NULL;
    return json_pack("{ss sI sI s[II]}", "fingerprint", delivery->fingerprint, "shard",
                     (json_int_t)delivery->first_file, "bytes", (json_int_t)file.st_size, "modified",
                     (json_int_t)file.st_mtim.tv_sec, (json_int_t)file.st_mtim.tv_nsec);
}

static char *stamp_text(const struct gk_delivery *delivery)
{
    const struct gk_planned_file *file = gk_delivered_file(delivery);
    json_t *errors = json_array();
    int failed = 0;

    for (size_t i = file->first_tensor; i < gk_delivery_end(delivery); i++) {
        const struct gk_planned_tensor *tensor = &delivery->plan->tensors[i];

        failed |= json_array_append_new(
            errors, json_pack("[ffffI]", tensor->squared_error, tensor->squared_norm, tensor->relative_rmse,
                              tensor->weighted_rmse, (json_int_t)tensor->unweighted_blocks));
    }

    json_t *stamp =
        json_pack("{so ss so}", "claim", claim_json(delivery), "sha256", file->sha256, "errors", errors);
    char *text = failed ? NULL : json_dumps(stamp, JSON_COMPACT);
    json_decref(stamp);
    return text;
}

int gk_stamp_write(const struct gk_delivery *delivery, struct gk_error *err)
{
    char *path = stamp_path(delivery), *text = stamp_text(delivery);
    int status = path && text ? 0 : gk_fail_memory(err);

    if (!status) {
        char *slash = strrchr(path, '/');

        *slash = '\0';
        if (mkdir(path, 0777) && errno != EEXIST)
            status = gk_fail_errno(err, "%s", path);
        *slash = '/';
    }
    if (!status)
        status = gk_write_file(path, text, strlen(text), 0, err);
    free(path);
    free(text);
    return status;
}

static bool restore(struct gk_delivery *delivery, json_t *stamp, json_t *claim)
{
    struct gk_planned_file *file = gk_delivered_file(delivery);
    json_t *errors, *claimed;
    const char *sha256;

    if (json_unpack(stamp, "{so ss so}", "claim", &claimed, "sha256", &sha256, "errors", &errors) ||
        !json_equal(claimed, claim) ||
        (*sha256 && (strlen(sha256) != GK_SHA256_SIZE - 1 || sha256[strspn(sha256, "0123456789abcdef")])))
        return false;
    for (size_t i = file->first_tensor; i < gk_delivery_end(delivery); i++) {
        struct gk_planned_tensor *tensor = &delivery->plan->tensors[i];
        json_int_t unweighted;

        if (json_unpack(json_array_get(errors, i - file->first_tensor), "[ffffI]", &tensor->squared_error,
                        &tensor->squared_norm, &tensor->relative_rmse, &tensor->weighted_rmse, &unweighted))
            return false;
        tensor->unweighted_blocks = (uint64_t)unweighted;
        tensor->measured = gk_is_encoded(tensor);
    }
    snprintf(file->sha256, sizeof file->sha256, "%s", sha256);
    file->stored_bytes = (uint64_t)json_integer_value(json_object_get(claim, "bytes"));
    return true;
}

/* Whatever is amiss, the answer is to write the file again. */
bool gk_stamp_holds(struct gk_delivery *delivery)
{
    char *path = stamp_path(delivery);
    json_t *stamp = path ? json_load_file(path, 0, NULL) : NULL, *claim = claim_json(delivery);
    bool holds = stamp && claim && restore(delivery, stamp, claim);

    json_decref(stamp);
    json_decref(claim);
    free(path);
    return holds;
}
