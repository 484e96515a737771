#include "eval/reader.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/error.h"
#include "base/text.h"
#include "base/util.h"

#define PASSAGE_BYTES ((size_t)1 << 14)
#define DIGEST_BYTES ((size_t)1 << 12)
#define MOST_LINE_BYTES ((size_t)64 << 20)
#define JSON_FLAGS (JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL)
#define BLANKS " \t\r\n"

static struct gk_text unread(const struct gk_text_reader *reader)
{
    return (struct gk_text){ (const char *)reader->pending.bytes + reader->start,
                             reader->pending.size - reader->start };
}

static struct gk_text take(struct gk_text_reader *reader, size_t size)
{
    struct gk_text text = { unread(reader).bytes, size };

    reader->start += size;
    reader->taken += size;
    return text;
}

static int read_block(struct gk_text_reader *reader, struct gk_error *err)
{
    struct gk_buffer *pending = &reader->pending;

    if (reader->start)
        memmove(pending->bytes, pending->bytes + reader->start, pending->size -= reader->start);
    reader->start = 0;

    uint8_t *block = gk_buffer_extend(pending, PASSAGE_BYTES), *end = block;
    if (!block)
        return gk_fail_memory(err);

    ssize_t got = TEMP_FAILURE_RETRY(read(reader->fd, block, PASSAGE_BYTES));
    if (got < 0)
        return gk_fail_errno(err, "%s", reader->path);
    if (memchr(block, 0, (size_t)got))
        return gk_fail(err, GK_EFORMAT,
                       "%s: has NUL bytes, so it is UTF-16, compressed or not text; save it as plain UTF-8",
                       reader->path);
    for (const uint8_t *c = block; c < block + got; c++) {
        end -= *c == '\n' && end > pending->bytes && end[-1] == '\r';
        *end++ = *c;
    }
    pending->size = (size_t)(end - pending->bytes);
    reader->is_drained = !got;
    return 0;
}

static int read_ahead(struct gk_text_reader *reader, size_t size, struct gk_error *err)
{
    while (!reader->is_drained && reader->pending.size - reader->start < size)
        GK_TRY(read_block(reader, err));
    return 0;
}

/* Where the line ends that goes on at FROM in what is unread, or a place past MOST_LINE_BYTES. */
static int find_line_end(struct gk_text_reader *reader, size_t from, size_t *end, struct gk_error *err)
{
    for (;;) {
        struct gk_text text = unread(reader);
        const char *newline = memchr(text.bytes + from, '\n', text.size - from);

        *end = newline ? (size_t)(newline + 1 - text.bytes) : text.size;
        if (newline || reader->is_drained || *end > MOST_LINE_BYTES)
            return 0;
        /* A last CR may give its place to the LF that follows. */
        from = *end - (*end > 0);
        GK_TRY(read_block(reader, err));
    }
}

static size_t count_blanks(struct gk_text text)
{
    size_t count = 0;

    while (count < text.size && strchr(BLANKS, text.bytes[count]))
        count++;
    return count;
}

static bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');

    return dot && strcasecmp(dot, extension) == 0;
}

/* Under any other name, it is JSON Lines if its first line is a JSON object, or a list of them. */
static int find_form(struct gk_text_reader *reader, struct gk_error *err)
{
    size_t blanks = count_blanks(unread(reader)), size;

    reader->is_json = has_extension(reader->path, ".jsonl") || has_extension(reader->path, ".ndjson") ||
                      has_extension(reader->path, ".json");
    if (reader->is_json || blanks == unread(reader).size || !strchr("{[", unread(reader).bytes[blanks]))
        return 0;
    GK_TRY(find_line_end(reader, blanks, &size, err));

    json_t *first = json_loadb(unread(reader).bytes, size, JSON_FLAGS, NULL);
    reader->is_json = json_is_object(first) || json_is_object(json_array_get(first, 0));
    json_decref(first);
    return 0;
}

int gk_text_reader_open(struct gk_text_reader *reader, const char *path, struct gk_error *err)
{
    int fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC) : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);

    *reader = (struct gk_text_reader){ .path = path, .fd = fd };
    if (fd < 0 || fstat(fd, &reader->identity))
        return gk_fail_errno(err, "%s", path);
    GK_TRY(read_ahead(reader, 2 * DIGEST_BYTES, err));
    take(reader, gk_byte_order_mark(unread(reader)));
    if (reader->is_drained && count_blanks(unread(reader)) == unread(reader).size)
        return gk_fail(err, GK_EUSAGE, "%s: has no text in it", path);

    struct gk_text start = { unread(reader).bytes, GK_MIN(unread(reader).size, DIGEST_BYTES) };
    struct gk_digest digest = gk_digest_begin();
    while (start.size && strchr(BLANKS, start.bytes[start.size - 1]))
        start.size--;
    gk_digest_add(&digest, start.bytes, start.size);
    GK_TRY(gk_digest_end(&digest, reader->digest, err));
    return find_form(reader, err);
}

void gk_text_reader_close(struct gk_text_reader *reader)
{
    if (reader->path && reader->fd >= 0)
        close(reader->fd);
    json_decref(reader->record);
    gk_buffer_free(&reader->pending);
    gk_buffer_free(&reader->turns);
}

/* Plain text */

static bool is_in_word(char c)
{
    return isalnum((unsigned char)c) || c & 0x80;
}

