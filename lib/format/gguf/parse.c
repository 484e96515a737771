#include "format/gguf/parse.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"
#include "codec/interleaved.h"
#include "format/foreign.h"
#include "format/gguf/magic.h"
#include "io/scanner.h"
#include "model/bounds.h"
#include "model/byteorder.h"
#include "model/interleaved_view.h"
#include "model/value.h"

struct parser {
    struct gk_scanner scanner;
    struct gk_header *header;
    struct gk_error *err;
    size_t count_width;                 /* of lengths, counts and dimensions */
    char where[GK_MAX_NAME_BYTES + 32]; /* what is being read, for messages */
};

#define fail_here(parser, status, format, ...)                                                      \
    gk_fail((parser)->err, status, "%s: %s: " format, (parser)->header->file.path, (parser)->where, \
            __VA_ARGS__)

static int check_limit(struct parser *parser, uint64_t count, uint64_t limit, const char *what)
{
    if (count <= limit)
        return 0;
    return fail_here(parser, GK_ELIMIT,
                     "%" PRIu64 " %s exceeds the limit of %" PRIu64 "; the file may be damaged", count, what,
                     limit);
}

/* BYTES cannot wrap: counts have passed their limits by now. */
static int check_room(struct parser *parser, uint64_t bytes)
{
    if (bytes > gk_scanner_left(&parser->scanner))
        return fail_here(parser, GK_ETRUNCATED,
                         "the file is truncated: it ends at byte %" PRIu64 "; download it again",
                         parser->header->file.bytes);
    return check_limit(parser, parser->scanner.position + bytes, GK_MAX_HEADER_BYTES, "bytes of header");
}

static int read_numbers(struct parser *parser, void *out, size_t width, size_t count)
{
    GK_TRY(check_room(parser, width * count));
    GK_TRY(gk_scan(&parser->scanner, out, width * count, parser->err));
    if (parser->header->file.big_endian)
        gk_swap_numbers(out, width, count);
    return 0;
}

static int read_u32(struct parser *parser, uint32_t *out)
{
    return read_numbers(parser, out, sizeof *out, 1);
}

static int read_count(struct parser *parser, uint64_t *out)
{
    *out = 0;
    return read_numbers(parser, out, parser->count_width, 1);
}

static int read_limited(struct parser *parser, uint64_t *out, uint64_t limit, const char *what)
{
    GK_TRY(read_count(parser, out));
    return check_limit(parser, *out, limit, what);
}

static int append_numbers(struct parser *parser, struct gk_buffer *out, size_t width, size_t count)
{
    GK_TRY(check_room(parser, width * count));

    void *room = gk_buffer_extend(out, width * count);
    return room ? read_numbers(parser, room, width, count) : gk_fail_memory(parser->err);
}

/* Reads a name into NAME, terminated, and makes it what messages speak of. */
static int read_name(struct parser *parser, const char *kind, size_t index, char name[GK_MAX_NAME_BYTES + 1],
                     uint64_t *size)
{
    snprintf(parser->where, sizeof parser->where, "%s number %zu", kind, index + 1);
    GK_TRY(read_limited(parser, size, GK_MAX_NAME_BYTES, "bytes in a name"));
    GK_TRY(read_numbers(parser, name, 1, *size));
    name[*size] = '\0';
    snprintf(parser->where, sizeof parser->where, "%s %s", kind, name);
    return 0;
}

static int read_value_type(struct parser *parser, enum gk_value_type *out)
{
    uint32_t id;

    GK_TRY(read_u32(parser, &id));
    if (id >= GK_VALUE_TYPES)
        return fail_here(parser, GK_EFORMAT, "unknown value type %" PRIu32 "; the file is damaged", id);
    *out = (enum gk_value_type)id;
    return 0;
}

/* Appends COUNT values to OUT in the version 3 encoding. DEPTH is the number of arrays around them. */
static int read_values(struct parser *parser, enum gk_value_type type, uint64_t count, unsigned depth,
                       struct gk_buffer *out)
{
    enum gk_value_type element;
    uint64_t length;

    if (gk_value_width(type))
        return append_numbers(parser, out, gk_value_width(type), count);
    GK_TRY(check_room(parser, count * parser->count_width));
    for (uint64_t i = 0; i < count; i++) {
        if (type == GK_VALUE_STRING) {
            GK_TRY(read_limited(parser, &length, GK_MAX_STRING_BYTES, "bytes in a string"));
            gk_buffer_append(out, &length, sizeof length);
            GK_TRY(append_numbers(parser, out, 1, length));
        } else {
            GK_TRY(check_limit(parser, depth + 1, GK_MAX_NESTING, "levels of nested arrays"));
            GK_TRY(read_value_type(parser, &element));
            GK_TRY(read_limited(parser, &length, GK_MAX_ARRAY_ELEMENTS, "elements in an array"));
            gk_buffer_append(out, &(uint32_t){ element }, sizeof(uint32_t));
            gk_buffer_append(out, &length, sizeof length);
            GK_TRY(read_values(parser, element, length, depth + 1, out));
        }
    }
    return 0;
}

