#include "io/gzip_writer.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/error.h"
#include "base/util.h"

#define BLOCK_BYTES ((size_t)1 << 20)
#define RAW_DEFLATE (-15)
#define MEMORY_LEVEL 9

struct gk_gzip_block {
    struct gk_gzip_block *next;
    uint64_t number;
    size_t size;
    bool is_last;
    uint8_t bytes[BLOCK_BYTES], packed[BLOCK_BYTES + BLOCK_BYTES / 4];
};

static int start_block(struct gk_gzip_writer *writer, struct gk_error *err)
{
    if (writer->filling)
        return 0;
    writer->filling = malloc(sizeof *writer->filling);
    if (!writer->filling)
        return gk_fail_memory(err);
    memset(writer->filling, 0, offsetof(struct gk_gzip_block, bytes));
    writer->filling->number = writer->blocks++;
    return 0;
}

static void hand_over(struct gk_gzip_writer *writer, struct gk_gzip_work *work)
{
    *(work->last ? &work->last->next : &work->first) = writer->filling;
    work->last = writer->filling;
    writer->filling = NULL;
}

int gk_gzip_add(struct gk_gzip_writer *writer, const uint8_t *bytes, size_t size, struct gk_gzip_work *work,
                struct gk_error *err)
{
    for (size_t taken; size; bytes += taken, size -= taken) {
        GK_TRY(start_block(writer, err));
        taken = GK_MIN(size, BLOCK_BYTES - writer->filling->size);
        memcpy(writer->filling->bytes + writer->filling->size, bytes, taken);
        writer->filling->size += taken;
        if (writer->filling->size == BLOCK_BYTES)
            hand_over(writer, work);
    }
    return 0;
}

int gk_gzip_end(struct gk_gzip_writer *writer, struct gk_gzip_work *work, struct gk_error *err)
{
    GK_TRY(start_block(writer, err));
    writer->filling->is_last = true;
    hand_over(writer, work);
    return 0;
}

/* Weights have no repeats to find, so only runs are looked for. */
static int deflate_block(struct gk_gzip_block *block, size_t *packed, struct gk_error *err)
{
    z_stream stream = { .next_in = block->bytes,
                        .avail_in = (uInt)block->size,
                        .next_out = block->packed,
                        .avail_out = sizeof block->packed };

    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, RAW_DEFLATE, MEMORY_LEVEL, Z_RLE) != Z_OK)
        return gk_fail_memory(err);

    bool done = deflate(&stream, block->is_last ? Z_FINISH : Z_SYNC_FLUSH) ==
                    (block->is_last ? Z_STREAM_END : Z_OK) &&
                stream.avail_out;
    *packed = stream.total_out;
    deflateEnd(&stream);
    return done ? 0 : gk_fail(err, GK_ESYSTEM, "zlib could not compress a block");
}

static int write_block(struct gk_gzip_writer *writer, struct gk_gzip_block *block, struct gk_tail *tail,
                       struct gk_error *err)
{
    /* No name and no time, so that the file repeats. */
    static const uint8_t header[] = { 0x1f, 0x8b, Z_DEFLATED, 0, 0, 0, 0, 0, 0, 255 };
    uLong crc = crc32(0, block->bytes, (uInt)block->size);
    size_t packed;

    GK_TRY(deflate_block(block, &packed, err));
    if (!gk_turn_await(&writer->turns, block->number))
        return 0;
    if (!block->number)
        GK_TRY(gk_tail_append(tail, header, sizeof header, err));
    GK_TRY(gk_tail_append(tail, block->packed, packed, err));
    writer->crc = (uint32_t)crc32_combine(writer->crc, crc, (z_off_t)block->size);
    writer->length += (uint32_t)block->size;
    if (block->is_last)
        GK_TRY(gk_tail_append(tail, (uint32_t[]){ writer->crc, writer->length }, 2 * sizeof(uint32_t), err));
    gk_turn_pass(&writer->turns, block->number + 1);
    return 0;
}

int gk_gzip_compress(struct gk_gzip_writer *writer, struct gk_gzip_work work, struct gk_tail *tail,
                     struct gk_error *err)
{
    int status = 0;

    for (struct gk_gzip_block *block = work.first, *next; block; block = next) {
        next = block->next;
        if (!status)
            status = write_block(writer, block, tail, err);
        free(block);
    }
    return status;
}
