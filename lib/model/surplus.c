/* Bytes past a file's data. A download that was restarted by appending has them, and its weights are
 * displaced by as much. */
#include <string.h>

#include "base/error.h"
#include "base/util.h"
#include "model/download.h"

/* Other readers of GGUF pass by a few stray bytes, and so files that have them are about. */
#define MOST_STRAY_BYTES 1024

static uint64_t padded_end(const struct gk_header *header)
{
    return gk_round_up(header->data_end, header->file.alignment);
}

static uint64_t surplus_of(const struct gk_header *header)
{
    return header->file.bytes - GK_MIN(padded_end(header), header->file.bytes);
}

/* Sets *AT to where a whole second copy starts, with or without its last padding, or to 0. */
static int find_restart(struct gk_reader *reader, const struct gk_shard *shard, uint64_t *at,
                        struct gk_error *err)
{
    const uint64_t sizes[] = { padded_end(&shard->header), shard->header.data_end };
    size_t size = GK_MIN(GK_START_BYTES, shard->header.data_end);
    uint8_t start[GK_START_BYTES], again[GK_START_BYTES];

    GK_TRY(gk_read(reader, &shard->input, 0, start, size, err));
    for (size_t i = 0; i < GK_COUNT(sizes); i++) {
        *at = shard->input.bytes - sizes[i];
        GK_TRY(gk_read(reader, &shard->input, *at, again, size, err));
        if (memcmp(start, again, size) == 0)
            return 0;
    }
    *at = 0;
    return 0;
}

static int judge(struct gk_reader *reader, const struct gk_shard *shard, uint64_t restart, bool allows_stray,
                 struct gk_error *err)
{
    const struct gk_header *header = &shard->header;
    uint64_t end = header->file.bytes;

    if (restart)
        return gk_fail(err, GK_EVALUE,
                       "%s: has %" PRIu64 " surplus bytes, and starts again at byte %" PRIu64
                       ", as when a download is restarted by appending; delete it and download it again",
                       header->file.path, surplus_of(header), restart);
    if (allows_stray) {
        GK_TRY(gk_skip_zeros_back(reader, &shard->input, padded_end(header), &end, err));
        if (end - padded_end(header) <= (header->file.is_safetensors ? 0 : MOST_STRAY_BYTES))
            return 0;
    }
    return gk_fail(err, GK_EVALUE,
                   "%s: has %" PRIu64
                   " surplus bytes after its last tensor, so its weights may be displaced; download "
                   "it again, or if it is meant to have them, cut a copy to %" PRIu64 " bytes",
                   header->file.path, surplus_of(header), padded_end(header));
}

static int check_files(const struct gk_model *model, bool allows_stray, struct gk_error *err)
{
    struct gk_reader reader = { 0 };
    int status = 0;

    for (size_t i = 0; !status && i < model->shard_count; i++) {
        uint64_t restart;

        if (!surplus_of(&model->shards[i].header))
            continue;
        status = find_restart(&reader, &model->shards[i], &restart, err);
        if (!status)
            status = judge(&reader, &model->shards[i], restart, allows_stray, err);
    }
    gk_reader_close(&reader);
    return status;
}

int gk_model_check_surplus(const struct gk_model *model, struct gk_error *err)
{
    return check_files(model, false, err);
}

int gk_model_check_source(const struct gk_model *model, struct gk_error *err)
{
    GK_TRY(check_files(model, true, err));
    return gk_model_check_filled(model, err);
}

/* A second copy starts as far in as there are surplus bytes, and a stream may have only so many. */
int gk_watch_for_restart(struct gk_restart_watch *watch, const struct gk_input *input, uint64_t bytes,
                         struct gk_error *err)
{
    struct gk_reader reader = { 0 };
    uint8_t piece[1 << 14];

    while (watch->searched <= GK_MOST_TRAILING_BYTES && watch->searched + GK_START_BYTES <= bytes) {
        size_t size = GK_MIN(sizeof piece, bytes - watch->searched);

        GK_TRY(gk_read(&reader, input, watch->searched, piece, size, err));
        if (!watch->searched)
            memcpy(watch->start, piece, GK_START_BYTES);
        for (uint8_t *at = piece;
             (at = memmem(at, size - (size_t)(at - piece), watch->start, GK_START_BYTES)); at++)
            watch->found = watch->searched + (size_t)(at - piece);
        watch->searched += size - (GK_START_BYTES - 1);
    }
    return 0;
}

int gk_check_arrived_surplus(const struct gk_shard *shard, const struct gk_restart_watch *watch,
                             bool allows_stray, struct gk_error *err)
{
    const struct gk_header *header = &shard->header;
    uint64_t copy = header->file.bytes - watch->found;
    bool is_restart = copy == padded_end(header) || copy == header->data_end;

    return surplus_of(header)
               ? judge(&(struct gk_reader){ 0 }, shard, is_restart ? watch->found : 0, allows_stray, err)
               : 0;
}
