#include "texts.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "eval/reader.h"
#include "options/release_file.h"
#include "writing/section.h"

static struct gk_error error;

bool parse_release(const char *path)
{
    struct release_file file;
    int status = read_release_file(path, &file, &error);

    free_release_file(&file);
    return !status;
}

/* NULL if the card is refused. */
static char *fill_section(const char *text)
{
    struct section section;
    char *filled = NULL;
    size_t size;

    if (find_section("card", text, &section, &error))
        return NULL;

    FILE *out = open_memstream(&filled, &size);
    if (!out)
        err(2, "open_memstream");
    print_with_section(out, text, section, "table\n");
    fclose(out);
    return filled;
}

/* A card that is written again must not change. */
bool parse_section(const char *text)
{
    char *once = fill_section(text), *twice = once ? fill_section(once) : NULL;
    bool parsed = once;

    if (once && (!twice || strcmp(once, twice) != 0))
        abort();
    free(once);
    free(twice);
    return parsed;
}

bool parse_corpus(const char *path)
{
    struct gk_text_reader reader;
    struct gk_passage passage = { 0 };
    int status = gk_text_reader_open(&reader, path, &error);

    while (!status && !passage.is_past_end)
        status = gk_text_reader_next(&reader, &passage, &error);
    gk_text_reader_close(&reader);
    return !status;
}
