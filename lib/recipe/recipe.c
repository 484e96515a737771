#include "recipe/recipe.h"

#include <ctype.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/error.h"
#include "base/flags.h"
#include "base/number.h"
#include "base/text.h"
#include "recipe/rules.h"

#define MOST_NAME_BYTES 32

int gk_recipe_create(const char *preset, struct gk_recipe **out, struct gk_error *err)
{
    const struct gk_preset *found = gk_preset_find(preset);
    const struct gk_type *type = gk_type_by_name(preset);

    if (!found && type && type->kind == GK_KIND_MAINLINE)
        return gk_fail(err, GK_EUSAGE, "%s has no preset of its own; name another, with --tensor-type .=%s",
                       type->name, type->name);
    if (!found && gk_preset_like(preset))
        return gk_fail(err, GK_EUSAGE, "'%s' is not a preset; did you mean %s?", preset,
                       gk_preset_like(preset)->name);
    if (!found)
        return gk_fail(err, GK_EUSAGE, "'%s' is not a preset; the end of --help lists them", preset);
    *out = malloc(sizeof **out);
    if (!*out)
        return gk_fail_memory(err);
    **out = (struct gk_recipe){ .preset = found, .effort = GK_EFFORT_DEFAULT };
    return 0;
}

void gk_recipe_free(struct gk_recipe *recipe)
{
    if (!recipe)
        return;
    free(recipe->name);
    free(recipe->origin);
    gk_rules_free(&recipe->rules);
    gk_buffer_free(&recipe->target.named);
    gk_buffer_free(&recipe->rule_files);
    gk_buffer_free(&recipe->key_files);
    gk_buffer_free(&recipe->removed);
    gk_buffer_free(&recipe->pruned);
    gk_metadata_free(&recipe->overrides);
    gk_metadata_free(&recipe->untyped);
    gk_buffer_free(&recipe->filters);
    gk_free_strings(&recipe->warnings);
    gk_free_strings(&recipe->imatrix_paths);
    gk_free_strings(&recipe->refining.texts);
    free(recipe);
}

int gk_recipe_warn(struct gk_recipe *recipe, struct gk_error *err, const char *format, ...)
{
    char text[sizeof err->message];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return gk_keep_string(&recipe->warnings, strdup(text), err);
}

const char *gk_recipe_preset(const struct gk_recipe *recipe)
{
    return recipe->name ? recipe->name : recipe->preset->name;
}

/* It becomes part of a file's name, and a word in tables. */
static bool is_plain_name(const char *name)
{
    for (const char *c = name; *c; c++)
        if ((unsigned char)*c > 127 || !(isalnum(*c) || (c > name && strchr("._+-", *c))))
            return false;
    return *name && strlen(name) <= MOST_NAME_BYTES;
}

int gk_recipe_set_name(struct gk_recipe *recipe, const char *name, const char *origin, struct gk_error *err)
{
    if (!is_plain_name(name))
        return gk_fail(err, GK_EUSAGE,
                       "'%s' cannot name an output; use up to %d ASCII letters, digits and ._+-, starting "
                       "with a letter or a digit",
                       name, MOST_NAME_BYTES);
    free(recipe->name);
    free(recipe->origin);
    recipe->name = strdup(name);
    recipe->origin = origin ? strdup(origin) : NULL;
    return recipe->name && (recipe->origin || !origin) ? 0 : gk_fail_memory(err);
}

void gk_recipe_set_flags(struct gk_recipe *recipe, unsigned flags)
{
    recipe->flags = flags;
}

void gk_recipe_set_effort(struct gk_recipe *recipe, enum gk_effort effort)
{
    recipe->effort = effort;
}

void gk_recipe_set_layout(struct gk_recipe *recipe, enum gk_layout layout)
{
    recipe->layout = layout;
}

