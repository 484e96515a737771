#include "eval/child.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/util.h"
#include "run/device.h"

#define PROGRESS_MILLISECONDS 100
#define PROGRESS_STEPS 1000000
#define LOG_TAIL_BYTES 1024
#define LOG_TAIL_LINES 3

enum message_kind {
    NOTE,
    WARNING,
    PROGRESS,
    RESULT
};

struct message {
    enum message_kind kind;
    uint64_t steps;
    struct gk_error text;
};

struct gk_child {
    struct gk_errand errand;
    pid_t pid;
    int socket;
    int log; /* a file in memory: the child's standard output and error */
};

void *gk_shared_alloc(size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

    return memory == MAP_FAILED ? NULL : memory;
}

void gk_shared_free(void *memory, size_t bytes)
{
    if (memory)
        munmap(memory, bytes);
}

/* Progress is dropped while nobody reads it. */
static void post(const struct gk_child *child, const struct message *message)
{
    int flags = MSG_NOSIGNAL | (message->kind == PROGRESS ? MSG_DONTWAIT : 0);

    if (TEMP_FAILURE_RETRY(send(child->socket, message, sizeof *message, flags)) < 0 && errno != EAGAIN)
        _exit(EXIT_FAILURE);
}

static void post_line(const struct gk_child *child, enum message_kind kind, const char *format,
                      va_list arguments)
{
    struct message message = { .kind = kind };
    char line[sizeof message.text.message];

    vsnprintf(line, sizeof line, format, arguments);
    gk_set_error(&message.text, GK_OK, 0, "%s", line);
    post(child, &message);
}

void gk_child_note(struct gk_child *child, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    post_line(child, NOTE, format, arguments);
    va_end(arguments);
}

void gk_child_warn(struct gk_child *child, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    post_line(child, WARNING, format, arguments);
    va_end(arguments);
}

void gk_child_progress(struct gk_child *child, double share)
{
    post(child,
         &(struct message){ .kind = PROGRESS, .steps = (uint64_t)(GK_MIN(share, 1) * PROGRESS_STEPS) });
}

void gk_child_clear_log(const struct gk_child *child)
{
    if (ftruncate(child->log, 0) == 0)
        lseek(child->log, 0, SEEK_SET);
}

/* The log's last lines, as one. */
static const char *read_cause(const struct gk_child *child, char tail[LOG_TAIL_BYTES + 1])
{
    off_t end = lseek(child->log, 0, SEEK_END);
    ssize_t size = pread(child->log, tail, LOG_TAIL_BYTES, GK_MAX(end - LOG_TAIL_BYTES, 0));

    while (size > 0 && tail[size - 1] == '\n')
        size--;
    tail[GK_MAX(size, 0)] = 0;
    for (int lines = 1; size > 0; size--) {
        if (tail[size - 1] == '\n' && lines++ == LOG_TAIL_LINES)
            return tail + size;
        if (tail[size - 1] == '\n')
            tail[size - 1] = ' ';
    }
    return tail;
}

/* libllama has no code for this, and each back end words it differently. */
static bool is_about_memory(const char *cause)
{
    static const char *const signs[] = { "out of memory",       "OutOfDeviceMemory",     "OutOfHostMemory",
                                         "bad_alloc",           "failed to allocate",    "unable to allocate",
                                         "insufficient memory", "Cannot allocate memory" };

    for (size_t i = 0; i < GK_COUNT(signs); i++)
        if (strcasestr(cause, signs[i]))
            return true;
    return false;
}

int gk_child_fail(const struct gk_child *child, const char *what, struct gk_error *err)
{
    char tail[LOG_TAIL_BYTES + 1];
    const char *cause = read_cause(child, tail);

    if (is_about_memory(tail))
        return gk_fail_memory(err);
    return gk_fail(err, GK_EREJECTED, "%s: %s%s%s", child->errand.subject, what, *cause ? ": " : "", cause);
}

