#include "writing/scorer.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/json.h"
#include "common/tool.h"
#include "writing/child.h"

#define PROGRAM "gguf-score"

int check_scoring(const struct scoring *scoring, struct gk_error *err)
{
    char *program = NULL;
    int status = check_readable_again(scoring->text, false, "--score", err);

    if (!status)
        status = check_model_readable_again(scoring->reference, scoring->reference_count, "--score", err);
    if (!status)
        status = find_sibling(PROGRAM, "--score", &program, err);
    free(program);
    return status;
}

static struct words scorer_command(const struct scoring *scoring)
{
    struct words command = { 0 };

    add_word(&command, new_string(PROGRAM));
    add_word(&command, new_string("--stream"));
    add_option(&command, "text", scoring->text);
    add_option(&command, "tokens", scoring->tokens);
    add_option(&command, "context", scoring->context);
    add_option(&command, "gpu-layers", scoring->gpu_layers);
    add_model(&command, scoring->reference, scoring->reference_count);
    return command;
}

/* The end of its input ends it. */
static struct phrase hang_up(struct scorer *scorer)
{
    struct phrase how = { "" };

    if (scorer->link)
        fclose(scorer->link);
    if (scorer->child > 0)
        how = end_child(scorer->child);
    json_decref(scorer->facts);
    *scorer = (struct scorer){ 0 };
    return how;
}

void stop_scorer(struct scorer *scorer)
{
    if (scorer->awaited)
        kill(scorer->child, SIGKILL);
    hang_up(scorer);
}

/* If there is none, gguf-score has said why. */
static int read_reply(struct scorer *scorer, json_t **out, struct gk_error *err)
{
    char *line = NULL;
    size_t room;

    *out = getline(&line, &room, scorer->link) > 0 ? parse_json(line) : NULL;
    free(line);
    if (*out)
        return 0;

    struct phrase how = hang_up(scorer);
    return fail(err, GK_ESYSTEM, "--score: " PROGRAM " %s", *how.text ? how.text : "gave no answer");
}

int start_scorer(struct scorer *scorer, const struct scoring *scoring, struct gk_error *err)
{
    char *program;
    int ends[2];

    if (find_sibling(PROGRAM, "--score", &program, err))
        return (int)err->status;

    struct words command = scorer_command(scoring);
    int status = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ? fail_for_errno(err, PROGRAM) : 0;
    if (!status) {
        scorer->link = allocated(fdopen(ends[0], "r"));
        status = start_child(program, &command, ends[1], ends[1], &scorer->child, err);
        close(ends[1]);
    }
    free_words(&command);
    free(program);
    return status ? status : read_reply(scorer, &scorer->facts, err);
}

/* If a name cannot be sent, no reply comes. */
void ask_for_scores(struct scorer *scorer, const struct words *paths)
{
    for (size_t i = 0; i <= paths->count; i++) {
        const char *path = i < paths->count ? paths->all[i] : "";

        if (send(fileno(scorer->link), path, strlen(path) + 1, MSG_NOSIGNAL) != (ssize_t)strlen(path) + 1)
            shutdown(fileno(scorer->link), SHUT_WR);
    }
    scorer->awaited += paths->count;
}

int await_score(struct scorer *scorer, json_t **out, struct gk_error *err)
{
    static const char *const of_the_run[] = { "context", "tokens", "scored" };
    static const char *const left_out[] = { "path", "bytes", "passed", "error", "not_different_from" };
    json_t *reply;

    scorer->awaited--;
    if (read_reply(scorer, &reply, err))
        return (int)err->status;
    if (!json_is_true(json_object_get(reply, "passed"))) {
        fail(err, GK_EREJECTED, "--score: %s", string_field(reply, "error"));
        json_decref(reply);
        return GK_EREJECTED;
    }
    for (size_t i = 0; i < sizeof left_out / sizeof *left_out; i++)
        json_object_del(reply, left_out[i]);
    for (size_t i = 0; i < sizeof of_the_run / sizeof *of_the_run; i++)
        copy_field(reply, scorer->facts, of_the_run[i]);
    *out = reply;
    return 0;
}
