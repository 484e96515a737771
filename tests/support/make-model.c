/* make-model [--sparse] [--seed N] OUTPUT <SKELETON
 *
 * Writes the GGUF or safetensors file that a skeleton describes. Cells are separated by tabs, and # starts a
 * comment line.
 *
 *     kv      KEY   TYPE  VALUE                TYPE: u32, f32, bool, str and so on, or [TYPE] with commas
 *     tensor  NAME  TYPE  NE0,NE1,...  [DATA]  DATA: a file of its bytes, or "importance" for F32
 *
 * Without DATA a tensor gets seeded weights, or under --sparse zeros that take no space. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/util.h"
#include "format/formats.h"
#include "model/value.h"
#include "synth.h"

/* Larger tensors repeat this many weights, so that a model of any size takes seconds. */
#define POOL_WEIGHTS ((uint64_t)1 << 20)

struct entry {
    struct gk_tensor tensor;
    const char *data;
};

static struct gk_metadata metadata;
static struct gk_buffer entries;

static void *need(void *pointer)
{
    if (!pointer)
        err(2, NULL);
    return pointer;
}

static enum gk_value_type value_type(const char *name)
{
    for (enum gk_value_type type = 0; type < GK_VALUE_TYPES; type++)
        if (strcmp(gk_value_type_name(type), strcmp(name, "str") ? name : "string") == 0)
            return type;
    errx(2, "unknown value type %s", name);
}

static void append_scalar(struct gk_buffer *out, enum gk_value_type type, const char *text)
{
    if (type == GK_VALUE_STRING) {
        gk_buffer_append(out, &(uint64_t){ strlen(text) }, sizeof(uint64_t));
        gk_buffer_append(out, text, strlen(text));
    } else if (type == GK_VALUE_F32) {
        gk_buffer_append(out, &(float){ strtof(text, NULL) }, sizeof(float));
    } else if (type == GK_VALUE_F64) {
        gk_buffer_append(out, &(double){ strtod(text, NULL) }, sizeof(double));
    } else {
        uint64_t number = type == GK_VALUE_BOOL ? (uint64_t)!strcmp(text, "true") : strtoull(text, NULL, 10);
        gk_buffer_append(out, &number, gk_value_width(type));
    }
}

static void add_key(const char *name, char *type_name, char *text)
{
    bool is_array = type_name[0] == '[';
    enum gk_value_type type = value_type(strtok(type_name, "[]"));
    struct gk_buffer encoded = { 0 };
    struct gk_error error;

    gk_buffer_append(&encoded, name, strlen(name) + 1);
    if (is_array) {
        uint64_t count = 1;

        for (const char *c = text; *c; c++)
            count += *c == ',';
        gk_buffer_append(&encoded, &(uint32_t){ type }, sizeof(uint32_t));
        gk_buffer_append(&encoded, &count, sizeof count);
    }
    while (text)
        append_scalar(&encoded, type, strsep(&text, is_array ? "," : ""));
    if (gk_metadata_adopt(&metadata, &encoded, strlen(name), is_array ? GK_VALUE_ARRAY : type, &error))
        errx(2, "%s", error.message);
}

static void add_tensor(const char *name, const char *type_name, char *shape, const char *data)
{
    struct entry *entry = need(gk_buffer_extend(&entries, sizeof *entry));
    struct gk_tensor *tensor = &entry->tensor;

    *tensor = (struct gk_tensor){ .type = gk_type_by_name(type_name), .rows = 1 };
    tensor->name.bytes = need(strdup(name));
    tensor->name.size = strlen(name);
    entry->data = data ? need(strdup(data)) : NULL;
    for (; shape && tensor->rank < GK_MAX_RANK; tensor->rank++) {
        tensor->shape[tensor->rank] = strtoull(strsep(&shape, ","), NULL, 10);
        tensor->rows *= tensor->rank ? tensor->shape[tensor->rank] : 1;
    }
    if (!tensor->type || shape || tensor->shape[0] % tensor->type->block_weights)
        errx(2, "tensor %s: bad type or shape", name);
    tensor->bytes = tensor->rows * gk_row_bytes(tensor->type, tensor->shape[0]);
}