/* Where no token spans the cut: at a space between words, or else at the start of a line. */
static size_t find_cut(const char *text)
{
    size_t cut = PASSAGE_BYTES;

    for (size_t at = cut; at > PASSAGE_BYTES / 2; at--)
        if (text[at] == ' ' && is_in_word(text[at - 1]) && is_in_word(text[at + 1]))
            return at;
    for (size_t at = cut; at > PASSAGE_BYTES / 2; at--)
        if (text[at - 1] == '\n' && is_in_word(text[at]))
            return at;
    while (cut > PASSAGE_BYTES - 3 && (text[cut] & 0xc0) == 0x80)
        cut--;
    return cut;
}

static int next_plain(struct gk_text_reader *reader, struct gk_passage *out, struct gk_error *err)
{
    GK_TRY(read_ahead(reader, 2 * PASSAGE_BYTES, err));

    struct gk_text text = unread(reader);
    out->is_past_end = !text.size;
    out->ends_document = text.size < 2 * PASSAGE_BYTES;
    out->text = take(reader, out->ends_document ? text.size : find_cut(text.bytes));
    /* As llama.cpp's tools read a file. */
    out->text.size -= out->ends_document && gk_text_ends_with(out->text, "\n");
    out->text.size -= out->ends_document && gk_text_ends_with(out->text, "\r");
    reader->has_invalid_utf8 |= !gk_is_utf8(out->text);
    return 0;
}

/* JSON Lines */

static int refuse_line(const struct gk_text_reader *reader, const char *why, struct gk_error *err)
{
    return gk_fail(err, GK_EFORMAT, "%s: line %" PRIu64 ": %s", reader->path, reader->line, why);
}

/* Content may be a list of parts, which becomes the string of their texts. */
static const char *content_of(json_t *message)
{
    json_t *content = json_object_get(message, "content"), *part;
    struct gk_buffer joined = { 0 };
    size_t index;

    if (!json_is_array(content))
        return json_is_null(content) ? "" : json_string_value(content);
    json_array_foreach(content, index, part)
    {
        const json_t *text = json_object_get(part, "text");

        if (json_is_string(text))
            gk_buffer_append(&joined, json_string_value(text), json_string_length(text));
    }
    content = joined.failed ? NULL : json_stringn(joined.size ? (const char *)joined.bytes : "", joined.size);
    gk_buffer_free(&joined);
    return json_object_set_new(message, "content", content) ? NULL : json_string_value(content);
}

/* Templates know these only in lower case. */
static const char *role_of(const json_t *message)
{
    static const char *const known[] = { "system", "user", "assistant" };
    const char *role = json_string_value(json_object_get(message, "role"));

    for (size_t i = 0; role && i < GK_COUNT(known); i++)
        if (strcasecmp(role, known[i]) == 0)
            return known[i];
    return role;
}

static int read_chat(struct gk_text_reader *reader, const json_t *messages, struct gk_passage *out,
                     struct gk_error *err)
{
    json_t *message;
    size_t index;

    reader->turns.size = 0;
    json_array_foreach(messages, index, message)
    {
        struct gk_chat_turn turn = { role_of(message), content_of(message) };

        if (!turn.role || !turn.content)
            return refuse_line(reader, "each message needs a \"role\" and a \"content\"", err);
        gk_buffer_append(&reader->turns, &turn, sizeof turn);
    }
    out->turns = (const struct gk_chat_turn *)reader->turns.bytes;
    out->turn_count = json_array_size(messages);
    out->text = gk_text_of("");
    return reader->turns.failed ? gk_fail_memory(err) : 0;
}

static int read_record(struct gk_text_reader *reader, struct gk_text line, struct gk_passage *out,
                       struct gk_error *err)
{
    json_error_t fault;

    json_decref(reader->record);
    reader->record = json_loadb(line.bytes, line.size, JSON_FLAGS, &fault);
    if (!reader->record)
        return gk_fail(err, GK_EFORMAT,
                       "%s: line %" PRIu64 ": %s; JSON Lines has one whole value on each line", reader->path,
                       reader->line, fault.text);

    const json_t *record = reader->record;
    const json_t *messages = json_is_object(record) ? json_object_get(record, "messages") : record;
    const json_t *text = json_is_object(record) ? json_object_get(record, "text") : record;
    if (json_is_array(messages))
        return read_chat(reader, messages, out, err);
    if (!json_is_string(text))
        return refuse_line(reader, "has neither a string \"text\" nor a list of \"messages\"", err);
    out->text = (struct gk_text){ json_string_value(text), json_string_length(text) };
    return 0;
}

static int next_json(struct gk_text_reader *reader, struct gk_passage *out, struct gk_error *err)
{
    out->ends_document = true;
    for (;;) {
        size_t size;

        GK_TRY(find_line_end(reader, 0, &size, err));
        out->is_past_end = !size;
        if (!size)
            return 0;
        reader->line++;
        if (size > MOST_LINE_BYTES)
            return refuse_line(reader, "is longer than 64 MiB; cut it into several texts", err);

        struct gk_text line = take(reader, size);
        /* Files that were joined with cat keep their marks. */
        size_t mark = gk_byte_order_mark(line);
        line = (struct gk_text){ line.bytes + mark, line.size - mark };
        if (count_blanks(line) < line.size)
            return read_record(reader, line, out, err);
    }
}

int gk_text_reader_next(struct gk_text_reader *reader, struct gk_passage *out, struct gk_error *err)
{
    *out = (struct gk_passage){ 0 };
    return reader->is_json ? next_json(reader, out, err) : next_plain(reader, out, err);
}