static int read_key(struct parser *parser, size_t index)
{
    char name[GK_MAX_NAME_BYTES + 1];
    struct gk_buffer encoded = { 0 };
    enum gk_value_type type;
    uint64_t size;

    GK_TRY(read_name(parser, "key", index, name, &size));
    GK_TRY(read_value_type(parser, &type));
    gk_buffer_append(&encoded, name, size + 1);

    int status = read_values(parser, type, 1, 0, &encoded);
    if (!status)
        return gk_metadata_adopt(&parser->header->metadata, &encoded, size, type, parser->err);
    gk_buffer_free(&encoded);
    return status;
}

static int read_tensor(struct parser *parser, size_t index)
{
    struct gk_tensor *tensor = &parser->header->tensors[index];
    char name[GK_MAX_NAME_BYTES + 1];
    uint64_t size;

    GK_TRY(read_name(parser, "tensor", index, name, &size));
    char *copy = malloc(size + 1);
    if (!copy)
        return gk_fail_memory(parser->err);
    tensor->name = (struct gk_text){ memcpy(copy, name, size + 1), size };
    parser->header->tensor_count++;

    GK_TRY(read_u32(parser, &tensor->rank));
    GK_TRY(check_limit(parser, tensor->rank, GK_MAX_RANK, "dimensions"));
    for (uint32_t d = 0; d < GK_MAX_RANK; d++) {
        tensor->shape[d] = 1;
        if (d < tensor->rank)
            GK_TRY(read_count(parser, &tensor->shape[d]));
    }
    GK_TRY(read_u32(parser, &tensor->type_id));
    if (gk_is_quantized(gk_type_by_id(tensor->type_id - GK_TILED_IDS)))
        tensor->layout = GK_LAYOUT_MMQ;
    tensor->type = gk_type_by_id(tensor->type_id - (tensor->layout == GK_LAYOUT_MMQ ? GK_TILED_IDS : 0));

    const struct gk_stored_form *form = gk_stored_form_of(tensor->type_id);
    if (form) {
        tensor->type = form->plain == GK_TYPE_NONE ? &form->type : gk_type_by_id((uint32_t)form->plain);
        tensor->stored_type = form->plain == GK_TYPE_NONE ? NULL : &form->type;
        tensor->view = tensor->stored_type ? &gk_interleaved_view : NULL;
    }
    return read_numbers(parser, &tensor->offset, sizeof tensor->offset, 1);
}

static int read_magic(struct parser *parser)
{
    const struct gk_input *input = parser->scanner.input;
    char start[GK_SNIFF_BYTES];
    struct gk_text text;

    GK_TRY(gk_input_sniff(input, start, &text, parser->err));
    if (!text.size || memcmp(start, GK_MAGIC, GK_MIN(text.size, strlen(GK_MAGIC))) != 0)
        return gk_refuse_foreign(input->path, text, parser->err);
    return read_numbers(parser, start, 1, strlen(GK_MAGIC));
}

static int read_version(struct parser *parser)
{
    struct gk_file *file = &parser->header->file;

    /* There is no flag for the byte order: a version never has two zero bytes at its low end. */
    GK_TRY(read_u32(parser, &file->version));
    file->big_endian = (file->version & 0xffff) == 0;
    if (file->big_endian)
        file->version = __builtin_bswap32(file->version);
    if (file->version < 1 || file->version > GK_NEWEST_VERSION)
        return gk_fail(parser->err, GK_EUNSUPPORTED,
                       "%s: GGUF version %" PRIu32 " is unknown; versions 1 to %d are read", file->path,
                       file->version, GK_NEWEST_VERSION);
    parser->count_width = file->version == 1 ? sizeof(uint32_t) : sizeof(uint64_t);
    return 0;
}

static int parse(struct parser *parser)
{
    uint64_t tensors, keys;

    GK_TRY(read_magic(parser));
    GK_TRY(read_version(parser));
    GK_TRY(read_limited(parser, &tensors, GK_MAX_TENSORS, "tensors"));
    GK_TRY(read_limited(parser, &keys, GK_MAX_KEYS, "keys"));

    /* Each has at least a length and a type, and a tensor also a rank and an offset. */
    GK_TRY(check_room(parser, (keys + tensors) * (parser->count_width + 4) + tensors * (4 + 8)));
    for (size_t i = 0; i < keys; i++)
        GK_TRY(read_key(parser, i));
    parser->header->tensors = calloc(tensors + 1, sizeof *parser->header->tensors);
    if (!parser->header->tensors)
        return gk_fail_memory(parser->err);
    for (size_t i = 0; i < tensors; i++)
        GK_TRY(read_tensor(parser, i));
    parser->header->table_end = parser->scanner.position;
    return 0;
}

int gk_gguf_parse(const struct gk_input *input, struct gk_header *header, struct gk_error *err)
{
    struct parser parser = { .scanner.input = input, .header = header, .err = err, .where = "header" };

    *header = (struct gk_header){ .file = { .path = input->path, .bytes = input->bytes } };

    int status = parse(&parser);
    gk_reader_close(&parser.scanner.reader);
    return status;
}
