#include "format/safetensors/safetensors.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "arch/diffusion.h"
#include "base/error.h"
#include "base/text.h"
#include "base/util.h"
#include "format/gguf/magic.h"
#include "format/safetensors/checkpoint_scales.h"
#include "model/bounds.h"
#include "model/fp8_view.h"

#define LENGTH_BYTES sizeof(uint64_t)

/* The format's own limit. */
#define MOST_TABLE_BYTES UINT64_C(100000000)

#define MOST_METADATA 16384
#define QUANTIZATION_NOTE "_quantization_metadata"

bool gk_is_safetensors(struct gk_text start)
{
    return start.size > LENGTH_BYTES && start.bytes[LENGTH_BYTES] == '{' &&
           !memcmp(start.bytes + 4, "\0\0\0", 4) && memcmp(start.bytes, GK_MAGIC, strlen(GK_MAGIC)) != 0;
}

bool gk_is_safetensors_index(struct gk_text start)
{
    return !memchr(start.bytes, 0, start.size) && memchr(start.bytes, '{', start.size) &&
           gk_text_contains(start, "\"weight_map\"");
}

/* Jansson takes no NUL in a key, so each becomes U+FFFF, which Unicode keeps for such private uses. */
#define NUL_STAND_IN "\xef\xbf\xbf"

static void replace_nuls(char *json, size_t size)
{
    for (size_t at = 0; at < size; at += json[at] == '\\' ? 2 : 1)
        if (json[at] == '\\' && gk_text_has_at((struct gk_text){ json, size }, at, "\\u0000"))
            memset(json + at + 2, 'f', 4);
}

static int read_json(const struct gk_input *input, uint64_t at, uint64_t size, json_t **out,
                     struct gk_error *err)
{
    struct gk_reader reader = { 0 };
    json_error_t why;

    if (size > MOST_TABLE_BYTES)
        return gk_fail(err, GK_ELIMIT, "%s: a table of %" PRIu64 " bytes exceeds the limit of %" PRIu64,
                       input->path, size, MOST_TABLE_BYTES);
    if (size > input->bytes - at)
        return gk_fail(err, GK_ETRUNCATED, "%s: the file is truncated within its table; download it again",
                       input->path);

    char *text = malloc(size + 1);
    int status = text ? gk_read(&reader, input, at, text, size, err) : gk_fail_memory(err);
    if (!status)
        replace_nuls(text, size);

    size_t mark = status ? 0 : gk_byte_order_mark((struct gk_text){ text, size });
    if (!status && !(*out = json_loadb(text + mark, size - mark, JSON_REJECT_DUPLICATES, &why)))
        status = gk_fail(err, GK_EFORMAT, "%s: its table is not JSON: %s; the file is damaged", input->path,
                         why.text);
    gk_reader_close(&reader);
    free(text);
    return status;
}

int gk_safetensors_read_index(const struct gk_input *input, json_t **out, struct gk_error *err)
{
    json_t *index;

    GK_TRY(read_json(input, 0, input->bytes, &index, err));
    *out = json_incref(json_object_get(index, "weight_map"));
    json_decref(index);
    return json_object_size(*out)
               ? 0
               : gk_fail(err, GK_EFORMAT, "%s: its weight_map lists no tensor", input->path);
}

/* GGUF has none of these. Until it is known whether the tensor is wanted, integers of their width stand in.
 */
static const char *stand_in_for(struct gk_tensor *tensor, const char *name)
{
    static const struct {
        struct gk_type type;
        const char *stand_in;
    } foreign[] = {
        { { .name = "U8" }, "I8" },   { { .name = "BOOL" }, "I8" }, { { .name = "F8_E8M0" }, "I8" },
        { { .name = "U16" }, "I16" }, { { .name = "U32" }, "I32" }, { { .name = "U64" }, "I64" },
    };

    for (size_t i = 0; i < GK_COUNT(foreign); i++) {
        if (strcmp(name, foreign[i].type.name) == 0) {
            tensor->stored_type = &foreign[i].type;
            return foreign[i].stand_in;
        }
    }
    return name;
}

static int set_type(const char *path, struct gk_tensor *tensor, const char *name, struct gk_error *err)
{
    tensor->storage = strcmp(name, "F8_E4M3") == 0   ? GK_STORED_E4M3
                      : strcmp(name, "F8_E5M2") == 0 ? GK_STORED_E5M2
                                                     : GK_STORED_AS_IS;
    tensor->stored_scale = 1;
    tensor->view = tensor->storage ? &gk_fp8_view : NULL;
    tensor->type = gk_type_by_name(tensor->storage ? "BF16" : stand_in_for(tensor, name));
    if (!tensor->type || gk_is_quantized(tensor->type))
        return gk_fail(err, GK_EUNSUPPORTED, "%s: tensor %s: GGUF has no type for %s", path,
                       tensor->name.bytes, name);
    tensor->type_id = tensor->type->id;
    return 0;
}

