#include "run/device.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/cores.h"
#include "base/error.h"
#include "base/number.h"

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
    uint64_t ordinal;

    if (strcasecmp(name, "cpu") == 0)
        return gk_cpu_open(NULL, threads, &device->backend, err);
    if (strncasecmp(name, "cpu:", 4) == 0)
        return gk_cpu_open(name + 4, threads, &device->backend, err);
    if (strcasecmp(name, "cuda") == 0)
        return open_cuda(0, threads, &device->backend, err);
    if (strncasecmp(name, "cuda:", 5) == 0 && gk_parse_unsigned(name + 5, INT_MAX, &ordinal))
        return open_cuda((int)ordinal, threads, &device->backend, err);
    return gk_fail(err, GK_EUSAGE, "'%s' is not a device; use auto, cpu, cuda or cuda:N", name);
}

static int set_up(struct gk_device *device, const char *name, unsigned threads, struct gk_error *err)
{
    device->threads = threads;
    device->is_automatic = strcasecmp(name, "auto") == 0;
    if (device->is_automatic) {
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

    int status = set_up(device, name, threads ? threads : gk_core_count(), err);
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

enum gk_phase gk_device_phase(const struct gk_device *device)
{
    return device->phase;
}

int gk_device_report(const struct gk_device *device, uint64_t done, uint64_t total, struct gk_error *err)
{
    if (!device->progress || device->progress(device->progress_context, done, total))
        return 0;
    return gk_fail(err, GK_ECANCELLED, "stopped before the end");
}
