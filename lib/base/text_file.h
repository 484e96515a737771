/* Reading a small text file, or a pipe, as any editor saves it. */
#ifndef GK_BASE_TEXT_FILE_H
#define GK_BASE_TEXT_FILE_H

#include "base/buffer.h"

/* *OUT is a string to be freed, with no byte order mark, and with LF for CRLF. Unless IDENTITIES is NULL, the
 * file's struct stat is appended to it. */
int gk_read_text_file(const char *path, size_t most_bytes, struct gk_buffer *identities, char **out,
                      struct gk_error *err);

/* Does the same to a string in place, and returns it. */
char *gk_make_text_plain(char *text);

#endif