static int read_entry(struct gk_header *header, struct gk_tensor *tensor, json_t *entry, struct gk_error *err)
{
    const char *path = header->file.path, *type;
    json_int_t start, end;
    json_t *shape;
    bool sound = json_unpack(entry, "{ss so s[II!]}", "dtype", &type, "shape", &shape, "data_offsets", &start,
                             &end) == 0 &&
                 json_is_array(shape) && start >= 0 && end >= start;
    size_t rank = sound ? json_array_size(shape) : 0;

    if (gk_text_contains(tensor->name, NUL_STAND_IN))
        return gk_fail(err, GK_EUNSUPPORTED, "%s: tensor %s: has U+0000 or U+FFFF in its name; rename it",
                       path, tensor->name.bytes);
    if (rank > GK_MAX_RANK || tensor->name.size > GK_MAX_NAME_BYTES)
        return gk_fail(err, GK_ELIMIT, "%s: tensor %s: its name or its count of dimensions exceeds the limit",
                       path, tensor->name.bytes);
    for (size_t d = 0; d < GK_MAX_RANK; d++) {
        json_t *length = d < rank ? json_array_get(shape, rank - 1 - d) : NULL;

        sound &= !length || (json_is_integer(length) && json_integer_value(length) >= 0);
        tensor->shape[d] = length ? (uint64_t)json_integer_value(length) : 1;
    }
    if (!sound)
        return gk_fail(err, GK_EFORMAT,
                       "%s: tensor %s: lacks a type, a shape or a place; the file is damaged", path,
                       tensor->name.bytes);
    tensor->rank = (uint32_t)rank;
    tensor->offset = (uint64_t)start;
    GK_TRY(set_type(path, tensor, type, err));
    GK_TRY(gk_header_place(header, tensor, err));
    if ((uint64_t)(end - start) != tensor->stored_bytes)
        return gk_fail(err, GK_EFORMAT,
                       "%s: tensor %s: its place does not match its shape; the file is damaged", path,
                       tensor->name.bytes);
    return 0;
}

/* Not those that tell how the checkpoint was stored, nor any that would mean something else in GGUF. */
static bool is_worth_carrying(struct gk_text name, struct gk_text value)
{
    static const char *const names[] = { "", "format", QUANTIZATION_NOTE, "modelspec.hash_sha256", NULL };
    static const char *const starts[] = {
        "general.", "split.", "quantize.", "ggufkit.", "comfy.gguf.", NULL
    };

    return !gk_matches_any(gk_text_is, name, names) && !gk_matches_any(gk_text_starts_with, name, starts) &&
           name.size <= GK_MAX_NAME_BYTES && !gk_text_contains(name, NUL_STAND_IN) &&
           !gk_text_contains(value, NUL_STAND_IN);
}

/* ComfyUI sizes some models from the text under "config". */
static int read_metadata(struct gk_header *header, json_t *metadata, struct gk_error *err)
{
    const char *name;
    json_t *entry;

    if (json_object_size(metadata) > MOST_METADATA)
        return gk_fail(err, GK_ELIMIT, "%s: its metadata exceeds the limit of %d entries", header->file.path,
                       MOST_METADATA);
    json_object_foreach(metadata, name, entry)
    {
        struct gk_text value = { json_string_value(entry), json_string_length(entry) };

        if (value.bytes && strcmp(name, QUANTIZATION_NOTE) == 0)
            GK_TRY(gk_check_quantization_note(header->file.path, name, value, err));
        if (value.bytes && is_worth_carrying(gk_text_of(name), value))
            GK_TRY(gk_metadata_set(&header->metadata, name, GK_VALUE_STRING, value.bytes, value.size, err));
    }
    return 0;
}

static int read_table(struct gk_header *header, json_t *table, struct gk_error *err)
{
    const char *name;
    json_t *entry;

    GK_TRY(read_metadata(header, json_object_get(table, "__metadata__"), err));
    json_object_del(table, "__metadata__");
    header->tensors = calloc(json_object_size(table) + 1, sizeof *header->tensors);
    if (!header->tensors)
        return gk_fail_memory(err);
    json_object_foreach(table, name, entry)
    {
        struct gk_tensor *tensor = &header->tensors[header->tensor_count++];

        tensor->name = (struct gk_text){ strdup(name), strlen(name) };
        GK_TRY(tensor->name.bytes ? read_entry(header, tensor, entry, err) : gk_fail_memory(err));
    }
    return gk_header_check_storage(header, err);
}

