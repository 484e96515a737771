#include "format/hf/export/contents.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

/* More would show the error of binary fractions, as in 0.10000000000000001. */
#define DIGITS 15

static void *element(const struct gk_buffer *buffer, size_t index, size_t size)
{
    return index < buffer->size / size ? buffer->bytes + index * size : NULL;
}

struct gk_small_file *gk_contents_file(const struct gk_contents *contents, size_t index)
{
    return element(&contents->files, index, sizeof(struct gk_small_file));
}

struct gk_tensor *gk_contents_tensor(const struct gk_contents *contents, size_t index)
{
    return element(&contents->tensors, index, sizeof(struct gk_tensor));
}

struct gk_transfer *gk_contents_transfer(const struct gk_contents *contents, size_t index)
{
    return element(&contents->transfers, index, sizeof(struct gk_transfer));
}

struct gk_small_file *gk_contents_find_file(const struct gk_contents *contents, const char *name)
{
    struct gk_small_file *file;

    for (size_t i = 0; (file = gk_contents_file(contents, i)) && strcmp(file->name, name) != 0; i++)
        continue;
    return file;
}

int gk_contents_add_file(struct gk_contents *contents, const char *name, char *bytes, size_t size,
                         struct gk_error *err)
{
    struct gk_small_file *file = gk_contents_find_file(contents, name);
    char *copy = bytes ? strdup(name) : NULL;

    if (copy && file) {
        free(file->name);
        free(file->bytes);
    } else if (!copy || !(file = gk_buffer_extend(&contents->files, sizeof *file))) {
        free(copy);
        free(bytes);
        return gk_fail_memory(err);
    }
    *file = (struct gk_small_file){ copy, bytes, size };
    return 0;
}

static int append(const char *bytes, size_t size, void *text)
{
    gk_buffer_append(text, bytes, size);
    return ((struct gk_buffer *)text)->failed ? -1 : 0;
}

int gk_contents_add_json(struct gk_contents *contents, const char *name, json_t *value, struct gk_error *err)
{
    struct gk_buffer text = { 0 };

    if (json_dump_callback(value, append, &text, JSON_INDENT(2) | JSON_REAL_PRECISION(DIGITS)) ||
        append("\n", sizeof "\n", &text))
        gk_buffer_free(&text);
    json_decref(value);
    return gk_contents_add_file(contents, name, (char *)text.bytes, text.size - 1, err);
}

void gk_contents_free(struct gk_contents *contents)
{
    struct gk_small_file *file;

    for (size_t i = 0; (file = gk_contents_file(contents, i)); i++) {
        free(file->name);
        free(file->bytes);
    }
    gk_buffer_free(&contents->files);
    gk_buffer_free(&contents->tensors);
    gk_buffer_free(&contents->transfers);
    gk_free_strings(&contents->warnings);
    gk_model_close(contents->views);
    gk_model_close(contents->base);
}
