#include "convert/refiner.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/path.h"

#define PROGRAM "gguf-calibrate"
#define EXCHANGE_BYTES (GK_EXCHANGED_WEIGHTS * sizeof(float))
#define PROGRESS_MILLISECONDS 100
#define OWN_FILES "/proc/self/"

/* Leaves *OUT NULL unless the first SIZE bytes of FOLDER name one that has the program. */
static int look_in(const char *folder, size_t size, char **out, struct gk_error *err)
{
    if (*out || !size)
        return 0;
    if (asprintf(out, "%.*s/" PROGRAM, (int)size, folder) < 0) {
        *out = NULL;
        return gk_fail_memory(err);
    }
    if (access(*out, X_OK)) {
        free(*out);
        *out = NULL;
    }
    return 0;
}

/* The one that came with the running program goes first. Until that is installed, Libtool keeps it in .libs.
 */
static int find_program(char **out, struct gk_error *err)
{
    char *self = realpath(OWN_FILES "exe", NULL);
    const char *end = self ? strstr(self, "/.libs/") : NULL;

    *out = NULL;

    int status = self ? look_in(self, (size_t)((end ? end : gk_base_name(self)) - self), out, err) : 0;
    free(self);
    for (const char *at = getenv("PATH"); !status && at && *at; at += strspn(at, ":")) {
        status = look_in(at, strcspn(at, ":"), out, err);
        at += strcspn(at, ":");
    }
    if (status || *out)
        return status;
    return gk_fail(err, GK_EUNSUPPORTED,
                   "--refine needs " PROGRAM
                   ", which is not on the PATH; it is built where libllama is found");
}

__attribute__((format(printf, 3, 4))) static int add_word(struct gk_buffer *words, struct gk_error *err,
                                                          const char *format, ...)
{
    va_list arguments;
    char *word;

    va_start(arguments, format);
    if (vasprintf(&word, format, arguments) < 0)
        word = NULL;
    va_end(arguments);
    return gk_keep_string(words, word, err);
}

/* A file without a name is the other process's through this one's number. */
static int add_location(struct gk_buffer *words, const char *path, struct gk_error *err)
{
    if (strncmp(path, OWN_FILES, strlen(OWN_FILES)) == 0)
        return add_word(words, err, "/proc/%ld/%s", (long)getpid(), path + strlen(OWN_FILES));
    return add_word(words, err, "%s", path);
}

static int list_arguments(const struct gk_runnable *model, const struct gk_refining *refining,
                          const struct gk_device *device, struct gk_buffer *words, struct gk_error *err)
{
    char *program;

    GK_TRY(find_program(&program, err));
    GK_TRY(gk_keep_string(words, program, err));
    GK_TRY(add_word(words, err, GK_REFINER_OPTION));
    GK_TRY(add_word(words, err, "%s", gk_version()));
    GK_TRY(add_word(words, err, "%s", device->is_automatic ? "auto" : device->backend->name));
    GK_TRY(add_word(words, err, "%u", device->threads));
    GK_TRY(add_word(words, err, "%" PRIu32, gk_refining_tokens(refining)));
    GK_TRY(add_word(words, err, "%ld", refining->gpu_layers_plus_one - 1));
    GK_TRY(add_word(words, err, "%s", model->name));
    GK_TRY(add_word(words, err, "%zu", refining->texts.size / sizeof(char *)));
    for (size_t i = 0; gk_string_at(&refining->texts, i); i++)
        GK_TRY(add_location(words, gk_string_at(&refining->texts, i), err));
    for (size_t i = 0; i < model->count; i++)
        GK_TRY(add_location(words, model->paths[i], err));
    gk_buffer_append(words, &(char *){ NULL }, sizeof(char *));
    return words->failed ? gk_fail_memory(err) : 0;
}

static int spawn(struct gk_refiner *refiner, char **words, int socket, int exchange, struct gk_error *err)
{
    posix_spawn_file_actions_t actions;

    if (posix_spawn_file_actions_init(&actions))
        return gk_fail_memory(err);
    errno = posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
    if (!errno)
        errno = posix_spawn_file_actions_adddup2(&actions, exchange, STDOUT_FILENO);
    if (!errno)
        errno = posix_spawn(&refiner->pid, words[0], &actions, NULL, words, environ);

    int status = errno ? gk_fail_errno(err, "%s: cannot be started", words[0]) : 0;
    posix_spawn_file_actions_destroy(&actions);
    return status;
}

static int connect_and_spawn(struct gk_refiner *refiner, char **words, int exchange, struct gk_error *err)
{
    int ends[2];

    if (exchange < 0 || ftruncate(exchange, EXCHANGE_BYTES) ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return gk_fail_errno(err, "%s: cannot be started", words[0]);
    refiner->socket = ends[0];

    void *mapped = mmap(NULL, EXCHANGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, exchange, 0);
    refiner->exchange = mapped == MAP_FAILED ? NULL : mapped;

    int status = refiner->exchange ? spawn(refiner, words, ends[1], exchange, err) : gk_fail_memory(err);
    close(ends[1]);
    return status;
}

int gk_refiner_start(struct gk_refiner *refiner, const struct gk_runnable *model,
                     const struct gk_refining *refining, const struct gk_device *device, struct gk_error *err)
{
    struct gk_buffer words = { 0 };
    int status = list_arguments(model, refining, device, &words, err);

    *refiner = (struct gk_refiner){ .socket = -1 };
    if (!status) {
        int exchange = memfd_create("weights", MFD_CLOEXEC);

        status = connect_and_spawn(refiner, (char **)words.bytes, exchange, err);
        if (exchange >= 0)
            close(exchange);
    }
    gk_free_strings(&words);
    return status;
}

int gk_refiner_listen(const struct gk_refiner *refiner, const struct gk_device *device, uint64_t done,
                      uint64_t total, struct gk_refiner_message *out, struct gk_error *err)
{
    for (bool has_news = false; !has_news;) {
        has_news =
            poll(&(struct pollfd){ .fd = refiner->socket, .events = POLLIN }, 1, PROGRESS_MILLISECONDS) > 0;
        GK_TRY(gk_device_report(device, done, total, err));
    }
    if (TEMP_FAILURE_RETRY(recv(refiner->socket, out, sizeof *out, 0)) != sizeof *out)
        return gk_fail(err, GK_ESYSTEM,
                       PROGRAM " ended before the model was refined; check that it is version %s",
                       gk_version());
    if (out->topic != GK_HAS_ENDED || !out->result.status)
        return 0;
    *err = out->result;
    /* Here that would mean a failed verification. */
    if (err->status == GK_EREJECTED)
        err->status = GK_EUNSUPPORTED;
    return (int)err->status;
}

/* If it has gone, listening says so. */
void gk_refiner_answer(const struct gk_refiner *refiner, enum gk_rounding_state state)
{
    TEMP_FAILURE_RETRY(send(refiner->socket, &state, sizeof state, MSG_NOSIGNAL));
}

void gk_refiner_stop(struct gk_refiner *refiner)
{
    if (refiner->pid > 0) {
        kill(refiner->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(refiner->pid, NULL, 0));
    }
    if (refiner->socket >= 0)
        close(refiner->socket);
    if (refiner->exchange)
        munmap(refiner->exchange, EXCHANGE_BYTES);
}
