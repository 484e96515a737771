/* gguf-info: what a model holds, and whether all of it can be read. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "format.h"
#include "json.h"
#include "progress.h"
#include "tally.h"
#include "tool.h"

#define SHOWN_ELEMENTS 5
#define SHOWN_BYTES 72

enum {
    OPTION_CHECK = OPTION_OWN
};

static void print_help(void)
{
    fputs("Usage: gguf-info [OPTION]... FILE...\n"
          "Describe a GGUF model: one file, or a set of shards named by any or all of them.\n"
          "\n"
          "  -m, --metadata       list the metadata\n"
          "  -t, --tensors        list the tensors\n"
          "  -a, --all            list both\n"
          "      --check          read all the data, and fail on a weight that is not finite\n",
          stdout);
    print_common_help();
    fputs("\nExit status: 0 fine, 1 the check found a bad weight, 2 trouble.\n", stdout);
}

struct tool tool = {
    .name = "gguf-info",
    .short_options = ":hqmta",
    .long_options = (const struct option[]){ { "metadata", no_argument, NULL, 'm' },
                                             { "tensors", no_argument, NULL, 't' },
                                             { "all", no_argument, NULL, 'a' },
                                             { "check", no_argument, NULL, OPTION_CHECK },
                                             COMMON_OPTIONS,
                                             { 0 } },
    .print_help = print_help,
};

struct overview {
    struct tally tally;
    size_t files, keys, unknown_tensors, unchecked_tensors, tiled_tensors;
    const struct gk_tensor *restorable; /* the first that gguf-repack would give another type */
    uint64_t file_bytes;
};

static uint64_t bytes_of(const struct gk_tensor *tensor)
{
    return tensor->stored_type ? tensor->stored_bytes : tensor->bytes;
}

static struct overview survey(const struct gk_model *model)
{
    struct overview overview = { 0 };
    const struct gk_tensor *tensor;
    const struct gk_file *file;

    for (; (file = gk_model_file(model, overview.files)); overview.files++)
        overview.file_bytes += file->bytes;
    while (gk_model_key(model, overview.keys))
        overview.keys++;
    for (size_t i = 0; (tensor = gk_model_tensor(model, i)); i++) {
        tally_add(&overview.tally, file_type_of(tensor), tensor->weights, bytes_of(tensor));
        overview.unchecked_tensors += !tensor->type || tensor->type->kind == GK_KIND_OPAQUE;
        if (!overview.restorable && tensor->stored_type)
            overview.restorable = tensor;
        overview.unknown_tensors += !tensor->type;
        overview.tiled_tensors += tensor->layout == GK_LAYOUT_MMQ;
    }
    tally_sort(&overview.tally);
    return overview;
}

static bool find_text(const struct gk_model *model, const char *name, struct gk_text *out)
{
    const struct gk_key *key = gk_model_find_key(model, name);

    return key && gk_value_text(key->value, out);
}

static void print_line(const char *label, struct gk_text text)
{
    printf("%-14s ", label);
    print_text(text, 0);
    putchar('\n');
}

static void print_engines(const struct gk_model *model, const struct overview *overview)
{
    unsigned engines = gk_model_engines(model);

    printf("engines        %s", engines ? "" : "none known");
    for (size_t i = 0; engine_name(engines, i); i++)
        printf("%s%s", i ? ", " : "", engine_name(engines, i));
    if (overview->restorable)
        printf("; gguf-repack --layout gguf turns %s into %s", overview->restorable->stored_type->name,
               overview->restorable->type->name);
    putchar('\n');
}

