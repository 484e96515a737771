#include "options/convert_request.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "common/format.h"
#include "common/json.h"
#include "common/paths.h"
#include "common/tool.h"
#include "options/convert_help.h"
#include "writing/each.h"

static enum gk_effort parse_effort(const char *text)
{
    static const char *const names[] = {
        [GK_EFFORT_FAST] = "fast", [GK_EFFORT_DEFAULT] = "default", [GK_EFFORT_MAX] = "max"
    };

    for (enum gk_effort effort = GK_EFFORT_FAST; effort <= GK_EFFORT_MAX; effort++)
        if (strcasecmp(text, names[effort]) == 0)
            return effort;
    usage_error("--effort takes fast, default or max, not '%s'", text);
}

static void add_to_list(char **list, const char *items)
{
    char *earlier = *list;

    *list = earlier ? new_string("%s,%s", earlier, items) : new_string("%s", items);
    free(earlier);
}

/* What the manifest says of an option. It has those that the outputs' bytes depend on, with no folders. */
enum record {
    NOT_RECORDED,
    AS_GIVEN,
    AS_FILE,
    AS_KEY_AND_FILE
};

struct own_option;
typedef void take_fn(struct request *request, const struct own_option *option);

struct own_option {
    const char *name;
    take_fn *take;
    enum record record;
    bool has_value, is_repeatable;
    char letter;

    /* For the take functions that serve several options. */
    setter_fn *set;
    unsigned flag;
    size_t field; /* its offset in the request */
};

static void *field_of(struct request *request, const struct own_option *option)
{
    return (char *)request + option->field;
}

static void take_list(struct request *request, const struct own_option *option)
{
    add_to_list(field_of(request, option), optarg);
}

static void take_path(struct request *request, const struct own_option *option)
{
    *(const char **)field_of(request, option) = optarg;
}

static void take_switch(struct request *request, const struct own_option *option)
{
    *(bool *)field_of(request, option) = true;
}

static void take_flag(struct request *request, const struct own_option *option)
{
    *(unsigned *)field_of(request, option) |= option->flag;
}

static void take_setting(struct request *request, const struct own_option *option)
{
    request->settings[request->setting_count++] =
        (struct setting){ option->set, option->name, optarg, tool.origin };
}

static void take_adapter(struct request *request, const struct own_option *option)
{
    (void)option;
    request->adapters =
        allocated(reallocarray(request->adapters, request->adapter_count + 1, sizeof(char *)));
    request->adapters[request->adapter_count++] = optarg;
}

static void take_layout(struct request *request, const struct own_option *option)
{
    (void)option;
    request->layout = parse_layout(optarg);
}

static void take_effort(struct request *request, const struct own_option *option)
{
    (void)option;
    request->effort = parse_effort(optarg);
}

static void take_disk_budget(struct request *request, const struct own_option *option)
{
    struct gk_error err;

    (void)option;
    if (gk_parse_size("--disk-budget", optarg, &request->writing.disk_budget, &err))
        usage_error("%s", err.message);
}

/* llama-quantize's bound on its memory. A conversion here takes little, however large a tensor is. */
static void take_buffer_size(struct request *request, const struct own_option *option)
{
    long mebibytes;

    (void)request;
    if (!parse_integer(optarg, &mebibytes) || mebibytes < 1)
        usage_error("--%s takes a number of MiB from 1 up, not '%s'", option->name, optarg);
}

/* clang-format off */
#define FIELD(member) .field = offsetof(struct request, member)
#define LIST(member) take_list, .has_value = true, .is_repeatable = true, FIELD(member)
#define PATH(member) take_path, .has_value = true, FIELD(writing.member)
#define SWITCH(member) take_switch, FIELD(writing.member)
#define JOB_FLAG(bit) take_flag, .flag = (bit), FIELD(writing.flags)
#define RECIPE_FLAG(bit) take_flag, AS_GIVEN, .flag = (bit), FIELD(recipe_flags)
#define SETTING(setter, how) take_setting, how, .has_value = true, .set = (setter)
#define SETTINGS(setter, how) SETTING(setter, how), .is_repeatable = true
#define PART_TYPE SETTING(NULL, AS_GIVEN)

