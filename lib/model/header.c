/* Checking that a parsed header makes sense, and that its tensors lie in the file. */
#include "model/header.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/util.h"
#include "codec/interleaved.h"
#include "model/bounds.h"

#define fail_tensor(err, status, header, tensor, format, ...) \
    gk_fail(err, status, "%s: tensor %s: " format, (header)->file.path, (tensor)->name.bytes, __VA_ARGS__)

static int measure_stored_form(const struct gk_header *header, struct gk_tensor *tensor, struct gk_error *err)
{
    const struct gk_stored_form *form = gk_stored_form_of(tensor->type_id);

    if (form && (tensor->shape[1] % form->rows || tensor->weights % form->type.block_weights))
        return fail_tensor(err, GK_EFORMAT, header, tensor, "its shape does not suit %s; the file is damaged",
                           form->type.name);
    if (tensor->type_id == GK_I2_S_ID)
        tensor->stored_bytes = tensor->weights / 4 + GK_I2_S_TRAILER;
    return 0;
}

static bool has_tails(const struct gk_tensor *tensor)
{
    return (tensor->type_id == GK_TYPE_IQ3_KT || tensor->type_id == GK_TYPE_IQ4_KT) &&
           tensor->shape[0] % tensor->type->block_weights && tensor->shape[0] % 32 == 0;
}

static int measure(const struct gk_header *header, struct gk_tensor *tensor, struct gk_error *err)
{
    uint64_t span = 1;

    /* Zeros count as ones here, so that no later product of some of the dimensions can wrap. */
    tensor->rows = 1;
    for (uint32_t d = 0; d < tensor->rank; d++) {
        if (__builtin_mul_overflow(span, GK_MAX(tensor->shape[d], 1), &span) || span > GK_MAX_WEIGHTS)
            return fail_tensor(err, GK_EFORMAT, header, tensor, "%s",
                               "its shape is too large; the file is damaged");
        tensor->rows *= d ? tensor->shape[d] : 1;
    }
    tensor->weights = tensor->rows * tensor->shape[0];
    if (!tensor->type)
        return 0;
    if (has_tails(tensor))
        return fail_tensor(err, GK_EUNSUPPORTED, header, tensor,
                           "%s with rows of %" PRIu64
                           " is a newer layout of ik_llama.cpp's, which ends a row "
                           "in blocks of 32 and cannot be read here; start from the model's source",
                           tensor->type->name, tensor->shape[0]);
    if (tensor->shape[0] % tensor->type->block_weights)
        return fail_tensor(err, GK_EFORMAT, header, tensor,
                           "rows of %" PRIu64 " are not a multiple of %s's block size, %" PRIu32
                           "; the file is damaged",
                           tensor->shape[0], tensor->type->name, tensor->type->block_weights);
    /* Jobs pass over tensors without weights, so such a one may have no bytes either. */
    if (!tensor->shape[0] && tensor->rows && tensor->type->header_bytes)
        return fail_tensor(err, GK_EFORMAT, header, tensor, "%s",
                           "has scales for rows of no weights; the file is damaged");
    tensor->bytes = tensor->rows * gk_row_bytes(tensor->type, tensor->shape[0]);
    tensor->stored_bytes = tensor->storage ? tensor->weights : tensor->bytes;
    return measure_stored_form(header, tensor, err);
}

static int locate(const struct gk_header *header, struct gk_tensor *tensor, struct gk_error *err)
{
    const struct gk_file *file = &header->file;
    uint64_t data_start = gk_round_up(header->table_end, file->alignment);
    uint64_t data_bytes = file->bytes - GK_MIN(data_start, file->bytes);
    uint64_t least = tensor->type ? tensor->stored_bytes : tensor->weights > 0;

    /* Both numbers come from the file, so their sum could wrap. An empty tensor may lie in lost padding. */
    if (least ? tensor->offset > data_bytes || least > data_bytes - tensor->offset
              : tensor->offset > gk_round_up(data_bytes, file->alignment))
        return fail_tensor(err, GK_ETRUNCATED, header, tensor,
                           "the file is truncated: it needs %" PRIu64 " bytes at %" PRIu64
                           " but the data ends at %" PRIu64 "; download it again",
                           least, tensor->offset, data_bytes);
    if (tensor->offset % file->alignment)
        return fail_tensor(err, GK_EFORMAT, header, tensor,
                           "offset %" PRIu64 " is not a multiple of the alignment, %" PRIu32
                           "; the file is damaged",
                           tensor->offset, file->alignment);
    tensor->offset += data_start;
    return 0;
}