static void print_summary(const struct gk_model *model, const struct overview *overview)
{
    const struct gk_file *file = gk_model_file(model, 0);
    const struct tally_row *total = &overview->tally.total;
    const struct gk_tensor *tensor;
    struct gk_text text;

    print_line("file", text_of(file->path));
    if (file->is_safetensors)
        puts("format         safetensors");
    else
        printf("format         GGUF version %" PRIu32 ", %s-endian, aligned to %" PRIu32 "\n", file->version,
               file->big_endian ? "big" : "little", file->alignment);
    if (overview->files > 1)
        printf("shards         %zu\n", overview->files);
    if (find_text(model, "general.name", &text))
        print_line("name", text);
    if (find_text(model, "general.architecture", &text))
        print_line("architecture", text);
    printf("parameters     %s (%" PRIu64 ")\n", format_count(total->weights).text, total->weights);
    printf("size           %s (%" PRIu64 " bytes)\n", format_bytes(overview->file_bytes).text,
           overview->file_bytes);
    printf("bits a weight  %.2f\n", tally_bits(&overview->tally));
    printf("tensors        %" PRIu64 "\nmetadata keys  %zu\n", total->tensors, overview->keys);
    print_engines(model, overview);
    if (overview->tiled_tensors)
        printf("layout         mmq in %zu of the tensors; for llama.cpp, use gguf-repack --layout gguf\n",
               overview->tiled_tensors);
    for (size_t i = 0; (tensor = gk_model_tensor(model, i)); i++) {
        if (!tensor->type) {
            printf("unknown types  in %zu of the tensors, the first with id %" PRIu32 "\n",
                   overview->unknown_tensors, tensor->type_id);
            break;
        }
    }
    if (total->tensors)
        putchar('\n');
    tally_print(&overview->tally);
}

static void print_string(struct gk_text text)
{
    struct gk_text shown = { text.bytes, text.size < SHOWN_BYTES ? text.size : SHOWN_BYTES };

    /* Back to the start of a UTF-8 character. */
    while (shown.size > SHOWN_BYTES - 3 && shown.size < text.size && (text.bytes[shown.size] & 0xc0) == 0x80)
        shown.size--;
    putchar('"');
    print_text(shown, 0);
    putchar('"');
    if (shown.size < text.size)
        printf("... (%zu bytes)", text.size);
}

static void print_value(struct gk_value value)
{
    struct gk_array array;
    struct gk_value element;
    struct gk_text text;
    uint64_t count;
    int64_t integer;
    double real;

    if (value.type == GK_VALUE_BOOL && gk_value_unsigned(value, &count)) {
        fputs(count ? "true" : "false", stdout);
    } else if (gk_value_unsigned(value, &count)) {
        printf("%" PRIu64, count);
    } else if (gk_value_signed(value, &integer)) {
        printf("%" PRId64, integer);
    } else if (gk_value_real(value, &real)) {
        printf("%.*g", value.type == GK_VALUE_F32 ? 7 : 16, real);
    } else if (gk_value_text(value, &text)) {
        print_string(text);
    } else if (gk_value_array(value, &array)) {
        putchar('[');
        for (int i = 0; i < SHOWN_ELEMENTS && gk_array_next(&array, &element); i++) {
            print_value(element);
            fputs(array.count ? ", " : "", stdout);
        }
        fputs(array.count ? "...]" : "]", stdout);
    }
}

static void print_metadata(const struct gk_model *model)
{
    const struct gk_key *key;
    int width = 3;

    for (size_t i = 0; (key = gk_model_key(model, i)); i++)
        width = widen_column(width, key->name);
    printf("\n%-*s  %-14s  value\n", width, "key", "type");
    for (size_t i = 0; (key = gk_model_key(model, i)); i++) {
        struct gk_array array;
        char type[48];

        if (gk_value_array(key->value, &array))
            snprintf(type, sizeof type, "%s[%" PRIu64 "]", gk_value_type_name(array.type), array.count);
        else
            snprintf(type, sizeof type, "%s", gk_value_type_name(key->value.type));
        print_text(key->name, width);
        printf("  %-14s  ", type);
        print_value(key->value);
        putchar('\n');
    }
}

