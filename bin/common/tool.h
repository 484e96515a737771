/* What every tool shares: its common options, its messages and its exit status. */
#ifndef COMMON_TOOL_H
#define COMMON_TOOL_H

#include <getopt.h>
#include <ggufkit.h>

/* As cmp(1) has them. */
enum {
    EXIT_FINE,
    EXIT_CHECK_FAILED,
    EXIT_TROUBLE
};

/* A tool numbers its own long options from OPTION_OWN. */
enum {
    OPTION_DEVICE = 256,
    OPTION_THREADS,
    OPTION_MEMBER,
    OPTION_ARCH,
    OPTION_PRE_TOKENIZER,
    OPTION_TEMP_DIR,
    OPTION_JSON,
    OPTION_VERSION,
    OPTION_OWN
};

/* clang-format off */
#define COMMON_OPTIONS \
    { "device", required_argument, NULL, OPTION_DEVICE }, \
    { "threads", required_argument, NULL, OPTION_THREADS }, \
    { "member", required_argument, NULL, OPTION_MEMBER }, \
    { "arch", required_argument, NULL, OPTION_ARCH }, \
    { "pre-tokenizer", required_argument, NULL, OPTION_PRE_TOKENIZER }, \
    { "temp-dir", required_argument, NULL, OPTION_TEMP_DIR }, \
    { "json", no_argument, NULL, OPTION_JSON }, \
    { "quiet", no_argument, NULL, 'q' }, \
    { "help", no_argument, NULL, 'h' }, \
    { "version", no_argument, NULL, OPTION_VERSION }
/* clang-format on */

struct tool {
    const char *name;
    const char *short_options; /* starting with ":hq" */
    const struct option *long_options;
    const char *const *repeatable; /* long options whose values add up, and then NULL; or NULL */
    void (*print_help)(void);

    const char *device;
    struct gk_open_options opening;
    const char *pre_tokenizer;
    bool with_projector;
    bool streams; /* it opens models with gk_model_open_streamed */
    unsigned threads;
    bool json, quiet;
    bool is_dry_run;            /* so that the device is not worth a note */
    _Atomic bool is_converting; /* so that a sudden exit could leave files behind */

    const char
        *origin; /* of the options that are being read, to start each message; NULL for the command line */
};

/* A tool's main sets this before anything else. */
extern struct tool tool;

/* Handles the common options, and returns the next of the tool's own, or -1 after the last. One that is not
 * repeatable but comes again with another value is noted, or refused. */
int next_option(int argc, char **argv);
void print_common_help(void);

/* As getopt_long with the tool's options, but exits if one is unknown or lacks its value. */
int read_option(int argc, char **argv);

/* The value that the long option NAME has had so far, or NULL. */
const char *given_value(const char *name);

/* Whether TEXT is a whole number, with or without a sign. */
bool parse_integer(const char *text, long *out);

/* Exits unless TEXT is a count of threads. */
unsigned parse_threads(const char *text);

/* One line on standard error, with anything unprintable escaped. A note is left out under --quiet. */
void note(const char *format, ...) __attribute__((format(printf, 1, 2)));
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void usage_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* These fill in ERR as the library would, and return its status. */
int fail(struct gk_error *err, enum gk_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
int fail_for_errno(struct gk_error *err, const char *path);

/* Exits if POINTER is NULL. */
void *allocated(void *pointer) __attribute__((returns_nonnull));

/* These return a string to be freed, and exit if memory runs out. */
char *new_string(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *new_escaped(struct gk_text text, enum gk_escape what) __attribute__((returns_nonnull));

/* As the options ask. It refuses a --member or an --arch that does not apply to the model. */
int open_model(const char *const *paths, size_t count, struct gk_model **out, struct gk_error *err);

/* The same in two steps, for options that need only apply to one of two models. OTHER may be NULL. */
int open_either_model(const char *const *paths, size_t count, struct gk_model **out, struct gk_error *err);
int check_opening(const struct gk_model *model, const struct gk_model *other, struct gk_error *err);

/* Opens the model that PATHS start with, and says how many of them it takes up. Renamed shards open only all
 * together, and a shell's glob names shards that the first has already led to. */
int open_first_model(const char *const *paths, size_t count, struct gk_model **out, size_t *taken,
                     struct gk_error *err);

/* Starts what open_device will return, in another thread, while this one has slow work of its own. */
void start_device(void);

/* Opens the device that the options ask for, and says which it is. */
int open_device(struct gk_device **out, struct gk_error *err);

/* The same for a job that only moves bytes, for which "auto" does not start a GPU. */
int open_copying_device(struct gk_device **out, struct gk_error *err);

/* What main returns: STATUS, or trouble if the results could not be written. */
int finish(int status);

#endif
