#include "convert_request.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "format.h"
#include "json.h"
#include "tool.h"

#define HELP_WIDTH 100

/* X(option, setter) for the options that go to the recipe as text, and X(option, flag) for its switches. */
/* clang-format off */
#define SETTERS(X) \
    X("imatrix", gk_recipe_set_imatrix) \
    X("include-weights", gk_recipe_include_weights) \
    X("exclude-weights", gk_recipe_exclude_weights) \
    X("output-tensor-type", gk_recipe_set_output_type) \
    X("token-embedding-type", gk_recipe_set_embedding_type) \
    X("tensor-type", gk_recipe_add_rule) \
    X("tensor-type-file", gk_recipe_add_rule_file) \
    X("custom-q", gk_recipe_add_rule_list) \
    X("types", gk_recipe_limit_types) \
    X("prune-layers", gk_recipe_prune_layers) \
    X("override-kv", gk_recipe_override_key) \
    X("set", gk_recipe_set_key) \
    X("set-file", gk_recipe_set_key_from_file) \
    X("remove", gk_recipe_remove_keys) \
    X("split-max-size", gk_recipe_split_by_size) \
    X("split-max-tensors", gk_recipe_split_by_tensors) \
    X("only-shard", gk_recipe_only_shard)

#define SWITCHES(X) \
    X("pure", GK_RECIPE_PURE) \
    X("leave-output-tensor", GK_RECIPE_LEAVE_OUTPUT) \
    X("keep-split", GK_RECIPE_KEEP_SPLIT) \
    X("allow-requantize", GK_RECIPE_ALLOW_REQUANTIZE) \
    X("allow-no-imatrix", GK_RECIPE_ALLOW_NO_IMATRIX) \
    X("tile-embeddings", GK_RECIPE_TILE_EMBEDDINGS) \
    X("strict", GK_RECIPE_STRICT)

#define SETTER_ID(name, setter) OPTION_##setter,
#define SETTER_OPTION(name, setter) { name, required_argument, NULL, OPTION_##setter },
#define SETTER_FUNCTION(name, setter) setter,
#define SWITCH_OPTION(name, flag) { name, no_argument, NULL, OPTION_SWITCH + (flag) },

enum {
    OPTION_SYNC = OPTION_OWN,
    OPTION_VERIFY,
    OPTION_RESUME,
    OPTION_FORCE,
    OPTION_SAVE_RECIPE,
    OPTION_SIDE_FILE,
    OPTION_LAYOUT = OPTION_SIDE_FILE + SIDE_FILES,
    OPTION_TARGET_SIZE,
    OPTION_TARGET_BITS,
    OPTION_EFFORT,
    SETTERS(SETTER_ID)
    OPTION_SWITCH
};

static const struct option long_options[] = {
    { "type", required_argument, NULL, 't' },
    { "output", required_argument, NULL, 'o' },
    { "dry-run", no_argument, NULL, 'n' },
    { "sync", no_argument, NULL, OPTION_SYNC },
    { "verify", no_argument, NULL, OPTION_VERIFY },
    { "resume", no_argument, NULL, OPTION_RESUME },
    { "force", no_argument, NULL, OPTION_FORCE },
    { "manifest", required_argument, NULL, OPTION_SIDE_FILE + MANIFEST },
    { "checksums", required_argument, NULL, OPTION_SIDE_FILE + CHECKSUMS },
    { "card", required_argument, NULL, OPTION_SIDE_FILE + CARD },
    { "save-recipe", required_argument, NULL, OPTION_SAVE_RECIPE },
    { "target-size", required_argument, NULL, OPTION_TARGET_SIZE },
    { "target-bpw", required_argument, NULL, OPTION_TARGET_BITS },
    { "layout", required_argument, NULL, OPTION_LAYOUT },
    { "effort", required_argument, NULL, OPTION_EFFORT },
    SETTERS(SETTER_OPTION)
    SWITCHES(SWITCH_OPTION)
    COMMON_OPTIONS,
    { 0 }
};
/* clang-format on */

static setter_fn *const setters[] = { SETTERS(SETTER_FUNCTION) };