static void print_tensors(const struct gk_model *model)
{
    const struct gk_tensor *tensor;
    int width = 6;

    for (size_t i = 0; (tensor = gk_model_tensor(model, i)); i++)
        width = widen_column(width, tensor->name);
    printf("\n%-*s  %-11s %12s  shape\n", width, "tensor", "type", "size");
    for (size_t i = 0; (tensor = gk_model_tensor(model, i)); i++) {
        print_text(tensor->name, width);
        printf("  %-11s %12s  %s%s\n", format_type(tensor).text,
               tensor->type ? format_bytes(bytes_of(tensor)).text : "?", format_shape(tensor).text,
               tensor->layout == GK_LAYOUT_MMQ ? "  (tiled)" : "");
    }
}

static json_t *file_json(const struct gk_file *file)
{
    return json_pack("{so ss so si ss sI}", "path", text_json(text_of(file->path)), "format",
                     file->is_safetensors ? "safetensors" : "gguf", "bytes", count_json(file->bytes),
                     "version", (int)file->version, "byte_order", file->big_endian ? "big" : "little",
                     "alignment", (json_int_t)file->alignment);
}

static json_t *key_json(const struct gk_key *key)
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

static json_t *model_json(const struct gk_model *model, const struct overview *overview)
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

static int check_model(const struct gk_model *model, const struct overview *overview, struct gk_error *err)
{
    struct gk_device *device;
    struct progress progress;
    int status = open_device(&device, err);

    if (status)
        return status;
    progress_begin(&progress, device, "checking", overview->tally.total.bytes);
    status = gk_check(model, device, err);
    progress_end(&progress);
    gk_device_close(device);
    die_if_signalled();
    if (!status && overview->unchecked_tensors)
        complain("warning: %zu of the tensors have unknown or interleaved types, and were not checked",
                 overview->unchecked_tensors);
    return status;
}

struct request {
    bool metadata, tensors, check;
};

static json_t *check_json(const char *error, uint64_t unchecked)
{
    return json_pack("{sb ss? so}", "passed", !error, "error", error, "unchecked_tensors",
                     count_json(unchecked));
}

static int describe(const struct gk_model *model, struct request request)
{
    struct overview overview = survey(model);
    struct gk_error err;
    int status = request.check ? check_model(model, &overview, &err) : 0;

    if (status)
        complain("%s", err.message);
    if (status && status != GK_EVALUE) {
        tally_free(&overview.tally);
        return EXIT_TROUBLE;
    }
    if (tool.json) {
        json_t *report = model_json(model, &overview);

        if (request.check)
            set_field(report, "check", check_json(status ? err.message : NULL, overview.unchecked_tensors));
        print_json(report);
    } else {
        print_summary(model, &overview);
        if (request.metadata)
            print_metadata(model);
        if (request.tensors)
            print_tensors(model);
        if (request.check)
            printf("\ncheck          %s\n", status ? "failed" : "passed");
    }
    tally_free(&overview.tally);
    return status ? EXIT_CHECK_FAILED : EXIT_FINE;
}

int main(int argc, char **argv)
{
    struct request request = { 0 };
    struct gk_model *model;
    struct gk_error err;

    for (int option; (option = next_option(argc, argv)) != -1;) {
        request.metadata |= option == 'm' || option == 'a';
        request.tensors |= option == 't' || option == 'a';
        request.check |= option == OPTION_CHECK;
    }
    if (optind == argc)
        usage_error("name a file");
    if (open_model((const char *const *)argv + optind, (size_t)(argc - optind), &model, &err)) {
        complain("%s", err.message);
        if (!request.check || err.status != GK_EWRAPPING)
            return EXIT_TROUBLE;
        if (tool.json)
            print_json(json_pack("{so}", "check", check_json(err.message, 0)));
        return finish(EXIT_CHECK_FAILED);
    }

    int status = describe(model, request);
    gk_model_close(model);
    return finish(status);
}
