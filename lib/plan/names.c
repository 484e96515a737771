/* What an output's files are called. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "model/shard_names.h"
#include "plan/plan.h"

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

static void append_model_name(const struct gk_plan *plan, struct gk_buffer *out)
{
    if (!append_as_name(out, gk_metadata_text(&plan->recipe->overrides, GK_KEY_NAME)) &&
        !append_as_name(out, gk_metadata_text(gk_model_metadata(plan->model), GK_KEY_NAME)) &&
        !append_as_name(out, input_stem(plan->model)))
        append_as_name(out, gk_text_of("model"));
}

static bool is_field(const char *text)
{
    const char *end = text + 1;

    while (*text == '{' && isalpha((unsigned char)*end))
        end++;
    return end > text + 1 && *end == '}';
}

int gk_plan_name(struct gk_plan *plan, const char *output, struct gk_error *err)
{
    struct gk_buffer path = { 0 };

    for (const char *at = output; *at; at++) {
        if (strncasecmp(at, "{name}", strlen("{name}")) == 0) {
            append_model_name(plan, &path);
            at += strlen("name}");
        } else if (strncasecmp(at, "{type}", strlen("{type}")) == 0) {
            gk_buffer_append(&path, plan->recipe->preset->name, strlen(plan->recipe->preset->name));
            at += strlen("type}");
        } else if (at >= gk_base_name(output) && is_field(at)) {
            gk_buffer_free(&path);
            return gk_fail(err, GK_EUSAGE, "%s: only {name} and {type} can be filled in", output);
        } else {
            gk_buffer_append(&path, at, 1);
        }
    }
    gk_buffer_append(&path, "", 1);
    plan->output = (char *)path.bytes;
    if (path.failed)
        return gk_fail_memory(err);
    GK_TRY(gk_wrapping_of(plan->output, &plan->wrapping, &plan->stem, err));
    plan->is_safetensors = gk_has_extension(plan->output, plan->stem, ".safetensors");
    if (plan->is_safetensors || gk_has_extension(plan->output, plan->stem, ".gguf"))
        plan->stem -= strlen(plan->is_safetensors ? ".safetensors" : ".gguf");
    return 0;
}

static const char *format_extension(const struct gk_plan *plan)
{
    return plan->is_safetensors ? ".safetensors" : ".gguf";
}

char *gk_plan_shard_path(const struct gk_plan *plan, size_t shard, size_t shards)
{
    const char *rest = plan->output + plan->stem;
    char *path;

    return asprintf(&path, "%.*s-%05zu-of-%05zu%s", (int)plan->stem, plan->output, shard, shards,
                    *rest && !gk_is_archive(plan->wrapping) ? rest : format_extension(plan)) < 0
               ? NULL
               : path;
}

static char *member_name(const struct gk_plan *plan, bool is_numbered, size_t index)
{
    char *path = NULL;

    if (is_numbered)
        path = gk_plan_shard_path(plan, index + 1, plan->file_count);
    else if (asprintf(&path, "%.*s%s", (int)plan->stem, plan->output, format_extension(plan)) < 0)
        return NULL;

    char *name = path ? strdup(gk_base_name(path)) : NULL;
    free(path);
    return name;
}

int gk_plan_name_file(struct gk_plan *plan, size_t index, struct gk_error *err)
{
    struct gk_planned_file *file = &plan->files[index];
    bool is_numbered = plan->file_count > 1 || plan->recipe->flags & GK_RECIPE_KEEP_SPLIT;
    bool is_member = gk_is_archive(plan->wrapping);

    if (is_numbered && strcmp(plan->output, "-") == 0 && !(plan->recipe->flags & GK_RECIPE_PREVIEW))
        return gk_fail(err, GK_EUSAGE, "standard output cannot take shards; name a file, or an archive");
    if (is_member)
        file->member = member_name(plan, is_numbered, index);
    file->path = is_numbered && !is_member ? gk_plan_shard_path(plan, index + 1, plan->file_count)
                                           : strdup(plan->output);
    return file->path && (file->member || !is_member) ? 0 : gk_fail_memory(err);
}
