#include "io/space.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/error.h"

struct demand {
    dev_t device;
    const struct gk_output *first;
    size_t outputs;
    uint64_t bytes;
};

static int fail_in_folder(const struct gk_output *output, struct gk_error *err)
{
    return gk_fail_errno(err, "%s: cannot create a file in the folder %s", output->path, output->folder);
}

static int check_demand(const struct demand *demand, struct gk_error *err)
{
    int folder = open(demand->first->folder, O_PATH | O_CLOEXEC);
    struct statfs system;

    if (folder < 0)
        return fail_in_folder(demand->first, err);

    int status = fstatfs(folder, &system) ? fail_in_folder(demand->first, err) : 0;
    close(folder);
    GK_TRY(status);

    /* A file system that reports no size has no known limit. */
    uint64_t available = (uint64_t)system.f_bavail * (uint64_t)system.f_frsize;
    if (!system.f_blocks || available >= demand->bytes)
        return 0;
    return gk_fail(err, GK_ESYSTEM,
                   "%s: no space for it%s %" PRIu64 " bytes and %" PRIu64
                   " are free; make room or write elsewhere",
                   demand->first->path,
                   demand->outputs > 1 ? " and the other outputs: together they need" : ": it needs",
                   demand->bytes, available);
}

static int add_demand(struct demand *demands, const struct gk_output *output, struct gk_error *err)
{
    struct demand *demand = demands;
    struct stat folder;

    if (stat(output->folder, &folder) || access(output->folder, W_OK))
        return fail_in_folder(output, err);
    while (demand->first && demand->device != folder.st_dev)
        demand++;
    if (!demand->first)
        *demand = (struct demand){ .device = folder.st_dev, .first = output };
    demand->outputs++;
    if (__builtin_add_overflow(demand->bytes, output->least_bytes, &demand->bytes))
        demand->bytes = UINT64_MAX;
    return 0;
}

int gk_check_space(struct gk_output *const *outputs, size_t count, struct gk_error *err)
{
    struct demand *demands = calloc(count + 1, sizeof *demands);
    int status = demands ? 0 : gk_fail_memory(err);

    for (size_t i = 0; !status && i < count; i++)
        status = add_demand(demands, outputs[i], err);
    for (size_t i = 0; !status && demands[i].first; i++)
        status = check_demand(&demands[i], err);
    free(demands);
    return status;
}