static const struct own_option own_options[] = {
    { "type",                 LIST(types), .letter = 't' },
    { "target-size",          LIST(sizes), .record = AS_GIVEN },
    { "target-bpw",           LIST(bits), .record = AS_GIVEN },
    { "output",               PATH(output), .letter = 'o' },
    { "base",                 take_path, AS_FILE, .has_value = true, FIELD(base) },
    { "manifest",             PATH(side_files.paths[MANIFEST]) },
    { "checksums",            PATH(side_files.paths[CHECKSUMS]) },
    { "card",                 PATH(side_files.paths[CARD]) },
    { "save-recipe",          PATH(side_files.recipe) },
    { "mmproj",               take_path, .has_value = true, FIELD(projector) },
    { "release",              PATH(side_files.release) },
    { "each",                 PATH(each) },
    { "score",                PATH(scoring.text) },
    { "score-tokens",         PATH(scoring.tokens) },
    { "score-context",        PATH(scoring.context) },
    { "score-gpu-layers",     PATH(scoring.gpu_layers) },
    { "disk-budget",          take_disk_budget, .has_value = true },
    { "dry-run",              SWITCH(dry_run), .letter = 'n' },
    { "verify",               SWITCH(verify) },
    { "force",                SWITCH(side_files.force) },
    { "sync",                 JOB_FLAG(GK_CONVERT_SYNC) },
    { "resume",               JOB_FLAG(GK_CONVERT_RESUME) },
    { "layout",               take_layout, AS_GIVEN, .has_value = true },
    { "effort",               take_effort, AS_GIVEN, .has_value = true },
    { "pure",                 RECIPE_FLAG(GK_RECIPE_PURE) },
    { "leave-output-tensor",  RECIPE_FLAG(GK_RECIPE_LEAVE_OUTPUT) },
    { "keep-split",           RECIPE_FLAG(GK_RECIPE_KEEP_SPLIT) },
    { "allow-requantize",     RECIPE_FLAG(GK_RECIPE_ALLOW_REQUANTIZE) },
    { "allow-no-imatrix",     RECIPE_FLAG(GK_RECIPE_ALLOW_NO_IMATRIX) },
    { "ignore-imatrix-rules", RECIPE_FLAG(GK_RECIPE_ALLOW_NO_IMATRIX) },
    { "max-buffer-size",      take_buffer_size, .has_value = true },
    { "tile-embeddings",      RECIPE_FLAG(GK_RECIPE_TILE_EMBEDDINGS) },
    { "strict",               RECIPE_FLAG(GK_RECIPE_STRICT) },
    { "imatrix",              SETTINGS(gk_recipe_add_imatrix, AS_FILE) },
    { "no-compensate",        RECIPE_FLAG(GK_RECIPE_NO_COMPENSATE) },
    { "refine",               SETTINGS(gk_recipe_refine, AS_FILE) },
    { "refine-tokens",        SETTING(gk_recipe_set_refine_tokens, AS_GIVEN) },
    { "gpu-layers",           SETTING(gk_recipe_set_gpu_layers, AS_GIVEN) },
    { "include-weights",      SETTINGS(gk_recipe_include_weights, AS_GIVEN) },
    { "exclude-weights",      SETTINGS(gk_recipe_exclude_weights, AS_GIVEN) },
    { "output-tensor-type",   SETTING(gk_recipe_set_output_type, AS_GIVEN) },
    { "token-embedding-type", SETTING(gk_recipe_set_embedding_type, AS_GIVEN) },
    { "attn-q-type",          PART_TYPE },
    { "attn-k-type",          PART_TYPE },
    { "attn-v-type",          PART_TYPE },
    { "attn-qkv-type",        PART_TYPE },
    { "attn-output-type",     PART_TYPE },
    { "ffn-gate-type",        PART_TYPE },
    { "ffn-down-type",        PART_TYPE },
    { "ffn-up-type",          PART_TYPE },
    { "ffn-gate-inp-type",    PART_TYPE },
    { "per-layer-token-embedding-type", PART_TYPE },
    { "tensor-type",          SETTINGS(gk_recipe_add_rule, AS_GIVEN) },
    { "tensor-type-file",     SETTINGS(gk_recipe_add_rule_file, AS_FILE) },
    { "custom-q",             SETTINGS(gk_recipe_add_rule_list, AS_GIVEN) },
    { "types",                SETTINGS(gk_recipe_limit_types, AS_GIVEN) },
    { "merge-lora",           take_adapter, AS_FILE, .has_value = true, .is_repeatable = true },
    { "prune-layers",         SETTINGS(gk_recipe_prune_layers, AS_GIVEN) },
    { "override-kv",          SETTINGS(gk_recipe_override_key, AS_GIVEN) },
    { "set",                  SETTINGS(gk_recipe_set_key, AS_GIVEN) },
    { "set-file",             SETTINGS(gk_recipe_set_key_from_file, AS_KEY_AND_FILE) },
    { "in-place",             take_switch, FIELD(in_place) },
    { "remove",               SETTINGS(gk_recipe_remove_keys, AS_GIVEN) },
    { "split-max-size",       SETTING(gk_recipe_split_by_size, AS_GIVEN) },
    { "split-max-tensors",    SETTING(gk_recipe_split_by_tensors, AS_GIVEN) },
    { "only-shard",           SETTING(gk_recipe_only_shard, AS_GIVEN) },
};
/* clang-format on */

