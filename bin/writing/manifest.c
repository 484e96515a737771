#include "writing/manifest.h"

#include <stdlib.h>

#include "common/json.h"
#include "common/tool.h"
#include "writing/entry.h"

/* Version 0.1 says how its outputs were made only once, at the top. */
json_t *read_manifest(const char *text)
{
    static const char *const of_the_run[] = { "version", "member", "arch", "options", "inputs" };
    json_t *manifest = parse_json(text), *entries = allocated(json_array()), *entry;

    for (size_t i = 0; (entry = json_array_get(json_object_get(manifest, "outputs"), i)); i++) {
        bool is_bare = json_is_object(entry) && !json_object_get(entry, "version");

        for (size_t n = 0; is_bare && n < sizeof of_the_run / sizeof *of_the_run; n++)
            copy_field(entry, manifest, of_the_run[n]);
        append_element(entries, json_incref(entry));
    }
    json_decref(manifest);
    return entries;
}

static json_t *all_inputs(const json_t *entries)
{
    json_t *inputs = allocated(json_array()), *seen = allocated(json_object()), *input;

    for (size_t i = 0; i < json_array_size(entries); i++) {
        for (size_t n = 0; (input = json_array_get(json_object_get(json_array_get(entries, i), "inputs"), n));
             n++) {
            char *key = json_text(input, JSON_ENCODE_ANY | JSON_SORT_KEYS);

            if (!json_object_get(seen, key))
                append_element(inputs, json_incref(input));
            set_field(seen, key, json_true());
            free(key);
        }
    }
    json_decref(seen);
    return inputs;
}

void dump_manifest(FILE *out, const json_t *manifest)
{
    if (json_dumpf(manifest, out, JSON_INDENT(1) | JSON_ENSURE_ASCII))
        allocated(NULL);
    fputc('\n', out);
}

void print_manifest(FILE *out, json_t *options, json_t *entries)
{
    json_t *manifest = allocated(json_pack("{ss}", "tool", tool.name)), *outputs = allocated(json_array());

    for (size_t i = 0; i < json_array_size(entries); i++)
        append_element(outputs, printable_entry(json_array_get(entries, i)));
    describe_run(manifest);
    set_field(manifest, "options", json_incref(options));
    set_field(manifest, "inputs", all_inputs(entries));
    set_field(manifest, "outputs", outputs);
    dump_manifest(out, manifest);
    json_decref(manifest);
}
