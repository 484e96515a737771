#include "run/device.h"

#include <ctype.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/error.h"

/* The cores this process may use, which under a scheduler are not all the machine's. */
static unsigned core_count(void)
{
    cpu_set_t cores;

    if (sched_getaffinity(0, sizeof cores, &cores) == 0)
        return (unsigned)CPU_COUNT(&cores);
    return (unsigned)sysconf(_SC_NPROCESSORS_ONLN);
}

static int open_cuda(int ordinal, unsigned threads, struct gk_backend **out, struct gk_error *err)
{
#ifdef HAVE_CUDA
    return gk_cuda_open(ordinal, threads, out, err);
#else
    (void)ordinal, (void)threads, (void)out;
    return gk_fail(err, GK_EDEVICE, "no GPU can be used: this build has no CUDA back end");
#endif
}

static int open_auto(struct gk_device *device, unsigned threads, struct gk_error *err)
{
    struct gk_error why_not;

    if (open_cuda(0, threads, &device->backend, &why_not) == 0) {
        snprintf(device->description, sizeof device->description, "%s; chosen as the first GPU",
                 device->backend->description);
        return 0;
    }
    GK_TRY(gk_cpu_open(NULL, threads, &device->backend, err));
    snprintf(device->description, sizeof device->description, "%s; chosen because %.400s",
             device->backend->description, why_not.message);
    return 0;
}

static int open_named(struct gk_device *device, const char *name, unsigned threads, struct gk_error *err)
{
    if (strcasecmp(name, "cpu") == 0)
        return gk_cpu_open(NULL, threads, &device->backend, err);
    if (strncasecmp(name, "cpu:", 4) == 0)
        return gk_cpu_open(name + 4, threads, &device->backend, err);
    if (strcasecmp(name, "cuda") == 0)
        return open_cuda(0, threads, &device->backend, err);
    if (strncasecmp(name, "cuda:", 5) == 0 && isdigit((unsigned char)name[5])) {
        char *end;
        long ordinal = strtol(name + 5, &end, 10);

        if (!*end && ordinal <= INT_MAX)
            return open_cuda((int)ordinal, threads, &device->backend, err);
    }
    return gk_fail(err, GK_EUSAGE, "'%s' is not a device; use auto, cpu, cuda or cuda:N", name);
}

static int set_up(struct gk_device *device, const char *name, unsigned threads, struct gk_error *err)
{
    if (strcasecmp(name, "auto") == 0) {
        GK_TRY(open_auto(device, threads, err));
    } else {
        GK_TRY(open_named(device, name, threads, err));
        snprintf(device->description, sizeof device->description, "%s", device->backend->description);
    }
    device->slots = calloc(device->backend->slots, sizeof(void *));
    return device->slots ? 0 : gk_fail_memory(err);
}

int gk_device_open(const char *name, unsigned threads, struct gk_device **out, struct gk_error *err)
{
    struct gk_device *device = calloc(1, sizeof *device);

    if (!device)
        return gk_fail_memory(err);

    int status = set_up(device, name, threads ? threads : core_count(), err);
    if (status)
        gk_device_close(device);
    else
        *out = device;
    return status;
}

void gk_device_close(struct gk_device *device)
{
    if (!device)
        return;
    for (unsigned i = 0; device->slots && i < device->backend->slots; i++)
        if (device->slots[i])
            device->backend->close_slot(device->slots[i]);
    free(device->slots);
    free(device->backend);
    free(device);
}

const char *gk_device_name(const struct gk_device *device)
{
    return device->backend->name;
}

const char *gk_device_description(const struct gk_device *device)
{
    return device->description;
}

void gk_device_on_progress(struct gk_device *device, gk_progress_fn *progress, void *context)
{
    device->progress = progress;
    device->progress_context = context;
}