#define OWN_OPTIONS (sizeof own_options / sizeof *own_options)

static bool is_given[OWN_OPTIONS];

static int code_of(const struct own_option *option)
{
    return option->letter ? option->letter : OPTION_OWN + (int)(option - own_options);
}

static void describe_tool(void)
{
    static const struct option common[] = { COMMON_OPTIONS, { 0 } };
    static struct option long_options[OWN_OPTIONS + sizeof common / sizeof *common];
    static const char *repeatable[OWN_OPTIONS + 1];
    size_t repeatable_count = 0;

    for (size_t i = 0; i < OWN_OPTIONS; i++) {
        const struct own_option *option = &own_options[i];

        long_options[i] = (struct option){ option->name, option->has_value ? required_argument : no_argument,
                                           NULL, code_of(option) };
        if (option->is_repeatable)
            repeatable[repeatable_count++] = option->name;
    }
    memcpy(long_options + OWN_OPTIONS, common, sizeof common);
    tool = (struct tool){ .name = "gguf-convert",
                          .short_options = ":hqt:o:n",
                          .long_options = long_options,
                          .repeatable = repeatable,
                          .print_help = print_convert_help };
}

static bool names_model(const struct own_option *option)
{
    return option->take == take_adapter || strcmp(option->name, "base") == 0;
}

static void record_option(struct request *request, const struct own_option *option)
{
    const char *value = option->has_value ? optarg : "";
    int key_size = option->record == AS_KEY_AND_FILE && strchr(value, '=') ? (int)strcspn(value, "=") + 1 : 0;
    const char *rest = option->record == AS_GIVEN ? value : last_name(value + key_size);
    char *text =
        new_string("--%s%s%.*s%s", option->name, option->has_value ? "=" : "", key_size, value, rest);

    append_element(request->writing.side_files.options, text_json(text_of(text)));
    free(text);
    request->given[request->given_count++] = (struct given){ code_of(option), optarg };

    /* A plan lists its model's files and its imatrices itself. */
    if (option->record != AS_GIVEN && option->set != gk_recipe_add_imatrix && !names_model(option))
        append_element(request->named_files, json_pack("{ss so}", "role", option->name, "path",
                                                       json_string_nocheck(value + key_size)));
}

/* NULL for one that all the tools have. */
static const struct own_option *find_option(int code)
{
    for (size_t i = 0; i < OWN_OPTIONS; i++)
        if (code_of(&own_options[i]) == code)
            return &own_options[i];
    return NULL;
}

