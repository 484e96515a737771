#include "common/tool.h"

#include <assert.h>
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_THREADS 4096
#define MOST_OPTIONS 128

struct tool tool;

/* In step with the tool's long options. */
static const char *given_values[MOST_OPTIONS], *overridden_values[MOST_OPTIONS];

/* Whoever gives two of these wants both. Any other setting may be overridden, as a script's default is. */
static const char *const given_once[] = { "output",      "imatrix", "manifest",   "checksums", "card",
                                          "save-recipe", "member",  "only-shard", "kernel",    "release",
                                          "each",        "score",   "get",        "base",      NULL };

/* When memory runs out, Jansson reports a syntax error, or drops a character and goes on. A conversion's own
 * JSON is only stamps, which it can do without. */
static void *allocate_for_json(size_t size)
{
    return tool.is_converting ? malloc(size) : allocated(malloc(size));
}

/* Runs before any tool's main. A closed standard descriptor would go to the next file opened, and messages
 * into that. What takes its place can be neither read nor written, even by way of /dev/stdout. */
__attribute__((constructor)) static void prepare_process(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/", O_PATH) != fd)
            _exit(EXIT_TROUBLE);
    /* A file size limit then fails the write, which has a message. */
    signal(SIGXFSZ, SIG_IGN);
    json_set_alloc_funcs(allocate_for_json, free);
}

static void say(const char *format, va_list arguments, const char *advice)
{
    char raw[8192], escaped[sizeof raw];
    size_t used = tool.origin ? (size_t)snprintf(raw, sizeof raw, "%.4096s: ", tool.origin) : 0;

    vsnprintf(raw + used, sizeof raw - used, format, arguments);
    gk_escape(escaped, sizeof escaped, (struct gk_text){ raw, strlen(raw) }, GK_ESCAPE_UNPRINTABLE);
    fprintf(stderr, "%s: %s%s\n", tool.name, escaped, advice);
}

void note(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (!tool.quiet)
        say(format, arguments, "");
    va_end(arguments);
}

void complain(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say(format, arguments, "");
    va_end(arguments);
}

void usage_error(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say(format, arguments, "; see --help");
    va_end(arguments);
    exit(EXIT_TROUBLE);
}

int fail(struct gk_error *err, enum gk_status status, const char *format, ...)
{
    char raw[sizeof err->message];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    gk_escape(err->message, sizeof err->message, (struct gk_text){ raw, strlen(raw) }, GK_ESCAPE_UNPRINTABLE);
    return (int)(err->status = status);
}

int fail_for_errno(struct gk_error *err, const char *path)
{
    return fail(err, GK_ESYSTEM, "%s: %s", path, strerror(errno));
}

void *allocated(void *pointer)
{
    if (!pointer) {
        complain("out of memory");
        /* Threads may still be hashing, and exit would take OpenSSL from under them. */
        fflush(NULL);
        quick_exit(EXIT_TROUBLE);
    }
    return pointer;
}

char *new_string(const char *format, ...)
{
    va_list arguments;
    char *string;

    va_start(arguments, format);
    int size = vasprintf(&string, format, arguments);
    va_end(arguments);
    return allocated(size < 0 ? NULL : string);
}

char *new_escaped(struct gk_text text, enum gk_escape what)
{
    size_t room = 4 * text.size + 1;
    char *escaped = allocated(malloc(room));

    gk_escape(escaped, room, text, what);
    return escaped;
}

bool parse_integer(const char *text, long *out)
{
    char *end;

    errno = 0;
    *out = strtol(text, &end, 10);
    return end != text && !*end && !errno && !isspace((unsigned char)*text);
}

void print_common_help(void)
{
    fputs("      --device DEVICE  auto (the default), cpu, cuda or cuda:N\n"
          "      --threads N      threads to use; one a core by default\n"
          "      --member NAME    the model to take from an archive that has several\n"
          "      --arch NAME      read safetensors, as a model of this architecture\n"
          "      --pre-tokenizer NAME  llama.cpp's name for a folder's pre-tokenizer\n"
          "      --temp-dir DIR   for temporary copies of compressed or piped input\n"
          "      --json           print the result as JSON\n"
          "  -q, --quiet          print no progress or notes\n"
          "  -h, --help           print this help\n"
          "      --version        print the version\n",
          stdout);
}

