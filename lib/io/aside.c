#include "io/aside.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/util.h"

/* Only whole blocks of a file can be given back. */
#define BLOCK_BYTES 4096

int gk_aside_open(struct gk_aside *aside, uint64_t most_on_disk, struct gk_error *err)
{
    uint64_t place = 0;

    for (size_t i = 0; i < aside->count; i++) {
        aside->ranges[i].place = place;
        place += aside->ranges[i].is_on_disk ? gk_round_up(aside->ranges[i].bytes, BLOCK_BYTES) : 0;
    }
    if (!place)
        return 0;
    GK_TRY(gk_spool_open(&aside->file, aside->name, aside->options, err));
    return gk_spool_check_room(&aside->file, aside->name, aside->options, most_on_disk, most_on_disk, err);
}

static int keep(struct gk_aside *aside, struct gk_kept_range *range, uint64_t at, const uint8_t *bytes,
                size_t size, struct gk_error *err)
{
    if (range->is_on_disk)
        return gk_spool_write(&aside->file, aside->name, aside->options, range->place + at, bytes, size, err);
    if (!range->memory && !(range->memory = malloc(range->bytes)))
        return gk_fail_memory(err);
    memcpy(range->memory + at, bytes, size);
    return 0;
}

int gk_aside_take(struct gk_aside *aside, uint64_t offset, const uint8_t *bytes, size_t size,
                  struct gk_error *err)
{
    for (; aside->passed < aside->count && aside->ranges[aside->passed].offset < offset + size;
         aside->passed++) {
        struct gk_kept_range *range = &aside->ranges[aside->passed];
        uint64_t start = GK_MAX(offset, range->offset),
                 end = GK_MIN(offset + size, range->offset + range->bytes);

        if (!range->is_dropped)
            GK_TRY(keep(aside, range, start - range->offset, bytes + (start - offset), end - start, err));
        if (end < range->offset + range->bytes)
            break;
    }
    return 0;
}

static int against_range(const void *offset, const void *element)
{
    const struct gk_kept_range *range = element;
    uint64_t at = *(const uint64_t *)offset;

    return at < range->offset ? -1 : at - range->offset >= range->bytes;
}

struct gk_kept_range *gk_aside_find(const struct gk_aside *aside, uint64_t offset, uint64_t size)
{
    struct gk_kept_range *range =
        aside->count ? bsearch(&offset, aside->ranges, aside->count, sizeof *range, against_range) : NULL;

    return range && !range->is_dropped && offset + size <= range->offset + range->bytes ? range : NULL;
}

int gk_aside_read(const struct gk_aside *aside, const struct gk_kept_range *range, uint64_t offset, void *out,
                  size_t size, struct gk_error *err)
{
    if (range->is_on_disk)
        return gk_read_at(aside->file.fd, aside->name, range->place + (offset - range->offset), out, size,
                          err);
    memcpy(out, range->memory + (offset - range->offset), size);
    return 0;
}

/* A file system that cannot punch holes keeps the bytes until the end. */
void gk_aside_drop(const struct gk_aside *aside, struct gk_kept_range *range)
{
    if (range->is_on_disk)
        (void)!fallocate(aside->file.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)range->place,
                         (off_t)gk_round_up(range->bytes, BLOCK_BYTES));
    free(range->memory);
    range->memory = NULL;
    range->is_dropped = true;
}

void gk_aside_free(struct gk_aside *aside)
{
    for (size_t i = 0; i < aside->count; i++)
        free(aside->ranges[i].memory);
    free(aside->ranges);
    gk_spool_close(&aside->file);
}
