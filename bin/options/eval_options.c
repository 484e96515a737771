#include "options/eval_options.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_GPU_LAYERS 9999

static void warn(const char *line)
{
    if (isatty(STDERR_FILENO) && !tool.quiet)
        fputs("\r\033[K", stderr);
    complain("warning: %s", line);
}

struct gk_eval_options new_eval_options(void)
{
    return (struct gk_eval_options){
        .gpu_layers = GK_AUTOMATIC, .rank = GK_AUTOMATIC, .opening = &tool.opening, .warn = warn
    };
}

void free_eval_options(struct gk_eval_options *options)
{
    gk_device_close(options->host);
    free((void *)options->texts);
}

void add_text(struct gk_eval_options *options, const char *path)
{
    const char **texts =
        allocated(realloc((void *)options->texts, (options->text_count + 1) * sizeof *texts));

    texts[options->text_count++] = path;
    options->texts = texts;
}

long parse_amount(const char *name, const char *text, long least, long most)
{
    size_t digits = strspn(text, "0123456789");
    const char *unit = text + digits;
    long factor = !*unit                       ? 1
                  : strcasecmp(unit, "k") == 0 ? 1 << 10
                  : strcasecmp(unit, "m") == 0 ? 1 << 20
                                               : 0;
    long number = strtol(text, NULL, 10);

    if (!digits || !factor || number > most / factor || number * factor < least)
        usage_error("--%s takes a number from %ld to %ld, not '%s'", name, least, most, text);
    return number * factor;
}

int next_eval_option(int argc, char **argv, struct gk_eval_options *options)
{
    for (;;) {
        int option = next_option(argc, argv);

        switch (option) {
        case OPTION_TEXT:
            add_text(options, optarg);
            break;
        case OPTION_CONTEXT:
            options->context = (uint32_t)parse_amount("context", optarg, GK_LEAST_CONTEXT, GK_MOST_CONTEXT);
            break;
        case OPTION_TOKENS:
            options->tokens = (uint64_t)parse_amount("tokens", optarg, 1, INT_MAX);
            break;
        case OPTION_GPU_LAYERS:
            options->gpu_layers = parse_amount("gpu-layers", optarg, 0, MOST_GPU_LAYERS);
            break;
        case 'f':
            options->force = true;
            break;
        default:
            return option;
        }
    }
}

void print_eval_help(void)
{
    fputs("      --text FILE      plain text, or JSON Lines of texts or chats; may be repeated\n"
          "      --context N      tokens in a window; 512 by default\n"
          "      --tokens N       stop after this many, such as 128k; all by default\n"
          "      --gpu-layers N   layers to put on the GPU; all by default\n",
          stdout);
    print_common_help();
}

int open_host(struct gk_eval_options *options, struct gk_error *err)
{
    options->device = tool.device;
    options->threads = tool.threads;
    return gk_device_open("cpu", tool.threads, &options->host, err);
}