int gk_recipe_check(const struct gk_recipe *recipe, struct gk_error *err)
{
    GK_TRY(gk_check_flags(recipe->flags, GK_RECIPE_NO_COMPENSATE, "recipe", err));
    if ((unsigned)recipe->effort > GK_EFFORT_MAX)
        return gk_fail(err, GK_EUSAGE, "there is no such effort as %d", (int)recipe->effort);
    if ((unsigned)recipe->layout > GK_LAYOUT_MMQ)
        return gk_fail(err, GK_EUSAGE, "there is no such layout as %d", (int)recipe->layout);
    if (!gk_is_refined(recipe) && (recipe->refining.tokens || recipe->refining.gpu_layers_plus_one))
        return gk_fail(err, GK_EUSAGE, "--refine-tokens and --gpu-layers need --refine");
    if (gk_is_refined(recipe) && recipe->pruned.size)
        return gk_fail(err, GK_EUSAGE, "--refine runs the whole model; take layers out in a run before it");
    return 0;
}

int gk_find_writable_type(const char *name, const char *context, const struct gk_type **out,
                          struct gk_error *err)
{
    const struct gk_type *type = gk_type_by_name(name);

    if (!type)
        return gk_fail(err, GK_EUSAGE, "%s: '%s' is %s tensor type; gguf-types(7) lists them", context, name,
                       gk_preset_find(name) ? "a preset, not a" : "not a");
    if (type->kind == GK_KIND_INTEGER)
        return gk_fail(err, GK_EUNSUPPORTED,
                       "%s: %s can be copied but not encoded; choose a float or quantized type", context,
                       type->name);
    *out = type;
    return 0;
}

int gk_recipe_set_output_type(struct gk_recipe *recipe, const char *type, struct gk_error *err)
{
    return gk_find_writable_type(type, "--output-tensor-type", &recipe->output_type, err);
}

int gk_recipe_set_embedding_type(struct gk_recipe *recipe, const char *type, struct gk_error *err)
{
    return gk_find_writable_type(type, "--token-embedding-type", &recipe->embedding_type, err);
}

const struct gk_part gk_parts[GK_PARTS] = {
    { "attn-q-type", "attn_q.weight", false },
    { "attn-k-type", "attn_k.weight", false },
    { "attn-v-type", "attn_v.weight", false },
    { "attn-qkv-type", "attn_qkv.weight", false },
    { "attn-output-type", "attn_output.weight", false },
    { "ffn-gate-type", "ffn_gate", false },
    { "ffn-down-type", "ffn_down", false },
    { "ffn-up-type", "ffn_up", false },
    { "ffn-gate-inp-type", "ffn_gate_inp.weight", true },
    { "per-layer-token-embedding-type", "per_layer_token_embd.weight", false },
};

int gk_recipe_set_part_type(struct gk_recipe *recipe, const char *option, const char *type,
                            struct gk_error *err)
{
    char context[64];

    snprintf(context, sizeof context, "--%s", option);
    for (size_t i = 0; i < GK_PARTS; i++)
        if (strcmp(option, gk_parts[i].option) == 0)
            return gk_find_writable_type(type, context, &recipe->part_types[i], err);
    return gk_fail(err, GK_EUSAGE, "there is no such option as %s", context);
}

int gk_recipe_prune_layers(struct gk_recipe *recipe, const char *list, struct gk_error *err)
{
    for (const char *at = list;;) {
        uint64_t number;
        const char *end = gk_scan_unsigned(at + strspn(at, " "), &number);

        if (!end || number > LONG_MAX || (*end && *end != ','))
            return gk_fail(err, GK_EUSAGE, "--prune-layers takes layer numbers such as 0,5,6, not '%s'",
                           list);
        gk_buffer_append(&recipe->pruned, &(long){ (long)number }, sizeof(long));
        if (!*end)
            return recipe->pruned.failed ? gk_fail_memory(err) : 0;
        at = end + 1;
    }
}

