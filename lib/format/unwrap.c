/* Peels an input by its content, each layer a stream over the one below. What cannot be read in place is
 * spooled, so that the rest of the library can read at any offset, unless the caller lets it stream. */
#include "format/unwrap.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"
#include "base/util.h"
#include "format/foreign.h"
#include "format/formats.h"
#include "format/gguf/magic.h"
#include "format/gguf/shards.h"
#include "format/hf/archived.h"
#include "format/shard_names.h"

/* A file can be made to hold itself. */
#define MOST_LAYERS 4

struct unwrapping {
    struct gk_store *store;
    const struct gk_open_options *options;
    gk_take_fn *take;
    gk_take_folder_fn *take_folder;
    void *context;
    unsigned layers;
    const char *archive;
    char *first_member;       /* that was taken */
    char *wrapped_member;     /* the first that was passed by, and may hold a model */
    struct gk_folder members; /* that may turn out to be a folder's */
};

typedef int decompressor_fn(struct gk_stream *below, gk_stream_fn *use, void *context, struct gk_error *err);

/* NULL if it is not compressed. zstd may have a skippable frame first. */
static decompressor_fn *decompressor_for(struct gk_text start)
{
    if (gk_text_starts_with(start, "\x1f\x8b"))
        return gk_with_gunzipped;
    if (gk_text_starts_with(start, "\x28\xb5\x2f\xfd") || gk_text_has_at(start, 1, "\x2a\x4d\x18"))
        return gk_with_unzstd;
    return gk_text_starts_with(start, "\3757zX") ? gk_with_unxz : NULL;
}

bool gk_is_compressed(struct gk_text start)
{
    return decompressor_for(start) != NULL;
}

static bool is_archive(struct gk_text start)
{
    return gk_text_has_at(start, 257, "ustar") || gk_text_starts_with(start, "PK\3\4");
}

/* The header is read as if the file went on for ever. A tensor of an unknown type may be as large as any. */
static int find_end(const struct gk_input *start, const struct gk_open_options *options, uint64_t *end,
                    struct gk_error *err)
{
    struct gk_input endless = gk_input_range(start, 0, INT64_MAX);
    struct gk_header header;
    char bytes[GK_SNIFF_BYTES];
    struct gk_text text;

    GK_TRY(gk_input_sniff(start, bytes, &text, err));

    const struct gk_format *format = gk_format_of(text, options);
    if (!format) {
        *end = 1;
        return 0;
    }

    int status = format->read_header(&endless, options, &header, err);
    *end = status ? 0 : header.table_end + header.file.alignment;
    for (const struct gk_tensor *tensor = header.tensors;
         !status && tensor < header.tensors + header.tensor_count; tensor++)
        *end = GK_MAX(*end, tensor->offset +
                                (tensor->type ? tensor->stored_bytes : tensor->weights * sizeof(double)));
    gk_header_free(&header);
    return status;
}

static int take_stream(struct unwrapping *unwrapping, const struct gk_format *format,
                       struct gk_stream *stream, const char *name, struct gk_error *err)
{
    struct gk_input input = { 0 };
    int status =
        gk_spool_keep(&unwrapping->store->spool, stream, name, unwrapping->options, find_end, &input, err);

    input.is_member = unwrapping->archive != NULL;
    if (!status)
        return unwrapping->take(unwrapping->context, format, input, err);
    gk_input_free(&input);
    return status;
}

static int take_feed(struct unwrapping *unwrapping, struct gk_stream *stream, struct gk_error *err)
{
    struct gk_store *store = unwrapping->store;
    struct gk_input input = { 0 };

    GK_TRY(gk_feed_create(stream, unwrapping->options, find_end, &store->feed, err));

    struct gk_input arriving = gk_feed_input(store->feed);
    int status = gk_gguf_size_to_come(&arriving, &store->spool.why, err);
    if (status == GK_ETRUNCATED && store->feed->has_ended) {
        arriving = gk_feed_input(store->feed);
        status = gk_gguf_size_to_come(&arriving, &store->spool.why, err);
    }
    store->feed->is_opening = store->may_stream = false;
    if (store->feed->has_ended)
        arriving.bytes = store->feed->head.size;

    /* What a damaged header seems to say is less telling than a checksum, so some more is unpacked. */
    if (gk_blames_content(status) || (!status && store->spool.why))
        status = gk_feed_spool(store->feed, &store->spool, &input, err);
    else if (!status)
        status = gk_input_copy(&arriving, &input, err);
    if (!status)
        return unwrapping->take(unwrapping->context, &gk_gguf_format, input, err);
    gk_input_free(&input);
    return status;
}

