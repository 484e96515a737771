/* Changing a file's keys under its own name. The tensors' offsets count from the start of the data, so the
 * table and the data are taken over byte for byte, whatever their types.
 *
 * The file may be the only copy. So it is written to only where one write does all, within one sector, which
 * neither a kill nor a power cut can tear. Otherwise a copy is made, synced, read back and then renamed. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "base/util.h"
#include "convert/edited_keys.h"
#include "convert/fingerprint.h"
#include "format/gguf/write.h"
#include "io/lock.h"
#include "io/publish.h"
#include "io/space.h"
#include "model/download.h"
#include "plan/key_edits.h"
#include "plan/overrides.h"

#define SECTOR_BYTES 512
#define COPIED_AT_ONCE ((size_t)1 << 20)
#define COPIES_PER_REPORT 32

struct gk_edit {
    struct gk_plan *plan; /* for the keys alone: it has no tensors or files */
    const struct gk_shard *shard;
    enum gk_edit_method method;
    struct gk_buffer header;       /* the new one */
    uint64_t data_start;           /* in the old file */
    size_t patch_start, patch_end; /* of the bytes that differ */
};

static int check_editable(const struct gk_model *model, struct gk_error *err)
{
    const struct gk_shard *shard = &model->shards[0];
    const struct gk_input *input = &shard->input;
    const char *what = NULL;

    if (!gk_is_stored_as_gguf(model) || shard->header.file.folder)
        what = "is not read as a GGUF file";
    else if (input->is_private || input->is_member || input->parts || input->bytes != input->file_bytes)
        what = "is compressed, archived, cut into parts or piped";
    else if (shard->header.file.big_endian || shard->header.file.version < 2)
        what = "is big-endian, or of GGUF version 1";
    if (what)
        return gk_fail(err, GK_EUNSUPPORTED,
                       "%s: %s, so it cannot be edited in place; write a new file with -t COPY", input->path,
                       what);
    return gk_model_check_source(model, err);
}

static int edit_keys(struct gk_plan *plan, struct gk_metadata *keys, struct gk_error *err)
{
    struct gk_plan_request *request = &plan->request;
    const struct gk_model *model = request->model;
    uint64_t alignment = GK_DEFAULT_ALIGNMENT;

    GK_TRY(gk_recipe_check(request->recipe, err));
    request->facts = gk_facts_of(model, &request->recipe->overrides);
    GK_TRY(gk_type_overrides(&request->facts, request->recipe, &request->overrides, err));
    GK_TRY(gk_metadata_borrow(keys, gk_model_metadata(model), err));
    GK_TRY(gk_edit_keys(request, keys, err));
    GK_TRY(gk_check_removals(request, keys, err));
    gk_metadata_unsigned(keys, GK_KEY_ALIGNMENT, &alignment);
    if (alignment != gk_model_file(model, 0)->alignment)
        return gk_fail(err, GK_EUSAGE,
                       "key " GK_KEY_ALIGNMENT
                       ": changing it moves every tensor; write a new file with -t COPY");
    for (size_t i = 0; gk_string_at(&request->recipe->warnings, i); i++)
        GK_TRY(gk_plan_warn(plan, err, "%s", gk_string_at(&request->recipe->warnings, i)));
    return gk_review_key_edits(plan, gk_model_metadata(model), err);
}

/* A patch would show under the file's other names too, where a copy leaves those as they are. */
static void choose_method(struct gk_edit *edit, const uint8_t *old, bool has_other_names)
{
    const uint8_t *new = edit->header.bytes;
    size_t start = 0, end = edit->shard->header.table_end;

    edit->method = GK_EDIT_COPY;
    if (edit->header.size != end)
        return;
    while (start < end && old[start] == new[start])
        start++;
    while (start < end && old[end - 1] == new[end - 1])
        end--;
    if (start == end)
        edit->method = GK_EDIT_NOTHING;
    else if (start / SECTOR_BYTES == (end - 1) / SECTOR_BYTES && !has_other_names)
        edit->method = GK_EDIT_PATCH;
    edit->patch_start = start;
    edit->patch_end = end;
}

