#include "plan/name_pattern.h"

#include <ctype.h>
#include <string.h>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "format/shard_names.h"

#define MOST_NAME_BYTES 128

/* The input's own name, less its extensions and a shard's numbers. */
static struct gk_text input_stem(const struct gk_model *model)
{
    const char *path = gk_model_file(model, 0)->path, *name = gk_base_name(path),
               *numbers = gk_shard_numbers(path);
    const char *end = numbers ? numbers : strcasestr(name, ".gguf");

    if (!end)
        end = strrchr(name, '.');
    return (struct gk_text){ name, end ? (size_t)(end - name) : strlen(name) };
}

/* Whatever a file says, this is one plain name: no folder, no option, nothing hidden. */
static bool append_as_name(struct gk_buffer *out, struct gk_text text)
{
    size_t start = out->size;
    bool gap = false;

    for (size_t i = 0; i < text.size && out->size - start < MOST_NAME_BYTES; i++) {
        unsigned char c = (unsigned char)text.bytes[i];
        bool plain = c < 128 && (isalnum(c) || (c && out->size > start && strchr("._+", c)));

        if (plain && gap && out->size > start)
            gk_buffer_append(out, "-", 1);
        if (plain)
            gk_buffer_append(out, &c, 1);
        gap = !plain;
    }
    return out->size > start;
}

static void append_model_name(const struct gk_model *model, const struct gk_recipe *recipe,
                              struct gk_buffer *out)
{
    if (!append_as_name(out, gk_metadata_text(&recipe->overrides, GK_KEY_NAME)) &&
        !append_as_name(out, gk_metadata_text(gk_model_metadata(model), GK_KEY_NAME)) &&
        !append_as_name(out, input_stem(model)))
        append_as_name(out, gk_text_of("model"));
}

static bool is_field(const char *text)
{
    const char *end = text + 1;

    while (*text == '{' && isalpha((unsigned char)*end))
        end++;
    return end > text + 1 && *end == '}';
}

int gk_fill_in_name(const char *output, const struct gk_model *model, const struct gk_recipe *recipe,
                    char **out, struct gk_error *err)
{
    struct gk_buffer path = { 0 };

    for (const char *at = output; *at; at++) {
        if (strncasecmp(at, "{name}", strlen("{name}")) == 0) {
            append_model_name(model, recipe, &path);
            at += strlen("name}");
        } else if (strncasecmp(at, "{type}", strlen("{type}")) == 0) {
            gk_buffer_append(&path, gk_recipe_preset(recipe), strlen(gk_recipe_preset(recipe)));
            at += strlen("type}");
        } else if (at >= gk_base_name(output) && is_field(at)) {
            gk_buffer_free(&path);
            return gk_fail(err, GK_EUSAGE, "%s: only {name} and {type} can be filled in", output);
        } else {
            gk_buffer_append(&path, at, 1);
        }
    }
    gk_buffer_append(&path, "", 1);
    *out = (char *)path.bytes;
    return path.failed ? gk_fail_memory(err) : 0;
}