int gk_header_place(const struct gk_header *header, struct gk_tensor *tensor, struct gk_error *err)
{
    GK_TRY(measure(header, tensor, err));
    return locate(header, tensor, err);
}

/* Forks and older versions give these ids larger blocks or row headers. */
static bool has_contested_id(const struct gk_tensor *tensor)
{
    return tensor->type_id == GK_TYPE_Q8_K || tensor->type_id == GK_TYPE_Q1_0 ||
           tensor->type_id == GK_TYPE_Q2_0 || tensor->type_id == GK_TYPE_IQ4_KT;
}

/* Stray bytes may end a file, so they count against the last tensor only if no other has shown its layout. */
static bool ends_in_doubt(const struct gk_header *header, const struct gk_tensor *const *stored, size_t count)
{
    const struct gk_tensor *last = stored[count - 1];

    for (size_t i = 0; i + 1 < count; i++)
        if (stored[i]->type_id == last->type_id)
            return false;
    return last->type && has_contested_id(last) &&
           header->file.bytes - last->offset > gk_round_up(last->bytes, header->file.alignment);
}

/* Sizes are not stored, so the next tensor's offset is the only sign that an id means something else here.
 * Gaps are legal, but not gaps that follow contested types alone. */
static int check_neighbours(const struct gk_header *header, const struct gk_tensor *const *stored,
                            size_t count, struct gk_error *err)
{
    const struct gk_tensor *suspect = NULL;
    bool ordinary_gaps = false;

    for (size_t i = 1; i < count; i++) {
        const struct gk_tensor *tensor = stored[i - 1];
        uint64_t room = stored[i]->offset - tensor->offset;

        if (room < GK_MAX(tensor->stored_bytes, 1))
            return fail_tensor(
                err, GK_EFORMAT, header, tensor,
                "its data overlaps that of %s; the file is damaged, or its type id means another layout",
                stored[i]->name.bytes);
        if (tensor->type && room > gk_round_up(tensor->stored_bytes, header->file.alignment)) {
            if (!has_contested_id(tensor))
                ordinary_gaps = true;
            else if (!suspect)
                suspect = tensor;
        }
    }
    if (!suspect && count && ends_in_doubt(header, stored, count))
        suspect = stored[count - 1];
    if (!suspect || ordinary_gaps)
        return 0;
    return fail_tensor(err, GK_EUNSUPPORTED, header, suspect,
                       "has more data than %s takes, so type id %" PRIu32
                       " means another layout here; use the program that wrote the file",
                       suspect->type->name, suspect->type_id);
}

static int by_offset(const void *a, const void *b)
{
    const struct gk_tensor *first = *(const struct gk_tensor *const *)a,
                           *second = *(const struct gk_tensor *const *)b;

    return first->offset != second->offset ? GK_COMPARE(first->offset, second->offset)
                                           : GK_COMPARE(first, second);
}

const struct gk_tensor **gk_header_stored_order(const struct gk_header *header, size_t *count)
{
    const struct gk_tensor **stored = calloc(header->tensor_count + 1, sizeof(void *));

    *count = 0;
    if (!stored)
        return NULL;
    for (size_t i = 0; i < header->tensor_count; i++)
        if (header->tensors[i].weights)
            stored[(*count)++] = &header->tensors[i];
    qsort(stored, *count, sizeof(void *), by_offset);
    return stored;
}

int gk_header_check_storage(struct gk_header *header, struct gk_error *err)
{
    size_t count;
    const struct gk_tensor **stored = gk_header_stored_order(header, &count);

    if (!stored)
        return gk_fail_memory(err);

    header->data_end = header->table_end;
    if (count) {
        const struct gk_tensor *last = stored[count - 1];

        header->data_end = last->type ? last->offset + last->stored_bytes : header->file.bytes;
    }

    int status = check_neighbours(header, stored, count, err);
    free(stored);
    return status;
}

int gk_header_check_size(const struct gk_header *header, uint64_t bytes, struct gk_error *err)
{
    struct gk_header sized = *header;

    sized.file.bytes = bytes;
    for (size_t i = 0; i < header->tensor_count; i++) {
        struct gk_tensor tensor = header->tensors[i];

        tensor.offset -= gk_round_up(header->table_end, header->file.alignment);
        GK_TRY(locate(&sized, &tensor, err));
    }
    return gk_header_check_storage(&sized, err);
}

void gk_header_free(struct gk_header *header)
{
    for (size_t i = 0; i < header->tensor_count; i++)
        free((void *)header->tensors[i].name.bytes);
    free(header->tensors);
    gk_metadata_free(&header->metadata);
    *header = (struct gk_header){ 0 };
}
