#include "writing/child.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/tool.h"

#define CANNOT_RUN 126 /* as a shell says it */

static bool can_run(const char *path)
{
    struct stat file;

    return stat(path, &file) == 0 && S_ISREG(file.st_mode) && access(path, X_OK) == 0;
}

char *find_program(const char *name)
{
    const char *folders = getenv("PATH");

    if (strchr(name, '/'))
        return can_run(name) ? new_string("%s", name) : NULL;
    for (const char *at = folders ? folders : "/bin:/usr/bin";; at++) {
        int size = (int)strcspn(at, ":");
        char *path = new_string("%.*s/%s", size ? size : 1, size ? at : ".", name);

        if (can_run(path))
            return path;
        free(path);
        if (!*(at += size))
            return NULL;
    }
}

void add_path(struct words *command, const char *path)
{
    add_word(command, new_string("%s%s", *path == '-' ? "./" : "", path));
}

int start_child(const char *program, const struct words *command, int input, int output, pid_t *out,
                struct gk_error *err)
{
    pid_t parent = getpid();

    /* Were it ignored, as it can be by inheritance, there would be no status to wait for. */
    signal(SIGCHLD, SIG_DFL);
    *out = fork();
    if (*out)
        return *out < 0 ? fail_for_errno(err, program) : 0;
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent && dup2(input, STDIN_FILENO) >= 0 &&
        dup2(output, STDOUT_FILENO) >= 0)
        execvp(program, command->all);
    _exit(CANNOT_RUN);
}

struct phrase end_child(pid_t child)
{
    struct phrase how = { "" };
    int ending;

    if (TEMP_FAILURE_RETRY(waitpid(child, &ending, 0)) < 0)
        snprintf(how.text, sizeof how.text, "was lost (%s)", strerror(errno));
    else if (WIFSIGNALED(ending))
        snprintf(how.text, sizeof how.text, "was stopped by a signal (%s)", strsignal(WTERMSIG(ending)));
    else if (WEXITSTATUS(ending))
        snprintf(how.text, sizeof how.text, "failed with status %d", WEXITSTATUS(ending));
    return how;
}
