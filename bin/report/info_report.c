/* A model as people read it. */
#include "report/info_report.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/format.h"
#include "report/imatrix_report.h"
#include "report/key_report.h"

uint64_t bytes_of(const struct gk_tensor *tensor)
{
    return tensor->stored_type ? tensor->stored_bytes : tensor->bytes;
}

struct overview survey(const struct gk_model *model)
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

bool find_text(const struct gk_model *model, const char *name, struct gk_text *out)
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

void print_summary(const struct gk_model *model, const struct overview *overview)
{
    const struct gk_file *file = gk_model_file(model, 0);
    const struct tally_row *total = &overview->tally.total;
    const struct gk_tensor *tensor;
    struct gk_text text;

    print_line("file", text_of(file->folder ? file->folder : file->path));
    if (file->folder)
        puts("format         Hugging Face folder, shown as it converts");
    else if (file->is_safetensors)
        puts("format         safetensors");
    else
        printf("format         GGUF version %" PRIu32 ", %s-endian, aligned to %" PRIu32 "\n", file->version,
               file->big_endian ? "big" : "little", file->alignment);
    if (overview->imatrix) {
        printf("size           %s (%" PRIu64 " bytes)\n", format_bytes(overview->file_bytes).text,
               overview->file_bytes);
        print_imatrix(overview->imatrix);
        return;
    }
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

void print_table_head(int name_width, bool has_check)
{
    printf("%-*s  %-12s %10s %6s %11s %6s  %s\n", name_width, "model", "architecture", "parameters", "files",
           "size", "bits", has_check ? "mostly    check" : "mostly");
}

void print_table_row(const char *path, int name_width, const struct gk_model *model,
                     const struct overview *overview, const char *check)
{
    const struct tally *tally = &overview->tally;
    const struct tally_row *most = NULL;
    struct gk_text architecture = text_of(overview->imatrix ? "(imatrix)" : "-");

    for (size_t i = 0; i < tally->count; i++)
        if (!most || tally->rows[i].weights > most->weights)
            most = &tally->rows[i];
    find_text(model, "general.architecture", &architecture);
    print_text(text_of(path), name_width);
    fputs("  ", stdout);
    print_text(architecture, 12);
    printf(" %10s %6zu %11s %6.2f  %-*s%s\n", format_count(tally->total.weights).text, overview->files,
           format_bytes(overview->file_bytes).text, tally_bits(tally), check ? 10 : 0,
           most ? most->type : "-", check ? check : "");
}

void print_metadata(const struct gk_model *model)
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
        print_short_value(stdout, key->value);
        putchar('\n');
    }
}

void print_tensors(const struct gk_model *model)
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
