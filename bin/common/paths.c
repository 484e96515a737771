#include "common/paths.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/tool.h"

const char *last_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

char *beside(const char *path, const char *name)
{
    return new_string("%.*s%s", (int)(last_name(path) - path), path, name);
}

/* Of a folder that is gone, the part that is left is resolved. */
static char *true_folder(const char *path)
{
    char *copy = allocated(strdup(path)), *name = dirname(copy), *folder = realpath(name, NULL);

    if (!folder && errno != ENOMEM && strcmp(name, path) != 0) {
        char *parent = true_folder(name);

        folder = new_string("%s/%s", parent, last_name(name));
        free(parent);
    }
    free(copy);
    return allocated(folder);
}

char *relative_path(const char *from, const char *path)
{
    char *start = true_folder(from), *goal = true_folder(path), *way = NULL, *start_rest, *goal_rest;
    char *up = strtok_r(start, "/", &start_rest), *down = strtok_r(goal, "/", &goal_rest);
    size_t size;
    FILE *out = allocated(open_memstream(&way, &size));

    while (up && down && strcmp(up, down) == 0)
        up = strtok_r(NULL, "/", &start_rest), down = strtok_r(NULL, "/", &goal_rest);
    for (; up; up = strtok_r(NULL, "/", &start_rest))
        fputs("../", out);
    for (; down; down = strtok_r(NULL, "/", &goal_rest))
        fprintf(out, "%s/", down);
    fputs(last_name(path), out);
    free(start);
    free(goal);
    return allocated(fclose(out) ? NULL : way);
}
