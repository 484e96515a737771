#include "common/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/tool.h"

static ssize_t extend_draft(void *cookie, const char *bytes, size_t size)
{
    struct draft *draft = cookie;

    draft->text = allocated(realloc(draft->text, draft->size + size + 1));
    memcpy(draft->text + draft->size, bytes, size);
    draft->text[draft->size += size] = '\0';
    return (ssize_t)size;
}

/* A stream from open_memstream would drop text in silence if memory ran out. */
FILE *begin_draft(struct draft *draft)
{
    *draft = (struct draft){ .text = allocated(strdup("")) };
    return draft->out = allocated(fopencookie(draft, "w", (cookie_io_functions_t){ .write = extend_draft }));
}

char *end_draft(struct draft *draft)
{
    fclose(draft->out);
    return draft->text;
}

int save_draft(struct draft *draft, const char *path, unsigned flags, struct gk_error *err)
{
    char *text = end_draft(draft);
    int status = gk_write_file(path, text, draft->size, flags & GK_CONVERT_SYNC, err);

    free(text);
    return status;
}

static int copy_text(FILE *in, const char *path, size_t most_bytes, FILE *out, struct gk_error *err)
{
    char piece[4096];

    for (size_t got, total = 0; (got = fread(piece, 1, sizeof piece, in));) {
        if (memchr(piece, '\0', got))
            return fail(err, GK_EFORMAT, "%s: is UTF-16, or not text; save it as UTF-8", path);
        if ((total += got) > most_bytes)
            return fail(err, GK_ELIMIT, "%s: exceeds the limit of %zu bytes", path, most_bytes);
        fwrite(piece, 1, got, out);
    }
    return ferror(in) ? fail_for_errno(err, path) : 0;
}

int read_text(const char *path, size_t most_bytes, char **out, struct gk_error *err)
{
    FILE *in = fopen(path, "re");
    struct draft draft;

    *out = NULL;
    if (!in)
        return fail_for_errno(err, path);

    int status = copy_text(in, path, most_bytes, begin_draft(&draft), err);
    char *text = end_draft(&draft);
    fclose(in);
    if (status)
        free(text);
    else
        *out = text;
    return status;
}

int read_text_if_any(const char *path, size_t most_bytes, char **out, struct gk_error *err)
{
    *out = NULL;
    if (access(path, F_OK) && (errno == ENOENT || errno == ENOTDIR || errno == ENAMETOOLONG))
        return 0;
    return read_text(path, most_bytes, out, err);
}

const char *after_byte_order_mark(const char *text)
{
    return strncmp(text, "\xef\xbb\xbf", 3) == 0 ? text + 3 : text;
}

int make_folders(const char *path, struct words *made, struct gk_error *err)
{
    int status = 0;

    for (const char *slash = path; !status && *slash && (slash = strchr(slash + 1, '/'));) {
        char *folder = allocated(strndup(path, (size_t)(slash - path)));
        bool is_new = mkdir(folder, 0777) == 0;
        int cause = errno;

        if (!is_new && access(folder, F_OK))
            status =
                fail(err, GK_ESYSTEM, "%s: cannot create the folder %s: %s", path, folder, strerror(cause));
        if (is_new && made)
            add_word(made, folder);
        else
            free(folder);
    }
    return status;
}

void remove_empty_folders(struct words *made)
{
    for (size_t i = made->count; i--;)
        rmdir(made->all[i]);
    free_words(made);
}