static void read_skeleton(void)
{
    char *line = NULL;
    size_t capacity = 0;

    while (getline(&line, &capacity, stdin) > 0) {
        char *rest = line, *cells[5];

        line[strcspn(line, "\n")] = '\0';
        for (size_t i = 0; i < GK_COUNT(cells); i++)
            cells[i] = strsep(&rest, "\t");
        if (cells[3] && strcmp(cells[0], "kv") == 0)
            add_key(cells[1], cells[2], cells[3]);
        else if (cells[3] && strcmp(cells[0], "tensor") == 0)
            add_tensor(cells[1], cells[2], cells[3], cells[4]);
        else if (line[0] && line[0] != '#')
            errx(2, "cannot read the line that starts with %s", line);
    }
    free(line);
}

static void write_tensor(FILE *out, const struct entry *entry, uint64_t seed)
{
    const struct gk_tensor *tensor = &entry->tensor;
    uint64_t rows = entry->data ? tensor->rows : GK_MIN(tensor->rows, POOL_WEIGHTS / tensor->shape[0] + 1);
    size_t size = rows * gk_row_bytes(tensor->type, tensor->shape[0]);
    uint8_t *pool = need(malloc(size));

    if (!entry->data) {
        synth_rows(tensor->type, rows, tensor->shape[0], seed, pool);
    } else if (strcmp(entry->data, "importance") == 0) {
        for (size_t i = 0; i < size / sizeof(float); i++)
            ((float *)pool)[i] = synth_importance(&seed);
    } else {
        FILE *in = need(fopen(entry->data, "rb"));

        if (fread(pool, 1, size, in) != size)
            errx(2, "%s: is shorter than tensor %s", entry->data, tensor->name.bytes);
        fclose(in);
    }
    for (uint64_t done = 0; done < tensor->bytes; done += size)
        fwrite(pool, 1, GK_MIN(size, tensor->bytes - done), out);
    free(pool);
}

static void write_model(const char *path, bool sparse, uint64_t seed)
{
    const struct entry *entry = (const struct entry *)entries.bytes;
    size_t count = entries.size / sizeof *entry;
    struct gk_planned_tensor *placed = need(calloc(count + 1, sizeof *placed));
    struct gk_buffer header = { 0 };
    FILE *out = need(fopen(path, "wb"));

    for (size_t i = 0; i < count; i++) {
        const struct gk_tensor *tensor = &entry[i].tensor;
        placed[i] = (struct gk_planned_tensor){
            .name = tensor->name, .source = tensor, .type = tensor->type, .bytes = tensor->bytes
        };
    }

    struct gk_error why;
    uint64_t bytes;

    if (gk_format_to_write(path, &(size_t){ strlen(path) })
            ->write_header(&header, "the skeleton", &metadata, placed, count, &bytes, &why))
        errx(2, "%s", why.message);
    fwrite(header.bytes, 1, header.size, out);
    for (size_t i = 0; i < count; i++)
        if (placed[i].bytes && (!sparse || entry[i].data) &&
            fseeko(out, (off_t)placed[i].offset, SEEK_SET) == 0)
            write_tensor(out, &entry[i], synth_next(&seed));
    if (header.failed || fflush(out) || ferror(out) || ftruncate(fileno(out), (off_t)bytes) || fclose(out))
        err(2, "%s", path);
    gk_buffer_free(&header);
    free(placed);
}

int main(int argc, char **argv)
{
    bool sparse = false;
    uint64_t seed = 1;
    int i = 1;

    for (; i < argc - 1; i++) {
        if (strcmp(argv[i], "--sparse") == 0)
            sparse = true;
        else if (strcmp(argv[i], "--seed") == 0)
            seed = strtoull(argv[++i], NULL, 10);
        else
            break;
    }
    if (i != argc - 1)
        errx(2, "usage: make-model [--sparse] [--seed N] OUTPUT <SKELETON");
    read_skeleton();
    write_model(argv[i], sparse, seed);
    return 0;
}
