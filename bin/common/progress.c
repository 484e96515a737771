#include "common/progress.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "common/format.h"
#include "common/tool.h"

#define LOG_SECONDS 5.0
#define BAR_CELLS 30
#define TEXT_COLUMNS 48

static const int stopping_signals[] = { SIGHUP, SIGINT, SIGTERM, SIGXCPU, SIGALRM, SIGUSR1, SIGUSR2 };
static volatile sig_atomic_t caught;

static void catch_signal(int number)
{
    caught = number;
}

/* A signal that was ignored, as under nohup, stays so. */
static void set_handlers(void (*handler)(int))
{
    for (size_t i = 0; i < sizeof stopping_signals / sizeof *stopping_signals; i++) {
        struct sigaction action;

        if (sigaction(stopping_signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaction(stopping_signals[i],
                      &(struct sigaction){ .sa_handler = handler, .sa_flags = SA_RESTART }, NULL);
    }
}

double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* A line that wraps cannot be redrawn, so a narrow terminal gets a shorter bar. */
static void draw_bar(const char *verb, double share, const char *text)
{
    struct winsize window;
    int columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col ? window.ws_col : 80;
    int cells = columns - TEXT_COLUMNS < BAR_CELLS ? columns - TEXT_COLUMNS : BAR_CELLS;
    char bar[BAR_CELLS + 1] = "", line[512];

    for (int i = 0; i < cells; i++)
        bar[i] = i < (int)(share * cells) ? '#' : '-';
    snprintf(line, sizeof line, "%s [%s] %s", verb, bar, text);
    fprintf(stderr, "\r%.*s\033[K", columns - 1, line);
}

/* Other phases may come before, between or after a job's passes over the weights. */
static void follow_passes(struct progress *progress, uint64_t done)
{
    enum gk_phase phase = gk_device_phase(progress->device);
    bool is_next_pass = phase == GK_PHASE_WEIGHTS && done < progress->weights_done && progress->next_verb;

    if (is_next_pass)
        progress->verb = progress->next_verb;
    if (is_next_pass || phase != progress->phase || (phase != GK_PHASE_WEIGHTS && done < progress->done)) {
        progress->pass_started += progress->elapsed;
        progress->shown = 0;
    }
    progress->phase = phase;
    progress->done = done;
    if (phase == GK_PHASE_WEIGHTS)
        progress->weights_done = done;
}

static bool show(void *context, uint64_t done, uint64_t total)
{
    struct progress *progress = context;
    char text[256];

    follow_passes(progress, done);

    double elapsed = progress->elapsed = now() - progress->pass_started;
    if (tool.quiet || !done || (!progress->terminal && elapsed - progress->shown < LOG_SECONDS))
        return !caught;

    double share = (double)done / (double)total;
    unsigned long left = (unsigned long)(elapsed * (1 - share) / share + 0.5);
    const char *verb = progress->verb;
    uint64_t bytes = progress->bytes;
    if (progress->phase == GK_PHASE_HASHING)
        verb = "hashing", bytes = total;
    if (progress->phase == GK_PHASE_COMPARING)
        verb = "comparing", bytes = 0;
    if (progress->phase == GK_PHASE_REFINING)
        verb = "refining", bytes = 0;

    char rate[200] = "";
    if (bytes)
        snprintf(rate, sizeof rate, "%s/s, ", format_bytes((uint64_t)(share * (double)bytes / elapsed)).text);
    snprintf(text, sizeof text, "%3d%%, %s%lu:%02lu left", (int)(100 * share), rate, left / 60, left % 60);
    if (progress->terminal)
        draw_bar(verb, share, text);
    else
        note("%s %s", verb, text);
    progress->drawn = progress->terminal;
    progress->shown = elapsed;
    return !caught;
}

void progress_begin(struct progress *progress, struct gk_device *device, const char *verb, uint64_t bytes)
{
    const char *terminal_type = getenv("TERM");

    *progress = (struct progress){ .verb = verb, .bytes = bytes, .device = device, .started = now() };
    progress->pass_started = progress->started;
    progress->terminal = isatty(STDERR_FILENO) && !(terminal_type && strcmp(terminal_type, "dumb") == 0);
    gk_device_on_progress(device, show, progress);
    set_handlers(catch_signal);
    /* A closed pipe then fails the write, which has a message. */
    signal(SIGPIPE, SIG_IGN);
}

void let_signals_kill(void)
{
    set_handlers(SIG_DFL);
}

double progress_end(struct progress *progress)
{
    let_signals_kill();
    if (progress->drawn)
        fputs("\r\033[K", stderr);
    return now() - progress->started;
}

int await_hashes(struct gk_hashes *hashes, struct gk_device *device, struct gk_error *err)
{
    struct progress progress;

    progress_begin(&progress, device, "hashing", 0);

    int status = gk_hashes_wait(hashes, device, err);
    progress_end(&progress);
    return status;
}

void die_if_signalled(void)
{
    if (caught)
        raise(caught);
}

bool was_signalled(void)
{
    return caught;
}