static const char *short_name(const struct gk_stream *member)
{
    return member->name + (strncmp(member->name, "./", 2) ? 0 : 2);
}

/* NULL for a member that is passed by. */
static const struct gk_format *format_of_member(struct unwrapping *unwrapping, struct gk_text start)
{
    const struct gk_format *format = gk_format_of(start, unwrapping->options);

    /* A checkpoint may lie beside the GGUF file that was made from it, so it has to be asked for. */
    if (format && (format->has_keys || unwrapping->options->architecture || unwrapping->options->member))
        return format;
    unwrapping->store->has_other_members = true;
    return NULL;
}

static int note_member(struct unwrapping *unwrapping, const char *name, struct gk_error *err)
{
    if (unwrapping->first_member && !gk_name_one_model(unwrapping->first_member, name))
        return gk_fail(err, GK_EFORMAT,
                       "%s: holds more than one model, such as %s and %s; choose one with --member",
                       unwrapping->archive, unwrapping->first_member, name);
    return unwrapping->first_member || (unwrapping->first_member = strdup(name)) ? 0 : gk_fail_memory(err);
}

/* A member's name is only ever shown and compared. */
static int take_member(void *context, struct gk_stream *member, struct gk_error *err)
{
    struct unwrapping *unwrapping = context;
    const char *name = short_name(member);
    struct gk_text start;
    char *shown;

    GK_TRY(gk_stream_sniff(member, &start, err));
    if (!unwrapping->wrapped_member && (gk_is_compressed(start) || is_archive(start)) &&
        !(unwrapping->wrapped_member = strdup(name)))
        return gk_fail_memory(err);

    const struct gk_format *format = format_of_member(unwrapping, start);
    if (!format)
        return 0;
    GK_TRY(note_member(unwrapping, name, err));
    if (asprintf(&shown, "%s(%s)", unwrapping->archive, name) < 0)
        return gk_fail_memory(err);

    int status = take_stream(unwrapping, format, member, shown, err);
    free(shown);
    return status;
}

/* Other compressed members may be of any size, or damaged, and are not opened. */
static bool is_named_as_model(const struct unwrapping *unwrapping, const char *name)
{
    return unwrapping->options->member || strcasestr(gk_base_name(name), ".gguf") ||
           (unwrapping->options->architecture && strcasestr(gk_base_name(name), ".safetensors"));
}

static int visit_member(void *context, struct gk_stream *member, struct gk_error *err)
{
    struct unwrapping *unwrapping = context;
    const char *wanted = unwrapping->options->member, *name = short_name(member);
    struct gk_text start;

    if (unwrapping->take_folder && !unwrapping->first_member &&
        gk_may_be_in_folder(name, unwrapping->options)) {
        GK_TRY(gk_stream_sniff(member, &start, err));
        if (!gk_text_starts_with(start, GK_MAGIC) && !gk_is_compressed(start))
            return gk_keep_member(&unwrapping->members, &unwrapping->store->spool, unwrapping->archive, name,
                                  member, unwrapping->options, err);
    }
    if (wanted && !gk_name_one_model(wanted, member->name) && !gk_name_one_model(wanted, name) &&
        !gk_name_one_model(wanted, gk_base_name(name)))
        return 0;
    GK_TRY(gk_stream_sniff(member, &start, err));

    decompressor_fn *decompress = decompressor_for(start);
    if (decompress && !gk_format_of(start, unwrapping->options) && is_named_as_model(unwrapping, name))
        return decompress(member, take_member, context, err);
    return take_member(context, member, err);
}