static int make_header(struct gk_edit *edit, const struct gk_metadata *keys, struct gk_error *err)
{
    const struct gk_header *header = &edit->shard->header;
    const struct gk_input *input = &edit->shard->input;
    struct gk_reader reader = { 0 };
    struct stat file;

    if (stat(input->location, &file))
        return gk_fail_errno(err, "%s", input->path);

    uint8_t *old = malloc(header->table_end);
    int status = old ? gk_read(&reader, input, 0, old, header->table_end, err) : gk_fail_memory(err);
    gk_reader_close(&reader);
    if (!status)
        status = gk_gguf_replace_keys(&edit->header, header, old, keys, err);
    if (!status)
        choose_method(edit, old, file.st_nlink > 1);
    free(old);
    edit->data_start = GK_MIN(gk_round_up(header->table_end, header->file.alignment), input->bytes);
    return status;
}

static uint64_t new_data_start(const struct gk_edit *edit)
{
    return gk_round_up(edit->header.size, edit->shard->header.file.alignment);
}

/* It only looks: at the file's protection, and for a copy at its folder and the free space. */
static int create_output(const struct gk_edit *edit, struct gk_output **out, struct gk_error *err)
{
    const struct gk_input *input = &edit->shard->input;

    GK_TRY(gk_output_create(input->path, new_data_start(edit) + input->bytes - edit->data_start, out, err));
    return edit->method == GK_EDIT_COPY ? gk_check_space(out, 1, err) : 0;
}

static int prepare(struct gk_edit *edit, struct gk_error *err)
{
    struct gk_metadata keys = { 0 };
    struct gk_output *output = NULL;

    GK_TRY(check_editable(edit->plan->request.model, err));

    int status = edit_keys(edit->plan, &keys, err);
    if (status) {
        struct gk_error cause = *err;

        gk_set_error(err, cause.status, 0, "%s: %s", edit->shard->input.path, cause.message);
    }
    if (!status)
        status = make_header(edit, &keys, err);
    if (!status && edit->method != GK_EDIT_NOTHING)
        status = create_output(edit, &output, err);
    gk_output_close(output);
    gk_metadata_free(&keys);
    return status;
}

int gk_edit_create(const struct gk_model *model, const struct gk_recipe *recipe, struct gk_edit **out,
                   struct gk_error *err)
{
    struct gk_edit *edit = calloc(1, sizeof *edit);

    if (!edit || !(edit->plan = calloc(1, sizeof *edit->plan))) {
        free(edit);
        return gk_fail_memory(err);
    }
    edit->plan->request = (struct gk_plan_request){ .model = model, .recipe = recipe };
    edit->shard = &model->shards[0];

    int status = prepare(edit, err);
    if (status)
        gk_edit_free(edit);
    else
        *out = edit;
    return status;
}

void gk_edit_free(struct gk_edit *edit)
{
    if (!edit)
        return;
    gk_plan_free(edit->plan);
    gk_buffer_free(&edit->header);
    free(edit);
}

const struct gk_key_change *gk_edit_key_change(const struct gk_edit *edit, size_t index)
{
    return gk_plan_key_change(edit->plan, index);
}

const char *gk_edit_warning(const struct gk_edit *edit, size_t index)
{
    return gk_plan_warning(edit->plan, index);
}

enum gk_edit_method gk_edit_method_of(const struct gk_edit *edit)
{
    return edit->method;
}

static int write_patch(const struct gk_edit *edit, int fd, struct gk_error *err)
{
    const struct gk_input *input = &edit->shard->input;

    GK_TRY(gk_input_check_unchanged(input, err));
    for (size_t at = edit->patch_start; at < edit->patch_end;) {
        ssize_t put =
            TEMP_FAILURE_RETRY(pwrite(fd, edit->header.bytes + at, edit->patch_end - at, (off_t)at));

        if (put == 0)
            errno = ENOSPC;
        if (put <= 0)
            return gk_fail_errno(err, "%s: cannot write", input->path);
        at += (size_t)put;
    }
    return fsync(fd) ? gk_fail_errno(err, "%s: cannot sync", input->path) : 0;
}