static void print_help(void)
{
    fputs("Usage: gguf-convert [OPTION]... -t TYPE[,TYPE]... -o OUTPUT INPUT...\n"
          "  or:  gguf-convert [OPTION]... --target-size SIZE[,SIZE]... -o OUTPUT INPUT...\n"
          "  or:  gguf-convert [OPTION]... INPUT... [OUTPUT] TYPE [THREADS]\n"
          "Quantize or dequantize a GGUF model. INPUT is one file, or any or all of a set of shards.\n"
          "\n"
          "  -t, --type TYPE      the preset to write, or several with commas between\n"
          "  -o, --output FILE    where to write it, with {name} and {type} filled in; its extension\n"
          "                       may ask for .gz, .zst, .tar, .tar.zst, .zip or .safetensors\n"
          "  -n, --dry-run        print the plan, and write nothing\n"
          "      --effort LEVEL   how long to search: fast, default or max\n"
          "      --layout LAYOUT  gguf (the default), or mmq for tiles as gguf-repack makes them\n"
          "      --strict         make every warning an error\n"
          "      --verify         check the output as gguf-verify does, and keep it only if it passes\n"
          "      --force          replace even a file that this job could not make again\n"
          "      --sync           have the output on stable storage before exiting\n",
          stdout);
    print_common_help();
    fputs(
        "\n"
        "      --target-size SIZE            choose the types for the best model of SIZE, such as 11.5G\n"
        "      --target-bpw BITS             the same for so many bits a weight, such as 4.25\n"
        "      --types TYPE,...              choose only among these tensor types; ik for ik_llama.cpp's\n"
        "      --save-recipe FILE            write each tensor's type, as rules for --tensor-type-file\n"
        "\n"
        "      --imatrix FILE                weigh errors by this importance matrix\n"
        "      --include-weights TEXT        use only its entries whose name contains TEXT\n"
        "      --exclude-weights TEXT        use only the others\n"
        "      --allow-no-imatrix            encode even the smallest types without one\n"
        "      --allow-requantize            do not warn of a source that is already quantized\n"
        "      --pure                        use the preset's base type throughout\n"
        "      --leave-output-tensor         copy output.weight\n"
        "      --output-tensor-type TYPE     the type of output.weight\n"
        "      --token-embedding-type TYPE   the type of token_embd.weight\n"
        "      --tensor-type PATTERN=TYPE    the type of tensors that match a regular expression\n"
        "      --tensor-type-file FILE       read such rules from a file\n"
        "      --custom-q RULE,...           several such rules, as ik_llama.cpp takes them\n"
        "      --prune-layers N,...          drop these layers\n"
        "      --override-kv KEY=KIND:VALUE  set a key; KIND is int, float, bool or str\n"
        "      --tile-embeddings             in the mmq layout, tile the tables of embeddings too\n"
        "      --keep-split                  write a shard for each shard of the input\n"
        "\n"
        "      --split-max-size SIZE         write shards of at most SIZE, such as 500M or 48GiB\n"
        "      --split-max-tensors N         write shards of at most N tensors\n"
        "      --only-shard K                write only shard K, counting from 1\n"
        "      --resume                      keep the files that this job has finished before\n"
        "      --set KEY=TYPE:VALUE          set a key; TYPE is str, bool, u8 to u64, i8 to i64, f32 or f64\n"
        "      --set-file KEY=FILE           set a key to a file's text, such as a chat template\n"
        "      --remove PATTERN              remove the keys that match a shell pattern\n"
        "      --manifest FILE               write JSON with every file's SHA-256 and tensor's error\n"
        "      --checksums FILE              write the outputs' SHA-256, as sha256sum does\n"
        "      --card FILE                   write a Markdown table of the outputs\n"
        "\n",
        stdout);

    int column = printf("Presets, in any case:");
    for (size_t i = 0; gk_preset_name(i); i++) {
        if (column + (int)strlen(gk_preset_name(i)) >= HELP_WIDTH)
            column = printf("\n ") - 1;
        column += printf(" %s", gk_preset_name(i));
    }
    fputs("\n\nExit status: 0 fine, 1 --verify failed, 2 trouble.\n", stdout);
}

struct tool tool = {
    .name = "gguf-convert",
    .short_options = ":hqt:o:n",
    .long_options = long_options,
    .repeatable = (const char *const[]){ "type", "target-size", "target-bpw", "types", "include-weights",
                                         "exclude-weights", "tensor-type", "tensor-type-file", "custom-q",
                                         "prune-layers", "override-kv", "set", "set-file", "remove", NULL },
    .print_help = print_help,
};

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

