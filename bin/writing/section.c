#include "writing/section.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/files.h"
#include "common/tool.h"

#define BEGIN "<!-- ggufkit:begin -->"
#define END "<!-- ggufkit:end -->"

/* But for case and spaces. */
static bool is_mark(const char *line, const char *mark)
{
    for (;; line++, mark++) {
        line += strspn(line, " \t\r");
        mark += strspn(mark, " ");
        if (!*mark || tolower((unsigned char)*line) != *mark)
            return !*mark && (!*line || *line == '\n');
    }
}

/* Such a mark would be overlooked, and the card get a second section. */
static bool has_mark_between_returns(const char *line, const char *end)
{
    bool is_found = false;

    while (!is_found && line < end) {
        char *part = allocated(strndup(line, strcspn(line, "\r\n")));

        is_found = is_mark(part, BEGIN) || is_mark(part, END);
        line += strlen(part) + 1;
        free(part);
    }
    return is_found;
}

int find_section(const char *path, const char *text, struct section *out, struct gk_error *err)
{
    size_t number = 0;

    *out = (struct section){ 0 };
    for (const char *line = after_byte_order_mark(text), *next; *line; line = next) {
        bool begins = is_mark(line, BEGIN), ends = is_mark(line, END);

        next = strchrnul(line, '\n');
        next += *next != '\0';
        number++;
        if (!begins && !ends && has_mark_between_returns(line, next))
            return fail(err, GK_EUSAGE, "%s: has lines that end in CR alone; save it with LF or CRLF", path);
        if ((begins && out->start) || (ends && (!out->start || out->end)))
            return fail(err, GK_EUSAGE,
                        "%s: line %zu: is a mark too many; keep one " BEGIN " and then one " END, path,
                        number);
        if (begins)
            out->start = next;
        if (ends)
            out->end = line;
    }
    if (out->start && !out->end)
        return fail(err, GK_EUSAGE, "%s: has " BEGIN " but no line " END " after it; add that", path);
    return 0;
}

static void print_lines(FILE *out, const char *lines, bool as_windows)
{
    for (; *lines; lines++) {
        if (*lines == '\n' && as_windows)
            fputc('\r', out);
        fputc(*lines, out);
    }
}

void print_with_section(FILE *out, const char *text, struct section section, const char *lines)
{
    bool as_windows = strchr(text, '\r');

    if (section.start) {
        fwrite(text, 1, (size_t)(section.start - text), out);
        print_lines(out, lines, as_windows);
        fputs(section.end, out);
        return;
    }
    fputs(text, out);
    if (*text)
        print_lines(out, text[strlen(text) - 1] == '\n' ? "\n" : "\n\n", as_windows);
    print_lines(out, BEGIN "\n", as_windows);
    print_lines(out, lines, as_windows);
    print_lines(out, END "\n", as_windows);
}
