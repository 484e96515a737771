#include "format/gguf/read.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "format/gguf/parse.h"

static int by_text(const void *a, const void *b)
{
    return gk_text_compare(*(const struct gk_text *)a, *(const struct gk_text *)b);
}

static int check_keys_differ(const struct gk_header *header, struct gk_error *err)
{
    size_t count = gk_metadata_count(&header->metadata);
    struct gk_text *names = calloc(count + 1, sizeof *names);
    int status = 0;

    if (!names)
        return gk_fail_memory(err);
    for (size_t i = 0; i < count; i++)
        names[i] = gk_metadata_key(&header->metadata, i)->name;
    qsort(names, count, sizeof *names, by_text);
    for (size_t i = 1; i < count && !status; i++)
        if (gk_text_compare(names[i - 1], names[i]) == 0)
            status = gk_fail(err, GK_EFORMAT, "%s: key %s: appears more than once; the file is damaged",
                             header->file.path, names[i].bytes);
    free(names);
    return status;
}

static int read_alignment(struct gk_header *header, struct gk_error *err)
{
    const struct gk_key *key = gk_metadata_find(&header->metadata, GK_KEY_ALIGNMENT);
    uint64_t alignment = GK_DEFAULT_ALIGNMENT;

    if (key && (!gk_value_unsigned(key->value, &alignment) || !alignment || alignment > UINT32_MAX))
        return gk_fail(err, GK_EFORMAT,
                       "%s: key %s: an alignment must be a positive 32-bit integer; the file is damaged",
                       header->file.path, key->name.bytes);
    header->file.alignment = (uint32_t)alignment;
    return 0;
}

/* Each shard has the key, so none is ever read by the rules of another version. */
static int check_tile_version(const struct gk_header *header, struct gk_error *err)
{
    uint64_t version = 0;

    gk_metadata_unsigned(&header->metadata, GK_KEY_TILE_VERSION, &version);
    if (version > GK_TILE_VERSION)
        return gk_fail(err, GK_EUNSUPPORTED,
                       "%s: has tile layout version %" PRIu64
                       ", and this ggufkit reads up to %u; use a newer one",
                       header->file.path, version, GK_TILE_VERSION);
    for (size_t i = 0; i < header->tensor_count; i++)
        if (header->tensors[i].layout == GK_LAYOUT_MMQ && (!version || header->file.big_endian))
            return gk_fail(err, GK_EFORMAT, "%s: tensor %s: is tiled, but %s; the file is damaged",
                           header->file.path, header->tensors[i].name.bytes,
                           version ? "tiles are never big-endian"
                                   : "no version is given in " GK_KEY_TILE_VERSION);
    return 0;
}

int gk_gguf_read_table(const struct gk_input *input, struct gk_header *header, struct gk_error *err)
{
    GK_TRY(gk_gguf_parse(input, header, err));
    GK_TRY(check_keys_differ(header, err));
    GK_TRY(read_alignment(header, err));
    GK_TRY(check_tile_version(header, err));
    for (size_t i = 0; i < header->tensor_count; i++)
        GK_TRY(gk_header_place(header, &header->tensors[i], err));
    return 0;
}

int gk_gguf_read(const struct gk_input *input, struct gk_header *header, struct gk_error *err)
{
    GK_TRY(gk_gguf_read_table(input, header, err));
    return gk_header_check_storage(header, err);
}