/* For the manifest: the options that the outputs' bytes depend on, with no folders. */
static void record_option(struct request *request, int option)
{
    const struct option *entry = long_options;

    if (option < OPTION_LAYOUT)
        return;
    while (entry->val != option)
        entry++;

    bool names_file = option == OPTION_gk_recipe_set_imatrix || option == OPTION_gk_recipe_add_rule_file ||
                      option == OPTION_gk_recipe_set_key_from_file;
    const char *value = entry->has_arg ? optarg : "", *slash = names_file ? strrchr(value, '/') : NULL;
    int key_size = slash && option == OPTION_gk_recipe_set_key_from_file ? (int)strcspn(value, "=") + 1 : 0;
    char *text = new_string("--%s%s%.*s%s", entry->name, entry->has_arg ? "=" : "", key_size, value,
                            slash ? slash + 1 : value);

    append_element(request->writing.side_files.options, text_json(text_of(text)));
    free(text);
}

static void take_option(struct request *request, int option)
{
    if (option == 't')
        add_to_list(&request->types, optarg);
    else if (option == OPTION_TARGET_SIZE || option == OPTION_TARGET_BITS)
        add_to_list(option == OPTION_TARGET_SIZE ? &request->sizes : &request->bits, optarg);
    else if (option == OPTION_SAVE_RECIPE)
        request->writing.side_files.recipe = optarg;
    else if (option == 'o')
        request->writing.output = optarg;
    else if (option == 'n')
        request->writing.dry_run = true;
    else if (option == OPTION_SYNC)
        request->writing.flags |= GK_CONVERT_SYNC;
    else if (option == OPTION_VERIFY)
        request->writing.verify = true;
    else if (option == OPTION_RESUME)
        request->writing.flags |= GK_CONVERT_RESUME;
    else if (option == OPTION_FORCE)
        request->recipe_flags |= GK_RECIPE_FORCE, request->writing.side_files.force = true;
    else if (option >= OPTION_SIDE_FILE && option < OPTION_LAYOUT)
        request->writing.side_files.paths[option - OPTION_SIDE_FILE] = optarg;
    else if (option == OPTION_LAYOUT)
        request->layout = parse_layout(optarg);
    else if (option == OPTION_EFFORT)
        request->effort = parse_effort(optarg);
    else if (option > OPTION_SWITCH)
        request->recipe_flags |= (unsigned)(option - OPTION_SWITCH);
    else
        request->settings[request->setting_count++] =
            (struct setting){ setters[option - OPTION_EFFORT - 1], optarg };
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

struct request parse_request(int argc, char **argv)
{
    struct request request = { .writing.verb = "converting", .effort = GK_EFFORT_DEFAULT };
    long number;

    /* llama-quantize takes a negative THREADS for every core. Here it would pass for an option. */
    if (argc > 3 && parse_integer(argv[argc - 1], &number) && number < 0 &&
        gk_preset_short_name(argv[argc - 2]))
        argc--;
    request.writing.side_files.options = allocated(json_array());
    request.settings = allocated(calloc((size_t)argc + 1, sizeof *request.settings));
    for (int option; (option = next_option(argc, argv)) != -1;) {
        take_option(&request, option);
        record_option(&request, option);
    }
    if (optind == argc)
        usage_error("name an input file");
    request.files = (const char *const *)argv + optind;
    request.file_count = (size_t)(argc - optind);
    request.writing.has_target = request.sizes || request.bits;
    if (!request.types && !request.writing.has_target) {
        take_type_and_threads(&request);
    } else if (!request.writing.output && !request.writing.dry_run) {
        refuse_stray_preset(&request);
        usage_error("name the output file, with -o");
    }
    for (size_t i = 0; i < request.setting_count; i++) {
        if (request.settings[i].set == gk_recipe_limit_types && !request.writing.has_target)
            usage_error("--types limits the choice for --target-size or --target-bpw; presets go with -t");
        if (request.settings[i].set == gk_recipe_only_shard &&
            describes_whole_files(&request.writing.side_files))
            usage_error("a manifest, checksums or a card is of all the shards; ask for it in a last run, "
                        "with --resume");
    }
    return request;
}

void free_request(struct request *request)
{
    for (size_t i = 0; i < request->recipe_count; i++)
        gk_recipe_free(request->recipes[i]);
    json_decref(request->writing.side_files.options);
    free(request->recipes);
    free(request->types);
    free(request->sizes);
    free(request->bits);
    free(request->settings);
    free(request->default_output);
}