static bool suits_in_place(const char *name)
{
    static const char *const names[] = { "in-place", "set",    "set-file", "remove", "override-kv",
                                         "dry-run",  "strict", "verify",   "sync" };

    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

static void check_in_place(const struct request *request)
{
    if (request->not_in_place)
        usage_error("--in-place changes only keys, so --%s does not go with it", request->not_in_place);
    if (!request->setting_count)
        usage_error("--in-place needs a change: --set, --set-file or --remove");
}

static void take_option(struct request *request, int code)
{
    const struct own_option *option = find_option(code);

    is_given[option - own_options] = true;
    option->take(request, option);
    if (!suits_in_place(option->name))
        request->not_in_place = option->name;
    if (option->record != NOT_RECORDED)
        record_option(request, option);
}

static struct request new_request(size_t most_options)
{
    return (
        struct request){ .writing = { .verb = "converting", .side_files.options = allocated(json_array()) },
                         .effort = GK_EFFORT_DEFAULT,
                         .settings = allocated(calloc(most_options + 1, sizeof(struct setting))),
                         .given = allocated(calloc(most_options + 1, sizeof(struct given))),
                         .named_files = allocated(json_array()) };
}

static void check_types_option(const struct setting *setting, const struct request *request)
{
    if (setting->set == gk_recipe_limit_types && !request->writing.has_target)
        usage_error("--types limits the choice for --target-size or --target-bpw; presets go with -t");
}

static void check_release_options(struct request *request)
{
    struct writing *writing = &request->writing;
    const char *field = writing->output ? strchr(writing->output, '{') : NULL;

    if (writing->side_files.release && (request->types || writing->has_target))
        usage_error("--release names the outputs, so -t, --target-size and --target-bpw go on its lines");
    if (!writing->scoring.text &&
        (writing->scoring.tokens || writing->scoring.context || writing->scoring.gpu_layers))
        usage_error("--score-tokens, --score-context and --score-gpu-layers need --score");
    if (given_value("only-shard") && (writing->each || writing->scoring.text || writing->disk_budget))
        usage_error("--each, --score and --disk-budget are for whole outputs; give them to a last run, with "
                    "--resume");
    if (writing->scoring.text && request->adapter_count)
        usage_error(
            "--score would compare with the model as it is without the adapter; merge that into a BF16 "
            "file first, and convert the file");
    if (writing->each)
        check_each(writing->each);
    writing->verify |= writing->each != NULL;
    writing->side_files.scored_on = writing->scoring.text;
    writing->side_files.awaits_folders = field && strchr(field, '/') && !writing->dry_run;
}

/* For a line that cannot be read: a preset among the files is the likely cause. */
static void refuse_stray_preset(const struct request *request)
{
    for (size_t i = 0; i < request->file_count; i++) {
        const char *word = request->files[i];

        if (!gk_preset_short_name(word) || isdigit((unsigned char)*word) || access(word, F_OK) == 0)
            continue;
        if (request->types || request->writing.has_target)
            usage_error("both an option and %s give the type; keep one. The output goes after -o, and "
                        "threads after --threads",
                        word);
        usage_error("%s must come after the files, or after -t", word);
    }
}

/* TYPE [THREADS] are read from the end, since a glob may have put any number of files before them. */
static void take_type_and_threads(struct request *request)
{
    const char *const *last = request->files + request->file_count - 1;
    long number;

    if (request->file_count > 2 && parse_integer(*last, &number) &&
        (gk_preset_short_name(last[-1]) || !gk_preset_short_name(*last))) {
        if (given_value("threads") && tool.threads != parse_threads(*last))
            note("%s after the type overrides --threads %s", *last, given_value("threads"));
        tool.threads = parse_threads(*last--);
        request->file_count--;
    }
    if (request->file_count == 1 || (!gk_preset_short_name(*last) && strpbrk(*last, "./"))) {
        if (request->file_count > 1)
            refuse_stray_preset(request);
        usage_error("name the type to write, with -t or after the files");
    }
    request->positional = true;
    add_to_list(&request->types, *last);
    request->file_count--;
}

/* The options that would shape or score a model say that one is wanted. */
static void check_projector_alone(const struct request *request)
{
    const struct side_files *files = &request->writing.side_files;

    if (request->writing.output || request->setting_count || files->recipe || request->writing.scoring.text)
        usage_error("name the type to write, with -t; without one, --mmproj writes only the projector");
}

struct request parse_request(int argc, char **argv)
{
    describe_tool();

    struct request request = new_request((size_t)argc);
    long number;

    /* llama-quantize takes a negative THREADS for every core. Here it would pass for an option. */
    if (argc > 3 && parse_integer(argv[argc - 1], &number) && number < 0 &&
        gk_preset_short_name(argv[argc - 2]))
        argc--;
    for (int option; (option = next_option(argc, argv)) != -1;)
        take_option(&request, option);
    if (request.writing.side_files.force)
        request.recipe_flags |= GK_RECIPE_FORCE;
    if (optind == argc)
        usage_error("name an input file");
    request.files = (const char *const *)argv + optind;
    request.file_count = (size_t)(argc - optind);
    request.writing.has_target = request.sizes || request.bits;
    if (request.in_place) {
        check_in_place(&request);
        add_to_list(&request.types, "COPY");
    }
    check_release_options(&request);
    tool.with_projector = request.projector != NULL;

    bool lacks_type = !request.types && !request.writing.has_target && !request.writing.side_files.release;
    if (lacks_type && request.projector && request.file_count == 1) {
        check_projector_alone(&request);
    } else if (lacks_type) {
        take_type_and_threads(&request);
    } else if (!request.writing.output && !request.writing.dry_run && !request.in_place) {
        refuse_stray_preset(&request);
        usage_error("name the output file, with -o");
    }
    for (size_t i = 0; i < request.setting_count; i++) {
        if (!request.writing.side_files.release)
            check_types_option(&request.settings[i], &request);
        if (request.settings[i].set == gk_recipe_only_shard &&
            describes_whole_files(&request.writing.side_files))
            usage_error("a manifest, checksums or a card is of all the shards; ask for it in a last run, "
                        "with --resume");
    }
    return request;
}

struct gk_export_options export_options(const struct request *request)
{
    static const char *const taken[] = { "type", "output", "base",          "dry-run",
                                         "sync", "strict", "split-max-size" };

    for (size_t i = 0; i < OWN_OPTIONS; i++) {
        bool is_taken = !is_given[i];

        for (size_t n = 0; n < sizeof taken / sizeof *taken; n++)
            is_taken |= strcmp(own_options[i].name, taken[n]) == 0;
        if (!is_taken)
            usage_error("--%s is not for a Hugging Face folder, which %s names; for a GGUF file, name the "
                        "file itself",
                        own_options[i].name, request->writing.output);
    }
    if (request->recipe_count > 1 || strstr(request->writing.output, "{name}") ||
        strstr(request->writing.output, "{type}"))
        usage_error("a Hugging Face folder takes one type, and a name without {name} or {type}");
    return (struct gk_export_options){ sizeof(struct gk_export_options), gk_recipe_preset(*request->recipes),
                                       request->base, given_value("split-max-size") };
}

/* Those that the outputs' bytes depend on, but for what is part of the model. */
static bool belongs_to_output(const struct own_option *option)
{
    return option && (option->letter == 't' || option->record != NOT_RECORDED) &&
           option->set != gk_recipe_only_shard && !names_model(option);
}

static bool is_rule(const struct own_option *option)
{
    return option->set == gk_recipe_add_rule || option->set == gk_recipe_add_rule_file ||
           option->set == gk_recipe_add_rule_list;
}

/* The output's name stands where the program's would. */
static void take_line_options(struct request *request, const struct release_line *line, bool rules)
{
    int count = (int)line->words.count;

    tool.origin = line->origin;
    optind = 0;
    for (int code; (code = read_option(count, line->words.all)) != -1;) {
        const struct option *known = tool.long_options;

        while (known->val != code)
            known++;
        if (!belongs_to_output(find_option(code)))
            usage_error("--%s holds for the whole job, so it goes on the command line", known->name);
        if (is_rule(find_option(code)) == rules)
            take_option(request, code);
    }
    if (optind < count)
        usage_error(
            "'%s' is not an option; a line has one name, a preset goes after -t, and a value with spaces "
            "needs straight quotes",
            line->words.all[optind]);
    tool.origin = NULL;
}

/* The line overrides the command line: the first rule that matches counts, but the last of any other setting.
 */
struct request parse_release_line(const struct request *common, const struct release_line *line)
{
    struct request request = new_request(common->given_count + line->words.count);

    request.origin = line->origin;
    request.writing.dry_run = common->writing.dry_run;
    request.recipe_flags = common->recipe_flags;
    take_line_options(&request, line, true);
    for (size_t i = 0; i < common->given_count; i++) {
        optarg = common->given[i].value;
        take_option(&request, common->given[i].code);
    }
    take_line_options(&request, line, false);
    request.writing.has_target = request.sizes || request.bits;
    tool.origin = line->origin;
    for (size_t i = 0; i < request.setting_count; i++)
        if (request.settings[i].origin)
            check_types_option(&request.settings[i], &request);
    tool.origin = NULL;
    return request;
}

void free_request(struct request *request)
{
    for (size_t i = 0; i < request->recipe_count; i++) {
        gk_recipe_free(request->recipes[i]);
        free_output(&request->writing.outputs[i]);
    }
    free(request->writing.outputs);
    free(request->given);
    json_decref(request->named_files);
    json_decref(request->writing.side_files.options);
    free(request->recipes);
    free(request->types);
    free(request->sizes);
    free(request->bits);
    free(request->settings);
    free(request->adapters);
    free(request->default_output);
}
