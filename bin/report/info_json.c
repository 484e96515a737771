/* A model as JSON. */
#include "common/format.h"
#include "common/json.h"
#include "common/tool.h"
#include "report/info_report.h"

static json_t *file_json(const struct gk_file *file)
{
    return json_pack("{so ss so si ss sI}", "path", text_json(text_of(file->path)), "format",
                     file->is_safetensors ? "safetensors" : "gguf", "bytes", count_json(file->bytes),
                     "version", (int)file->version, "byte_order", file->big_endian ? "big" : "little",
                     "alignment", (json_int_t)file->alignment);
}

json_t *key_json(const struct gk_key *key)
{
    json_t *object = allocated(
        json_pack("{so ss}", "key", text_json(key->name), "type", gk_value_type_name(key->value.type)));
    struct gk_array array;

    if (gk_value_array(key->value, &array))
        set_field(object, "element_type", json_string(gk_value_type_name(array.type)));
    set_field(object, "value", value_json(key->value));
    return object;
}

static json_t *tensor_json(const struct gk_tensor *tensor)
{
    return json_pack("{so ss? sI ss so so so so}", "name", text_json(tensor->name), "type",
                     tensor->type ? file_type_of(tensor)->name : NULL, "type_id", (json_int_t)tensor->type_id,
                     "layout", layout_name(tensor->layout), "shape", shape_json(tensor), "bytes",
                     tensor->type ? count_json(bytes_of(tensor)) : json_null(), "file",
                     count_json(tensor->file), "offset", count_json(tensor->offset));
}

static json_t *text_key_json(const struct gk_model *model, const char *name)
{
    struct gk_text text;

    return find_text(model, name, &text) ? text_json(text) : json_null();
}

json_t *model_json(const struct gk_model *model, const struct overview *overview)
{
    json_t *files = json_array(), *types = json_array(), *metadata = json_array(), *tensors = json_array();
    const struct tally *tally = &overview->tally;

    for (size_t i = 0; i < overview->files; i++)
        append_element(files, file_json(gk_model_file(model, i)));
    for (const struct tally_row *row = tally->rows; row && row < tally->rows + tally->count; row++)
        append_element(types,
                       json_pack("{ss so so so}", "type", row->type, "tensors", count_json(row->tensors),
                                 "weights", count_json(row->weights), "bytes", count_json(row->bytes)));
    for (size_t i = 0; i < overview->keys; i++)
        append_element(metadata, key_json(gk_model_key(model, i)));
    for (size_t i = 0; i < tally->total.tensors; i++)
        append_element(tensors, tensor_json(gk_model_tensor(model, i)));
    return allocated(
        json_pack("{so so so so so sf so so so so}", "name", text_key_json(model, "general.name"),
                  "architecture", text_key_json(model, "general.architecture"), "engines",
                  engines_json(gk_model_engines(model)), "parameters", count_json(tally->total.weights),
                  "bytes", count_json(overview->file_bytes), "bits_per_weight", tally_bits(tally), "files",
                  files, "types", types, "metadata", metadata, "tensors", tensors));
}

json_t *check_json(const char *error, uint64_t unchecked)
{
    return json_pack("{sb ss? so}", "passed", !error, "error", error, "unchecked_tensors",
                     count_json(unchecked));
}