/* K, M, G and T are powers of 1000, as in llama.cpp; with "iB", of 1024. Any other name gives 0. */
static double unit_named(const char *name)
{
    const char *prefixes = "KMGT", *prefix = *name ? strchr(prefixes, toupper((unsigned char)*name)) : NULL;
    const char *rest = name + (prefix != NULL);
    bool binary = prefix && strcasecmp(rest, "iB") == 0;
    double unit = binary || !*rest || strcasecmp(rest, "B") == 0;

    for (; prefix && prefixes <= prefix; prefixes++)
        unit *= binary ? 1024 : 1000;
    return unit;
}

/* An amount may become part of a file's name, so it has no sign or exponent. */
double gk_scan_amount(const char *text, const char **rest)
{
    double amount;

    *rest = text + strspn(text, "0123456789.");
    return gk_scan_real(text, &amount) == *rest ? amount : 0;
}

int gk_parse_size(const char *option, const char *text, uint64_t *out, struct gk_error *err)
{
    const char *unit;
    double amount = gk_scan_amount(text, &unit);

    /* In binary, 4.1G comes out a little under 4100000000. */
    double bytes = amount * unit_named(unit + (*unit == ' ')) + 0.01;
    if (!(bytes >= 1 && bytes < 0x1p62))
        return gk_fail(err, GK_EUSAGE, "%s takes a size such as 500M, 0.5G or 48GiB, not '%s'", option, text);
    *out = (uint64_t)bytes;
    return 0;
}

int gk_recipe_split_by_size(struct gk_recipe *recipe, const char *size, struct gk_error *err)
{
    return gk_parse_size("--split-max-size", size, &recipe->split_bytes, err);
}

static int parse_count(const char *option, const char *text, uint64_t *out, struct gk_error *err)
{
    if (!gk_parse_unsigned(text, UINT64_MAX, out) || !*out)
        return gk_fail(err, GK_EUSAGE, "%s takes a number from 1 up, not '%s'", option, text);
    return 0;
}

int gk_recipe_split_by_tensors(struct gk_recipe *recipe, const char *count, struct gk_error *err)
{
    return parse_count("--split-max-tensors", count, &recipe->split_tensors, err);
}

int gk_recipe_only_shard(struct gk_recipe *recipe, const char *number, struct gk_error *err)
{
    return parse_count("--only-shard", number, &recipe->only_shard, err);
}

int gk_recipe_add_imatrix(struct gk_recipe *recipe, const char *path, struct gk_error *err)
{
    /* As from a script whose variable is not set. */
    if (!*path)
        return gk_recipe_warn(recipe, err, "--imatrix changes nothing: the file name is empty");
    return gk_keep_string(&recipe->imatrix_paths, strdup(path), err);
}

int gk_recipe_set_imatrix(struct gk_recipe *recipe, const char *path, struct gk_error *err)
{
    gk_free_strings(&recipe->imatrix_paths);
    return gk_recipe_add_imatrix(recipe, path, err);
}

static int add_filter(struct gk_recipe *recipe, const char *part, bool include, struct gk_error *err)
{
    if (recipe->filters.size && recipe->filters_include != include)
        return gk_fail(err, GK_EUSAGE,
                       "--include-weights and --exclude-weights cannot be mixed; use one kind");
    recipe->filters_include = include;
    gk_buffer_append(&recipe->filters, part, strlen(part) + 1);
    return recipe->filters.failed ? gk_fail_memory(err) : 0;
}

int gk_recipe_include_weights(struct gk_recipe *recipe, const char *part, struct gk_error *err)
{
    return add_filter(recipe, part, true, err);
}

int gk_recipe_exclude_weights(struct gk_recipe *recipe, const char *part, struct gk_error *err)
{
    return add_filter(recipe, part, false, err);
}

bool gk_recipe_admits_entry(const struct gk_recipe *recipe, struct gk_text name)
{
    const char *parts = (const char *)recipe->filters.bytes;

    for (size_t at = 0; at < recipe->filters.size; at += strlen(parts + at) + 1)
        if (gk_text_contains(name, parts + at))
            return recipe->filters_include;
    return !recipe->filters_include;
}