static int patch(const struct gk_edit *edit, struct gk_error *err)
{
    const struct gk_input *input = &edit->shard->input;
    int fd = open(input->location, O_WRONLY | O_CLOEXEC);

    if (fd < 0)
        return gk_fail_errno(err, "%s", input->path);

    int status = write_patch(edit, fd, err);
    return close(fd) && !status ? gk_fail_errno(err, "%s: cannot write", input->path) : status;
}

static int copy_data(const struct gk_edit *edit, struct gk_output *output, const struct gk_device *device,
                     struct gk_error *err)
{
    const struct gk_input *input = &edit->shard->input;
    uint64_t bytes = input->bytes - edit->data_start;
    struct gk_reader reader = { 0 };
    uint8_t *piece = malloc(COPIED_AT_ONCE);
    int status = piece ? 0 : gk_fail_memory(err);

    for (uint64_t at = 0; !status && at < bytes; at += COPIED_AT_ONCE) {
        size_t size = GK_MIN(COPIED_AT_ONCE, bytes - at);

        status = gk_read(&reader, input, edit->data_start + at, piece, size, err);
        if (!status)
            status = gk_output_write(output, new_data_start(edit) + at, piece, size, err);
        if (!status && (at / COPIED_AT_ONCE % COPIES_PER_REPORT == 0 || at + size == bytes))
            status = gk_device_report(device, at + size, bytes, err);
    }
    gk_reader_close(&reader);
    free(piece);
    return status;
}

static int read_back(struct gk_output *output, struct gk_device *device, struct gk_error *err)
{
    struct gk_input written = { 0 };
    uint32_t checksum = 0;
    int status = gk_input_init_at(&written, output->path, gk_output_location(output), err);

    if (!status)
        status = gk_input_checksum(&written, device, &checksum, err);
    gk_input_free(&written);
    if (status || checksum == output->checksum)
        return status;
    return gk_fail(
        err, GK_EREJECTED,
        "%s: its copy reads back with other bytes than were written, so it is left as it was; check "
        "the disk and the memory",
        output->path);
}

static int copy(const struct gk_edit *edit, struct gk_output *output, struct gk_device *device,
                struct gk_error *err)
{
    output->keeps_checksum = true;
    GK_TRY(gk_output_open(output, err));
    /* Only root may give a file away, and others still keep its group if they are in that. */
    if (fchown(output->fd, output->earlier.st_uid, output->earlier.st_gid))
        (void)!fchown(output->fd, (uid_t)-1, output->earlier.st_gid);
    GK_TRY(gk_output_write(output, 0, edit->header.bytes, edit->header.size, err));
    GK_TRY(copy_data(edit, output, device, err));
    GK_TRY(read_back(output, device, err));
    GK_TRY(gk_input_check_unchanged(&edit->shard->input, err));
    return gk_publish((struct gk_publication){ .outputs = &output, .count = 1, .sync = true }, err);
}

int gk_edit_apply(struct gk_edit *edit, struct gk_device *device, struct gk_error *err)
{
    struct gk_output_lock lock = { 0 };
    struct gk_output *output = NULL;

    if (edit->method == GK_EDIT_NOTHING)
        return 0;

    int status = gk_lock_output(&lock, edit->shard->input.path, 0, err);
    if (!status)
        status = create_output(edit, &output, err);
    if (!status)
        status = gk_note_edited_keys(edit->plan, edit->shard->input.path, err);
    if (!status)
        status = edit->method == GK_EDIT_PATCH ? patch(edit, err) : copy(edit, output, device, err);
    gk_output_close(output);
    gk_unlock_output(&lock);
    return status;
}
