#include "common/format.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/tool.h"

#define WIDEST_COLUMN 48

static struct phrase format_scaled(uint64_t number, double step, const char *const units[5])
{
    struct phrase phrase;
    double scaled = (double)number;
    int unit = 0;

    for (; scaled >= step && unit < 4; unit++)
        scaled /= step;
    snprintf(phrase.text, sizeof phrase.text, "%.*f%s", unit ? 2 : 0, scaled, units[unit]);
    return phrase;
}

struct phrase format_bytes(uint64_t bytes)
{
    return format_scaled(bytes, 1024, (const char *const[]){ " B", " KiB", " MiB", " GiB", " TiB" });
}

struct phrase format_count(uint64_t count)
{
    return format_scaled(count, 1000, (const char *const[]){ "", " K", " M", " B", " T" });
}

struct phrase format_shape(const struct gk_tensor *tensor)
{
    struct phrase phrase = { "scalar" };
    size_t used = 0;

    for (uint32_t d = 0; d < tensor->rank; d++)
        used += (size_t)snprintf(phrase.text + used, sizeof phrase.text - used, "%s%" PRIu64, d ? " x " : "",
                                 tensor->shape[d]);
    return phrase;
}

const struct gk_type *file_type_of(const struct gk_tensor *tensor)
{
    return tensor->stored_type ? tensor->stored_type : tensor->type;
}

const char *engine_name(unsigned engines, size_t index)
{
    static const struct {
        enum gk_engine bit;
        const char *name;
    } all[] = { { GK_ENGINE_LLAMA_CPP, "llama.cpp" },
                { GK_ENGINE_IK, "ik_llama.cpp" },
                { GK_ENGINE_COMFYUI, "ComfyUI" },
                { GK_ENGINE_BITNET, "bitnet.cpp" },
                { GK_ENGINE_LOAD_MODEL, "ggufkit.load_model" } };

    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        if (engines & all[i].bit && !index--)
            return all[i].name;
    return NULL;
}

struct phrase format_type(const struct gk_tensor *tensor)
{
    struct phrase phrase;

    if (tensor->type)
        snprintf(phrase.text, sizeof phrase.text, "%s", file_type_of(tensor)->name);
    else
        snprintf(phrase.text, sizeof phrase.text, "unknown(%" PRIu32 ")", tensor->type_id);
    return phrase;
}

const char *layout_name(enum gk_layout layout)
{
    return layout == GK_LAYOUT_MMQ ? "mmq" : "gguf";
}

struct gk_text text_of(const char *string)
{
    return (struct gk_text){ string, strlen(string) };
}

void print_text(struct gk_text text, int width)
{
    char *escaped = new_escaped(text, GK_ESCAPE_UNPRINTABLE);

    printf("%-*s", width, escaped);
    free(escaped);
}

/* A bare # would start a directive, and a tensor's name could then turn a failure into a TODO. */
void print_tap_description(struct gk_text text)
{
    char *printable = new_escaped(text, GK_ESCAPE_UNPRINTABLE);

    for (const char *c = printable; *c; c++)
        printf(*c == '#' || *c == '\\' ? "\\%c" : "%c", *c);
    free(printable);
}

void print_markdown_text(FILE *out, const char *text)
{
    char *shown = new_escaped(text_of(text), GK_ESCAPE_UNPRINTABLE);

    for (const char *c = shown; *c; c++) {
        bool within_word =
            *c == '_' && c > shown && isalnum((unsigned char)c[-1]) && isalnum((unsigned char)c[1]);

        fprintf(out, "%s%c", ispunct((unsigned char)*c) && !strchr(".-/", *c) && !within_word ? "\\" : "",
                *c);
    }
    free(shown);
}

void print_markdown_target(FILE *out, const char *name)
{
    fputc('(', out);
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        fprintf(out, isalnum(*c) || strchr("._-/", *c) ? "%c" : "%%%02X", *c);
    fputc(')', out);
}

void print_markdown_link(FILE *out, const char *name)
{
    fputc('[', out);
    print_markdown_text(out, name);
    fputc(']', out);
    print_markdown_target(out, name);
}

int widen_column(int width, struct gk_text name)
{
    int needed = name.size < WIDEST_COLUMN ? (int)name.size : WIDEST_COLUMN;

    return needed > width ? needed : width;
}
