#include "writing/entry.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/format.h"
#include "common/json.h"
#include "common/paths.h"
#include "common/tool.h"
#include "report/error_report.h"
#include "report/plan_report.h"

void free_output(struct output *output)
{
    free(output->origin);
    free(output->preset);
    json_decref(output->options);
    json_decref(output->files);
}

void add_named_files(struct words *paths, const struct output *output)
{
    const json_t *file;
    struct stat now;

    for (size_t i = 0; (file = json_array_get(output->files, i)); i++)
        if (stat(string_field(file, "path"), &now) == 0 && S_ISREG(now.st_mode))
            add_word(paths, new_string("%s", string_field(file, "path")));
}

/* Folders are left out, so that it does not tell of its maker's machine. What came through a pipe has no
 * hash. */
static json_t *input_json(const char *path, const char *role, uint64_t bytes, const struct gk_hashes *hashes)
{
    const char *sha256 = gk_hashes_find(hashes, path);

    return json_pack("{so ss so ss?}", "name", text_json(text_of(last_name(path))), "role", role, "bytes",
                     sha256 ? count_json(bytes) : json_null(), "sha256", sha256);
}

json_t *inputs_json(const struct gk_plan *plan, const struct output *output, const struct gk_hashes *hashes)
{
    json_t *inputs = allocated(json_array());
    const struct gk_source *source;

    for (size_t i = 0; plan && (source = gk_plan_source(plan, i)); i++)
        append_element(inputs, input_json(source->path, source->is_imatrix ? "imatrix" : "model",
                                          source->bytes, hashes));
    for (size_t i = 0; i < json_array_size(output->files); i++) {
        const json_t *file = json_array_get(output->files, i);
        const char *path = string_field(file, "path");
        struct stat now;

        append_element(inputs, input_json(path, string_field(file, "role"),
                                          stat(path, &now) ? 0 : (uint64_t)now.st_size, hashes));
    }
    return inputs;
}

static void add_given(json_t *object, const char *name, const char *value)
{
    if (value)
        set_field(object, name, text_json(text_of(value)));
}

void describe_run(json_t *object)
{
    add_given(object, "version", gk_version());
    add_given(object, "member", tool.opening.member);
    add_given(object, "arch", tool.opening.architecture);
    add_given(object, "pre_tokenizer", tool.pre_tokenizer);
}

/* Such bytes depend on how the machine ran the model. */
static bool is_refined(const struct gk_plan *plan, const struct output *output)
{
    bool has_text = false;

    for (size_t i = 0; i < json_array_size(output->files); i++)
        has_text |= strcmp(string_field(json_array_get(output->files, i), "role"), "refine") == 0;
    return has_text && sum_errors(plan, NULL).tensors;
}

json_t *new_entry(const struct gk_plan *plan, const char *name, const struct output *output,
                  const struct gk_hashes *hashes)
{
    json_t *files = allocated(json_array()), *tensors = allocated(json_array());
    const struct gk_planned_tensor *tensor;
    const struct gk_planned_file *file;

    for (size_t i = 0; (file = stored_file(plan, i)); i++)
        append_element(files,
                       json_pack("{so ss}", "bytes", count_json(file->stored_bytes), "sha256", file->sha256));
    for (size_t i = 0; (tensor = gk_plan_tensor(plan, i)); i++)
        append_element(tensors, planned_tensor_json(tensor));

    json_t *entry =
        allocated(json_pack("{ss ss sf so so sO}", "type", name, "preset", output->preset, "bits_per_weight",
                            plan_bits(plan), "relative_rmse", real_json(sum_errors(plan, NULL).relative_rmse),
                            "files", files, "options", output->options));
    set_field(entry, "repeatable", json_boolean(!is_refined(plan, output)));
    if (output->is_projector)
        set_field(entry, "projector", json_true());
    describe_run(entry);
    if (hashes)
        set_field(entry, "inputs", inputs_json(plan, output, hashes));
    set_field(entry, "tensors", tensors);
    return entry;
}

json_t *files_of(const json_t *entry)
{
    return json_object_get(entry, "files");
}

/* PATHS, which it takes over, has one for each file. */
static json_t *with_paths(json_t *entry, json_t *paths)
{
    json_t *copy = copy_object(entry), *files = allocated(json_array());

    for (size_t i = 0; i < json_array_size(paths); i++) {
        json_t *file = allocated(json_pack("{sO}", "path", json_array_get(paths, i)));

        copy_field(file, json_array_get(files_of(entry), i), "bytes");
        copy_field(file, json_array_get(files_of(entry), i), "sha256");
        append_element(files, file);
    }
    set_field(copy, "files", files);
    json_decref(paths);
    return copy;
}

json_t *list_entry(json_t *entry, const struct gk_plan *plan, const char *side_file)
{
    json_t *paths = allocated(json_array());
    const struct gk_planned_file *file;

    for (size_t i = 0; (file = stored_file(plan, i)); i++) {
        char *path = relative_path(side_file, file->path);

        append_element(paths, json_string_nocheck(path));
        free(path);
    }
    return with_paths(entry, paths);
}

json_t *printable_entry(json_t *entry)
{
    json_t *paths = allocated(json_array());

    for (size_t i = 0; i < json_array_size(files_of(entry)); i++)
        append_element(paths, text_json(text_of(string_field(json_array_get(files_of(entry), i), "path"))));
    return with_paths(entry, paths);
}

uint64_t entry_bytes(const json_t *entry)
{
    uint64_t bytes = 0;

    for (size_t i = 0; i < json_array_size(files_of(entry)); i++)
        bytes += (uint64_t)json_integer_value(json_object_get(json_array_get(files_of(entry), i), "bytes"));
    return bytes;
}

bool have_same_files(const json_t *a, const json_t *b)
{
    size_t count = json_array_size(files_of(a));
    bool are_same = count && count == json_array_size(files_of(b));

    for (size_t i = 0; are_same && i < count; i++)
        are_same = have_same_field(json_array_get(files_of(a), i), json_array_get(files_of(b), i), "sha256");
    return are_same;
}