/* What was kept for a folder that the archive does not have counts as any other member. */
static int take_kept(struct unwrapping *unwrapping, const struct gk_folder_file *file, struct gk_error *err)
{
    char bytes[GK_SNIFF_BYTES];
    struct gk_text start = { "", 0 };
    struct gk_input input;

    if (file->input.bytes)
        GK_TRY(gk_input_sniff(&file->input, bytes, &start, err));

    const struct gk_format *format = format_of_member(unwrapping, start);
    if (!format)
        return 0;
    GK_TRY(note_member(unwrapping, file->name, err));
    GK_TRY(gk_input_copy(&file->input, &input, err));
    return unwrapping->take(unwrapping->context, format, input, err);
}

static int open_archive(struct unwrapping *unwrapping, struct gk_stream *stream, struct gk_error *err)
{
    const char *wanted = unwrapping->options->member;
    bool has_folder = false;

    unwrapping->archive = stream->name;
    GK_TRY(gk_for_each_member(stream, visit_member, unwrapping, err));
    if (!unwrapping->first_member)
        GK_TRY(gk_narrow_to_folder(&unwrapping->members, &has_folder, err));
    if (has_folder) {
        GK_TRY(gk_stream_drain(stream, err));
        return unwrapping->take_folder(unwrapping->context, &unwrapping->members, err);
    }
    for (size_t i = 0; gk_folder_file(&unwrapping->members, i); i++)
        GK_TRY(take_kept(unwrapping, gk_folder_file(&unwrapping->members, i), err));
    if (unwrapping->first_member)
        return gk_stream_drain(stream, err);
    if (unwrapping->wrapped_member)
        return gk_fail(err, GK_EUNSUPPORTED,
                       "%s: has no GGUF file, unless within its member %s, which is compressed or an archive "
                       "itself; extract that first",
                       stream->name, unwrapping->wrapped_member);
    if (wanted)
        return gk_fail(err, GK_EFORMAT, "%s: has no model named %s; check --member", stream->name, wanted);
    return gk_fail(err, GK_EFORMAT,
                   "%s: the archive has no GGUF file, nor a folder with config.json and weights; for other "
                   "safetensors in it use --member or --arch, and convert a "
                   "PyTorch checkpoint first",
                   stream->name);
}

static int unwrap(void *context, struct gk_stream *stream, struct gk_error *err)
{
    struct unwrapping *unwrapping = context;
    struct gk_text start;

    if (unwrapping->layers++ > MOST_LAYERS)
        return gk_fail(err, GK_ELIMIT, "%s: is wrapped more than %d times; unpack it first", stream->name,
                       MOST_LAYERS);
    GK_TRY(gk_stream_sniff(stream, &start, err));

    const struct gk_format *format = gk_format_of(start, unwrapping->options);
    if (format == &gk_gguf_format && unwrapping->store->may_stream && !stream->whole)
        return take_feed(unwrapping, stream, err);
    if (format)
        return take_stream(unwrapping, format, stream, stream->name, err);
    if (is_archive(start))
        return open_archive(unwrapping, stream, err);

    decompressor_fn *decompress = decompressor_for(start);
    if (decompress)
        return decompress(stream, unwrap, context, err);
    format = gk_format_of_named(start, unwrapping->options);
    if (format)
        return take_stream(unwrapping, format, stream, stream->name, err);
    return gk_refuse_foreign(stream->name, start, err);
}

static int open_directory(struct unwrapping *unwrapping, const char *path, struct gk_error *err)
{
    GK_TRY(gk_folder_open(&unwrapping->members, path, unwrapping->options, err));
    return unwrapping->take_folder(unwrapping->context, &unwrapping->members, err);
}

int gk_unwrap(struct gk_store *store, const char *path, const char *location,
              const struct gk_open_options *options, gk_take_fn *take, gk_take_folder_fn *take_folder,
              void *context, struct gk_error *err)
{
    struct unwrapping unwrapping = {
        .store = store, .options = options, .take = take, .take_folder = take_folder, .context = context
    };
    struct stat file;
    int status = take_folder && strcmp(path, "-") != 0 && stat(location, &file) == 0 && S_ISDIR(file.st_mode)
                     ? open_directory(&unwrapping, path, err)
                     : gk_store_open(store, path, location, unwrap, &unwrapping, err);

    gk_folder_free(&unwrapping.members);
    free(unwrapping.first_member);
    free(unwrapping.wrapped_member);
    return status;
}