int gk_safetensors_read(const struct gk_input *input, const struct gk_open_options *options,
                        struct gk_header *header, struct gk_error *err)
{
    struct gk_reader reader = { 0 };
    uint64_t size;
    json_t *table;

    (void)options;
    *header = (struct gk_header){
        .file = { .path = input->path, .bytes = input->bytes, .alignment = 1, .is_safetensors = true }
    };

    int status = gk_read(&reader, input, 0, &size, sizeof size, err);
    gk_reader_close(&reader);
    GK_TRY(status);
    GK_TRY(read_json(input, LENGTH_BYTES, size, &table, err));
    header->table_end = LENGTH_BYTES + size;
    status = read_table(header, table, err);
    json_decref(table);
    return status;
}

int gk_safetensors_check_type(const char *path, const struct gk_tensor *tensor, struct gk_error *err)
{
    return tensor->stored_type ? gk_fail(err, GK_EUNSUPPORTED, "%s: tensor %s: GGUF has no type for %s", path,
                                         tensor->name.bytes, tensor->stored_type->name)
                               : 0;
}

static int add_entry(json_t *table, const char *path, const struct gk_metadata *metadata,
                     const struct gk_planned_tensor *tensor, struct gk_error *err)
{
    const char *name = tensor->name.bytes;

    if (gk_is_quantized(tensor->type))
        return gk_fail(err, GK_EUSAGE, "%s: tensor %s: safetensors cannot hold %s; use -t F16, BF16 or F32",
                       path, name, tensor->type->name);
    if (!gk_is_utf8(tensor->name) || strlen(name) != tensor->name.size || json_object_get(table, name))
        return gk_fail(err, GK_EUNSUPPORTED, "%s: tensor %s: safetensors cannot hold this name", path, name);

    struct gk_tensor original = gk_in_original_shape(metadata, tensor->source);
    json_t *shape = json_array();
    int failed = 0;
    for (uint32_t d = original.rank; d--;)
        failed |= json_array_append_new(shape, json_integer((json_int_t)original.shape[d]));
    failed |= json_object_set_new(table, name,
                                  json_pack("{ss so s[II]}", "dtype", tensor->type->name, "shape", shape,
                                            "data_offsets", (json_int_t)tensor->offset,
                                            (json_int_t)tensor->offset + (json_int_t)tensor->bytes));
    return failed ? gk_fail_memory(err) : 0;
}

int gk_safetensors_write(struct gk_buffer *out, const char *path, const struct gk_metadata *metadata,
                         struct gk_planned_tensor *tensors, size_t count, uint64_t *file_bytes,
                         struct gk_error *err)
{
    json_t *table = json_pack("{s{ss}}", "__metadata__", "format", "pt");
    int status = table ? 0 : gk_fail_memory(err);
    uint64_t data_bytes = 0;
    struct gk_text config = gk_metadata_text(metadata, "config");

    if (!status && config.size && gk_is_utf8(config) &&
        json_object_set_new(json_object_get(table, "__metadata__"), "config",
                            json_stringn(config.bytes, config.size)))
        status = gk_fail_memory(err);
    for (size_t i = 0; !status && i < count; data_bytes += tensors[i++].bytes) {
        tensors[i].offset = data_bytes;
        status = add_entry(table, path, metadata, &tensors[i], err);
    }

    char *text = status ? NULL : json_dumps(table, JSON_COMPACT);
    json_decref(table);
    if (!text)
        return status ? status : gk_fail_memory(err);

    uint64_t size = gk_round_up(strlen(text), LENGTH_BYTES);
    gk_buffer_append(out, &size, sizeof size);
    gk_buffer_append(out, text, strlen(text));
    gk_buffer_append(out, "        ", size - strlen(text));
    free(text);
    for (size_t i = 0; i < count; i++)
        tensors[i].offset += LENGTH_BYTES + size;
    *file_bytes = LENGTH_BYTES + size + data_bytes;
    if (size > MOST_TABLE_BYTES)
        return gk_fail(err, GK_ELIMIT, "%s: its table would exceed safetensors' limit of %" PRIu64 " bytes",
                       path, MOST_TABLE_BYTES);
    return out->failed ? gk_fail_memory(err) : 0;
}