static _Noreturn void run_errand(struct gk_child *child, pid_t parent)
{
    struct message result = { .kind = RESULT };

    if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent || dup2(child->log, STDOUT_FILENO) < 0 ||
        dup2(child->log, STDERR_FILENO) < 0)
        _exit(EXIT_FAILURE);
    /* A crash is an expected result, so it needs neither a core as large as the model nor a debugger. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
    setenv("GGML_NO_BACKTRACE", "1", 1);
    result.text.status = (enum gk_status)child->errand.run(child, child->errand.context, &result.text);
    post(child, &result);
    _exit(EXIT_SUCCESS);
}

/* Passes messages on until the child has ended, or the job is cancelled. */
static int follow(const struct gk_eval_options *options, const struct gk_child *child, struct message *last,
                  struct gk_error *err)
{
    uint64_t steps = 0;

    for (;;) {
        struct pollfd waiting = { .fd = child->socket, .events = POLLIN };
        bool has_news = poll(&waiting, 1, PROGRESS_MILLISECONDS) > 0;

        GK_TRY(gk_device_report(options->host, steps, PROGRESS_STEPS, err));
        if (!has_news)
            continue;
        if (TEMP_FAILURE_RETRY(recv(child->socket, last, sizeof *last, 0)) != sizeof *last ||
            last->kind == RESULT)
            return 0;
        if (last->kind == PROGRESS)
            steps = last->steps;
        else if (last->kind == WARNING)
            options->warn(last->text.message);
        else
            gk_notify(options->opening, "%s", last->text.message);
    }
}

static int explain_death(const struct gk_child *child, int ending, struct gk_error *err)
{
    char what[128];

    if (WIFSIGNALED(ending) && WTERMSIG(ending) == SIGKILL)
        return gk_fail(err, GK_ESYSTEM, "%s: llama.cpp was killed, most likely for want of memory; lower %s",
                       child->errand.subject, child->errand.memory_advice);
    if (WIFSIGNALED(ending) && (WTERMSIG(ending) == SIGXFSZ || WTERMSIG(ending) == SIGXCPU))
        return gk_fail(err, GK_ESYSTEM, "%s: %s; see ulimit", child->errand.subject,
                       strsignal(WTERMSIG(ending)));
    snprintf(what, sizeof what, "llama.cpp crashed (%s)",
             WIFSIGNALED(ending) ? strsignal(WTERMSIG(ending)) : "it exited");
    return gk_child_fail(child, what, err);
}

static int supervise(const struct gk_eval_options *options, const struct gk_child *child,
                     struct gk_error *err)
{
    struct message last = { .kind = PROGRESS };
    int status = follow(options, child, &last, err), ending = 0;

    if (status)
        kill(child->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child->pid, &ending, 0));
    GK_TRY(status);
    if (last.kind == RESULT)
        *err = last.text;
    status = last.kind == RESULT ? (int)last.text.status : explain_death(child, ending, err);
    if (status == GK_ENOMEM)
        return gk_fail(err, GK_ENOMEM, "%s: out of memory; lower %s", child->errand.subject,
                       child->errand.memory_advice);
    return status;
}

static void free_child(struct gk_child *child)
{
    close(child->socket);
    close(child->log);
    free(child);
}

int gk_child_start(struct gk_errand errand, struct gk_child **out, struct gk_error *err)
{
    struct gk_child *child = malloc(sizeof *child);
    int ends[2] = { -1, -1 };
    pid_t parent = getpid();

    if (!child)
        return gk_fail_memory(err);
    *child = (struct gk_child){ .errand = errand, .pid = -1, .log = memfd_create("log", MFD_CLOEXEC) };
    if (child->log >= 0 && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0)
        child->pid = fork();
    child->socket = ends[child->pid == 0];
    if (child->pid == 0)
        run_errand(child, parent);

    int status = child->pid < 0 ? gk_fail_errno(err, "cannot start a process") : 0;
    close(ends[1]);
    if (status)
        free_child(child);
    else
        *out = child;
    return status;
}

int gk_child_await(const struct gk_eval_options *options, struct gk_child *child, struct gk_error *err)
{
    int status = supervise(options, child, err);

    free_child(child);
    return status;
}

void gk_child_abandon(struct gk_child *child)
{
    kill(child->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
    free_child(child);
}

int gk_child_run(const struct gk_eval_options *options, struct gk_errand errand, struct gk_error *err)
{
    struct gk_child *child;

    GK_TRY(gk_child_start(errand, &child, err));
    return gk_child_await(options, child, err);
}
