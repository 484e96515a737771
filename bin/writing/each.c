#include "writing/each.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/tool.h"
#include "report/plan_report.h"
#include "writing/child.h"

void check_each(const char *command)
{
    const char *rest = command;
    struct words words = take_line(&rest);
    bool wants_shell = words.shell_sign || rest[strspn(rest, " \t\r\n")];

    for (size_t i = 0; i < words.count; i++)
        wants_shell |= *words.all[i] == '$' || strcmp(words.all[i], "{}") == 0;

    char *program = words.count ? find_program(words.all[0]) : NULL;
    bool is_found = program, is_unclosed = words.is_unclosed;
    free(program);
    free_words(&words);
    if (is_unclosed)
        usage_error("--each: a quote is not closed");
    if (wants_shell)
        usage_error("--each runs one program, with no shell, and adds the paths to its arguments; for more, "
                    "name a script");
    if (!is_found)
        usage_error("--each: '%s' does not start with a program that can be run", command);
}

/* Standard output is for the job's own result. */
int run_each(const char *command, const struct gk_plan *plan, struct gk_error *err)
{
    struct words words = take_line(&command);
    const struct gk_planned_file *file;
    pid_t child;

    for (size_t i = 0; (file = stored_file(plan, i)); i++)
        add_path(&words, file->path);

    int status = start_child(words.all[0], &words, STDIN_FILENO, STDERR_FILENO, &child, err);
    struct phrase how = status ? (struct phrase){ "" } : end_child(child);
    if (*how.text)
        status = fail(err, GK_ESYSTEM, "%s: --each: %s %s, so the job stops; --resume goes on from here",
                      gk_plan_file(plan, 0)->path, words.all[0], how.text);
    free_words(&words);
    return status;
}
