/* gguf-repack: write a model again with the same weights in another layout. */
#include <stdio.h>

#include "common/progress.h"
#include "common/tool.h"
#include "repack_bench.h"
#include "writing/writing.h"

enum {
    OPTION_LAYOUT = OPTION_OWN,
    OPTION_TILE_EMBEDDINGS,
    OPTION_KEEP_SPLIT,
    OPTION_VERIFY,
    OPTION_SYNC,
    OPTION_FORCE,
    OPTION_BENCH,
    OPTION_BATCH
};

static const struct option long_options[] = { { "layout", required_argument, NULL, OPTION_LAYOUT },
                                              { "output", required_argument, NULL, 'o' },
                                              { "dry-run", no_argument, NULL, 'n' },
                                              { "tile-embeddings", no_argument, NULL,
                                                OPTION_TILE_EMBEDDINGS },
                                              { "keep-split", no_argument, NULL, OPTION_KEEP_SPLIT },
                                              { "verify", no_argument, NULL, OPTION_VERIFY },
                                              { "sync", no_argument, NULL, OPTION_SYNC },
                                              { "force", no_argument, NULL, OPTION_FORCE },
                                              { "bench", no_argument, NULL, OPTION_BENCH },
                                              { "batch", required_argument, NULL, OPTION_BATCH },
                                              COMMON_OPTIONS,
                                              { 0 } };

static void print_help(void)
{
    fputs("Usage: gguf-repack [OPTION]... -o OUTPUT INPUT...\n"
          "  or:  gguf-repack --bench [OPTION]... INPUT...\n"
          "Put a GGUF model's quantized matrices in tiles for tensor cores, or back. Nothing is lost either "
          "way.\n"
          "INPUT is one file, or any or all of a set of shards.\n"
          "\n"
          "      --layout LAYOUT  mmq for tiles (the default), or gguf for what llama.cpp loads\n"
          "  -o, --output FILE    where to write it\n"
          "  -n, --dry-run        print the plan, and write nothing\n"
          "      --tile-embeddings  tile the tables of embeddings too\n"
          "      --keep-split     write a shard for each shard of the input\n"
          "      --verify         check the output as gguf-verify does, and keep it only if it passes\n"
          "      --force          replace even a file that this job could not make again\n"
          "      --sync           have the output on stable storage before exiting\n"
          "      --bench          time the model's products in both layouts, on the GPU\n"
          "      --batch N,...    with these numbers of vectors; 1,16,128,512 by default\n",
          stdout);
    print_common_help();
    fputs("\n"
          "Examples:\n"
          "  See what tiles would gain on this GPU:\n"
          "    gguf-repack --bench model.gguf\n"
          "  Tile a model:\n"
          "    gguf-repack -o tiled.gguf model.gguf\n"
          "  Restore the layout that llama.cpp loads:\n"
          "    gguf-repack --layout gguf -o untiled.gguf tiled.gguf\n"
          "\n"
          "Exit status: 0 fine, 1 --verify failed, 2 trouble. The manual is gguf-repack(1).\n",
          stdout);
}

static const struct tool this_tool = {
    .name = "gguf-repack",
    .short_options = ":hqo:n",
    .long_options = long_options,
    .print_help = print_help,
};

struct options {
    struct writing writing;
    enum gk_layout layout;
    unsigned recipe_flags;
    bool bench;
    const char *batches;
};

static struct options parse_options(int argc, char **argv)
{
    struct options options = { .writing.verb = "repacking",
                               .layout = GK_LAYOUT_MMQ,
                               .recipe_flags = GK_RECIPE_VERBATIM };

    for (int option; (option = next_option(argc, argv)) != -1;) {
        if (option == OPTION_LAYOUT)
            options.layout = parse_layout(optarg);
        if (option == 'o')
            options.writing.output = optarg;
        if (option == OPTION_BATCH)
            options.batches = optarg;
        options.recipe_flags |= option == OPTION_TILE_EMBEDDINGS ? GK_RECIPE_TILE_EMBEDDINGS : 0;
        options.recipe_flags |= option == OPTION_KEEP_SPLIT ? GK_RECIPE_KEEP_SPLIT : 0;
        options.recipe_flags |= option == OPTION_FORCE ? GK_RECIPE_FORCE : 0;
        options.writing.flags |= option == OPTION_SYNC ? GK_CONVERT_SYNC : 0;
        options.writing.dry_run |= option == 'n';
        options.writing.verify |= option == OPTION_VERIFY;
        options.bench |= option == OPTION_BENCH;
    }
    if (optind == argc)
        usage_error("name an input file");
    if (options.bench && (options.writing.output || options.writing.verify))
        usage_error("--bench writes no file; leave out -o and --verify");
    if (options.bench &&
        (options.writing.dry_run || options.writing.flags ||
         options.recipe_flags & (GK_RECIPE_KEEP_SPLIT | GK_RECIPE_FORCE) || given_value("layout")))
        complain(
            "warning: --dry-run, --force, --keep-split, --layout and --sync change nothing under --bench");
    if (!options.bench && options.batches)
        usage_error("--batch is for --bench");
    if (!options.bench && !options.writing.output && !options.writing.dry_run)
        usage_error("name the output file, with -o");
    if (!options.writing.output)
        options.writing.output = "-";
    return options;
}

int main(int argc, char **argv)
{
    tool = this_tool;

    struct options options = parse_options(argc, argv);
    struct batches batches = parse_batches(options.batches ? options.batches : "1,16,128,512");
    struct gk_recipe *recipe = NULL;
    struct gk_model *model = NULL;
    struct gk_error err;
    int status = EXIT_TROUBLE;

    tool.streams = !options.bench;
    if (gk_recipe_create("COPY", &recipe, &err) == 0 &&
        open_model((const char *const *)argv + optind, (size_t)(argc - optind), &model, &err) == 0) {
        gk_recipe_set_flags(recipe, options.recipe_flags);
        gk_recipe_set_layout(recipe, options.bench ? GK_LAYOUT_MMQ : options.layout);
        status = options.bench ? bench_layouts(model, recipe, &batches, &err)
                               : write_models(model, &recipe, 1, &options.writing, &err);
    }
    if (status != EXIT_FINE)
        complain("%s", err.message);
    gk_model_close(model);
    gk_recipe_free(recipe);
    die_if_signalled();
    return finish(status);
}
