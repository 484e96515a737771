/* Reads one text, plain or JSON Lines, a passage at a time, so that its size does not matter. */
#ifndef GK_EVAL_READER_H
#define GK_EVAL_READER_H

#include <jansson.h>
#include <sys/stat.h>

#include "base/buffer.h"

struct gk_chat_turn {
    const char *role, *content;
};

/* It lasts until the next is read. A plain file is one document of many passages, and a line of JSON is a
 * document of one. */
struct gk_passage {
    struct gk_text text;
    const struct gk_chat_turn *turns; /* instead of text, for a chat */
    size_t turn_count;
    bool ends_document;
    bool is_past_end; /* and then there is nothing else */
};

struct gk_text_reader {
    const char *path;
    int fd;
    struct stat identity;
    char digest[GK_SHA256_SIZE]; /* of its start, as gguf-calibration(5) has it */
    bool is_json, is_drained, has_invalid_utf8;
    uint64_t line;  /* of JSON: the last one read */
    uint64_t taken; /* bytes that have been given out */

    struct gk_buffer pending; /* with no byte order mark, and LF for CRLF */
    size_t start;             /* of what has not been given out */
    json_t *record;
    struct gk_buffer turns;
};

/* PATH may be a pipe, or "-". On failure the reader still needs closing. */
int gk_text_reader_open(struct gk_text_reader *reader, const char *path, struct gk_error *err);
int gk_text_reader_next(struct gk_text_reader *reader, struct gk_passage *out, struct gk_error *err);
void gk_text_reader_close(struct gk_text_reader *reader);

#endif