unsigned parse_threads(const char *text)
{
    long threads;

    if (!parse_integer(text, &threads) || threads < 0 || threads > MOST_THREADS)
        usage_error("--threads takes a number from 0 to %d, not '%s'", MOST_THREADS, text);
    return (unsigned)threads;
}

static const char *lower_case(char *architecture)
{
    if (!*architecture)
        usage_error("--arch takes a name, such as flux");
    for (char *c = architecture; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return architecture;
}

const char *given_value(const char *name)
{
    for (size_t i = 0; tool.long_options[i].name; i++)
        if (strcmp(tool.long_options[i].name, name) == 0)
            return given_values[i];
    return NULL;
}

static bool is_among(const char *name, const char *const *names)
{
    for (; names && *names; names++)
        if (strcmp(*names, name) == 0)
            return true;
    return false;
}

static void remember_value(int option)
{
    for (size_t i = 0; tool.long_options[i].name; i++) {
        const struct option *entry = &tool.long_options[i];

        assert(i < MOST_OPTIONS);
        if (entry->val != option || !entry->has_arg)
            continue;
        if (given_values[i] && strcmp(given_values[i], optarg) != 0 &&
            !is_among(entry->name, tool.repeatable))
            overridden_values[i] = given_values[i];
        if (overridden_values[i] && is_among(entry->name, given_once))
            usage_error("--%s is given twice, as '%s' and as '%s'; keep one", entry->name, given_values[i],
                        optarg);
        given_values[i] = optarg;
    }
}

/* After the last option, which may be --quiet. */
static void note_overridden_values(void)
{
    for (size_t i = 0; tool.long_options[i].name; i++)
        if (overridden_values[i])
            note("--%s %s overrides the earlier %s", tool.long_options[i].name, given_values[i],
                 overridden_values[i]);
}

int read_option(int argc, char **argv)
{
    int option = getopt_long(argc, argv, tool.short_options, tool.long_options, NULL);

    if (option == ':')
        usage_error("option '%s' needs a value", argv[optind - 1]);
    if (option == '?' && optopt > 0 && optopt < OPTION_DEVICE && !strchr(tool.short_options, optopt))
        usage_error("unknown option '-%c'", optopt);
    if (option == '?')
        usage_error("unknown or ambiguous option '%s'", argv[optind - 1]);
    return option;
}

int next_option(int argc, char **argv)
{
    for (;;) {
        int option = read_option(argc, argv);

        remember_value(option);
        if (option == -1)
            note_overridden_values();
        switch (option) {
        case OPTION_DEVICE:
            tool.device = optarg;
            break;
        case OPTION_THREADS:
            tool.threads = parse_threads(optarg);
            break;
        case OPTION_MEMBER:
            tool.opening.member = optarg;
            break;
        case OPTION_ARCH:
            tool.opening.architecture = lower_case(optarg);
            break;
        case OPTION_PRE_TOKENIZER:
            tool.pre_tokenizer = optarg;
            break;
        case OPTION_TEMP_DIR:
            tool.opening.temp_dir = optarg;
            break;
        case OPTION_JSON:
            tool.json = true;
            break;
        case 'q':
            tool.quiet = true;
            break;
        case 'h':
            tool.print_help();
            exit(finish(EXIT_FINE));
        case OPTION_VERSION:
            printf("%s (ggufkit) %s\n", tool.name, gk_version());
            exit(finish(EXIT_FINE));
        default:
            return option;
        }
    }
}

static void pass_on(void *context, const char *line)
{
    (void)context;
    note("%s", line);
}

int open_either_model(const char *const *paths, size_t count, struct gk_model **out, struct gk_error *err)
{
    struct gk_folder_options folder = { sizeof folder, tool.pre_tokenizer, tool.with_projector };

    tool.opening.notify = pass_on;
    return (tool.streams ? gk_model_open_streamed : gk_model_open_folder)(paths, count, &tool.opening,
                                                                          &folder, out, err);
}

int check_opening(const struct gk_model *model, const struct gk_model *other, struct gk_error *err)
{
    const struct gk_model *models[] = { model, other };
    const struct gk_file *file;
    bool has_member = false, has_safetensors = false, has_folder = false;
    const char *why = NULL;

    for (size_t m = 0; m < 2 && models[m]; m++) {
        for (size_t i = 0; (file = gk_model_file(models[m], i)); i++) {
            has_member |= file->is_member;
            has_safetensors |= file->is_safetensors;
            has_folder |= file->folder != NULL;
        }
    }
    if (tool.opening.member && !has_member)
        why = "--member picks a model from a tar or zip archive, and no input is one; leave it out";
    else if (tool.opening.architecture && !has_safetensors)
        why = "--arch is for safetensors, and a GGUF file names its own architecture; leave it out";
    else if (tool.pre_tokenizer && !has_folder)
        why = "--pre-tokenizer is for a Hugging Face folder, and no input is one; leave it out";
    return why ? fail(err, GK_EUSAGE, "%s", why) : 0;
}

int open_model(const char *const *paths, size_t count, struct gk_model **out, struct gk_error *err)
{
    int status = open_either_model(paths, count, out, err);

    if (status || !check_opening(*out, NULL, err))
        return status;
    gk_model_close(*out);
    *out = NULL;
    return (int)err->status;
}

int open_first_model(const char *const *paths, size_t count, struct gk_model **out, size_t *taken,
                     struct gk_error *err)
{
    int status = open_either_model(paths, *taken = 1, out, err);
    struct gk_error later = { .status = (enum gk_status)status };

    while (later.status == GK_EUSAGE && *taken < count)
        if (open_either_model(paths, ++*taken, out, &later) == 0)
            return 0;
    while (!status && *taken < count && (gk_model_file(*out, *taken) || gk_is_part(paths[*taken])) &&
           gk_model_has_file(*out, paths[*taken]) && strcmp(paths[*taken], paths[0]) != 0)
        ++*taken;
    return status;
}

static struct {
    pthread_t thread;
    bool is_running;
    struct gk_device *device;
    struct gk_error err;
    int status;
} starting;

static void *open_named_device(void *unused)
{
    starting.status =
        gk_device_open(tool.device ? tool.device : "auto", tool.threads, &starting.device, &starting.err);
    return unused;
}

void start_device(void)
{
    if (!starting.is_running)
        starting.is_running = pthread_create(&starting.thread, NULL, open_named_device, NULL) == 0;
}

static int await_device(void)
{
    if (starting.is_running)
        pthread_join(starting.thread, NULL);
    else
        open_named_device(NULL);
    starting.is_running = false;
    return starting.status;
}

/* After a semicolon, the description says why auto chose the device. WHY may be NULL. */
static int take_device(const char *why, struct gk_device **out, struct gk_error *err)
{
    int status = await_device();

    if (status) {
        *err = starting.err;
        return status;
    }
    *out = starting.device;

    const char *name = gk_device_name(*out), *description = gk_device_description(*out);
    const char *reason = strstr(description, "because ");
    if (reason && strcmp(name, "cpu") == 0)
        why = reason + strlen("because ");
    if (!tool.is_dry_run)
        note("device %s (%.*s)%s%s", name, (int)strcspn(description, ";"), description, why ? ": " : "",
             why ? why : "");
    return 0;
}

int open_device(struct gk_device **out, struct gk_error *err)
{
    return take_device(NULL, out, err);
}

int open_copying_device(struct gk_device **out, struct gk_error *err)
{
    if (starting.is_running || (tool.device && strcasecmp(tool.device, "auto") != 0))
        return open_device(out, err);
    tool.device = "cpu";
    return take_device("nothing is to be quantized or dequantized", out, err);
}

int finish(int status)
{
    if (starting.is_running && await_device() == 0)
        gk_device_close(starting.device);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    complain("cannot write to standard output: %s", strerror(errno));
    return EXIT_TROUBLE;
}
