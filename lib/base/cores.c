/* cgroups(7) and proc(5) describe the files. */
#include "base/cores.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/number.h"
#include "base/text_file.h"
#include "base/util.h"

#define MOST_FILE_BYTES (16 << 20)
#define MOST_CPUS 8192 /* that Linux can be built for */

/* The process's group in the hierarchy that has version 1's CPU controller, and in version 2's. */
struct groups {
    const char *v1, *v2;
};

/* A string to be freed, or NULL. */
static char *read_file(const char *folder, const char *name)
{
    char path[PATH_MAX], *text = NULL;
    struct gk_error ignored;

    if (snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path)
        gk_read_text_file(path, MOST_FILE_BYTES, NULL, &text, &ignored);
    return text;
}

/* The file's first or second word. "max" and -1, which mean no limit, give 0. */
static uint64_t read_number(const char *folder, const char *name, bool second)
{
    char *text = read_file(folder, name);
    uint64_t number;
    bool found =
        text && gk_scan_unsigned(second ? text + strcspn(text, " ") + !!strchr(text, ' ') : text, &number);

    free(text);
    return found ? number : 0;
}

static unsigned quota_of_group(const char *folder, bool is_v2)
{
    uint64_t quota = read_number(folder, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", false);
    uint64_t period = quota ? read_number(folder, is_v2 ? "cpu.max" : "cpu.cfs_period_us", is_v2) : 0;

    return period ? (unsigned)GK_MIN((quota - 1) / period + 1, UINT_MAX) : UINT_MAX;
}

/* A container sees only the part of a hierarchy that is under ROOT, at MOUNT_POINT. */
static unsigned quota_of_branch(const char *group, const char *root, const char *mount_point, bool is_v2)
{
    size_t shared = strcmp(root, "/") == 0 ? 0 : strlen(root);
    unsigned least = UINT_MAX;
    char folder[PATH_MAX];

    if (!group || strncmp(group, root, shared) != 0 || (group[shared] && group[shared] != '/') ||
        snprintf(folder, sizeof folder, "%s%s/", mount_point, group + shared) >= (int)sizeof folder)
        return UINT_MAX;
    for (char *slash; (slash = strrchr(folder + strlen(mount_point), '/'));) {
        *slash = '\0';

        unsigned quota = quota_of_group(folder, is_v2);
        least = GK_MIN(least, quota);
    }
    return least;
}

/* Cuts LIST at its commas. */
static bool lists_cpu(char *list)
{
    for (const char *word; (word = strsep(&list, ","));)
        if (strcmp(word, "cpu") == 0)
            return true;
    return false;
}

/* Each line is ID:CONTROLLERS:GROUP. */
static struct groups find_groups(char *text)
{
    struct groups groups = { 0 };

    for (char *line; (line = strsep(&text, "\n"));) {
        strsep(&line, ":");

        char *controllers = strsep(&line, ":");
        if (line && !*controllers)
            groups.v2 = line;
        else if (line && lists_cpu(controllers))
            groups.v1 = line;
    }
    return groups;
}

/* The next word of a line of mountinfo, which has \ooo for a blank or a backslash. */
static char *take_word(char **line)
{
    char *word = strsep(line, " ");

    for (char *c = word; c && (c = strchr(c, '\\')) && strspn(c + 1, "01234567") >= 3; c++) {
        *c = (char)((c[1] - '0') << 6 | (c[2] - '0') << 3 | (c[3] - '0'));
        memmove(c + 1, c + 4, strlen(c + 4) + 1);
    }
    return word;
}

/* LINE is ID PARENT DEVICE ROOT MOUNT_POINT ... - TYPE SOURCE OPTIONS. */
static unsigned quota_of_mount(char *line, struct groups groups)
{
    char *words[5], *system = strstr(line, " - ");

    if (!system)
        return UINT_MAX;
    *system = '\0';
    system += strlen(" - ");
    for (size_t i = 0; i < GK_COUNT(words); i++)
        if (!(words[i] = take_word(&line)))
            return UINT_MAX;

    const char *type = take_word(&system);
    if (strcmp(type, "cgroup2") == 0)
        return quota_of_branch(groups.v2, words[3], words[4], true);
    take_word(&system);
    return strcmp(type, "cgroup") == 0 && lists_cpu(system)
               ? quota_of_branch(groups.v1, words[3], words[4], false)
               : UINT_MAX;
}

unsigned gk_cpu_quota(const char *process)
{
    char *memberships = read_file(process, "cgroup"), *mounts = read_file(process, "mountinfo");
    struct groups groups = find_groups(memberships);
    unsigned least = UINT_MAX;

    for (char *rest = mounts, *line; (line = strsep(&rest, "\n"));) {
        unsigned quota = quota_of_mount(line, groups);

        least = GK_MIN(least, quota);
    }
    free(memberships);
    free(mounts);
    return least;
}

unsigned gk_core_count(void)
{
    cpu_set_t allowed[MOST_CPUS / CPU_SETSIZE];
    unsigned quota = gk_cpu_quota("/proc/self");
    long cores = sched_getaffinity(0, sizeof allowed, allowed) == 0 ? CPU_COUNT_S(sizeof allowed, allowed)
                                                                    : sysconf(_SC_NPROCESSORS_ONLN);

    return GK_MIN((unsigned)cores, quota);
}
