#include "writing/child.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/paths.h"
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

/* Until it is installed, Libtool keeps this program in .libs. */
int find_sibling(const char *name, const char *option, char **out, struct gk_error *err)
{
    char *self = realpath("/proc/self/exe", NULL);
    char *relative = new_string("%s%s", self && strstr(self, "/.libs/") ? "../" : "", name);
    char *sibling = self ? beside(self, relative) : NULL;

    *out = sibling ? find_program(sibling) : NULL;
    if (!*out)
        *out = find_program(name);
    free(sibling);
    free(relative);
    free(self);
    return *out ? 0
                : fail(err, GK_EUNSUPPORTED,
                       "%s needs %s, which is not on the PATH; it is built where libllama is found", option,
                       name);
}

int check_readable_again(const char *path, bool may_be_folder, const char *option, struct gk_error *err)
{
    struct stat file = { 0 };

    if (strcmp(path, "-") != 0 && stat(path, &file))
        return fail_for_errno(err, path);
    if (S_ISREG(file.st_mode) || (may_be_folder && S_ISDIR(file.st_mode)))
        return 0;
    return fail(err, GK_EUSAGE, "%s: %s has to read it twice, so it must be a regular file", path, option);
}

int check_model_readable_again(const char *const *paths, size_t count, const char *option,
                               struct gk_error *err)
{
    int status = 0;

    for (size_t i = 0; !status && i < count; i++)
        status = check_readable_again(paths[i], true, option, err);
    return status;
}

void add_option(struct words *command, const char *name, const char *value)
{
    if (value)
        add_word(command, new_string("--%s=%s", name, value));
}

void add_path(struct words *command, const char *path)
{
    add_word(command, new_string("%s%s", *path == '-' ? "./" : "", path));
}

void add_model(struct words *command, const char *const *paths, size_t count)
{
    add_word(command, new_string("--threads=%u", tool.threads));
    if (tool.quiet)
        add_word(command, new_string("--quiet"));
    add_option(command, "device",
               tool.device && strncasecmp(tool.device, "cpu:", 4) == 0 ? "cpu" : tool.device);
    add_option(command, "member", tool.opening.member);
    add_option(command, "arch", tool.opening.architecture);
    add_option(command, "pre-tokenizer", tool.pre_tokenizer);
    add_option(command, "temp-dir", tool.opening.temp_dir);
    for (size_t i = 0; i < count; i++)
        add_path(command, paths[i]);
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
