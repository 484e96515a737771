#include "base/text.h"

#include <jansson.h>
#include <locale.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "base/util.h"

#define LAST_CODE_POINT 0x10ffff

struct gk_text gk_text_of(const char *string)
{
    return (struct gk_text){ string, strlen(string) };
}

int gk_text_compare(struct gk_text a, struct gk_text b)
{
    int order = memcmp(a.bytes, b.bytes, GK_MIN(a.size, b.size));
    return order ? order : GK_COMPARE(a.size, b.size);
}

bool gk_text_is(struct gk_text text, const char *string)
{
    return gk_text_compare(text, gk_text_of(string)) == 0;
}

bool gk_text_contains(struct gk_text text, const char *part)
{
    return memmem(text.bytes, text.size, part, strlen(part)) != NULL;
}

bool gk_text_has_at(struct gk_text text, size_t at, const char *part)
{
    size_t size = strlen(part);
    return at + size <= text.size && memcmp(text.bytes + at, part, size) == 0;
}

bool gk_text_starts_with(struct gk_text text, const char *start)
{
    return gk_text_has_at(text, 0, start);
}

bool gk_text_ends_with(struct gk_text text, const char *end)
{
    size_t size = strlen(end);
    return text.size >= size && memcmp(text.bytes + text.size - size, end, size) == 0;
}

/* GGUF text is UTF-8 whatever the user's locale is. */
static locale_t utf8_locale;

static void load_utf8_locale(void)
{
    utf8_locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

/* iswprint() takes characters that show nothing, or reorder or break a line. These are Unicode's format
 * characters, its line and paragraph separators, and its default ignorable code points. */
static bool is_visible(wchar_t character)
{
    static const struct {
        wchar_t first, last;
    } hidden[] = { { 0xad, 0xad },       { 0x34f, 0x34f },     { 0x600, 0x605 },     { 0x61c, 0x61c },
                   { 0x6dd, 0x6dd },     { 0x70f, 0x70f },     { 0x890, 0x891 },     { 0x8e2, 0x8e2 },
                   { 0x115f, 0x1160 },   { 0x17b4, 0x17b5 },   { 0x180b, 0x180f },   { 0x200b, 0x200f },
                   { 0x2028, 0x202e },   { 0x2060, 0x206f },   { 0x3164, 0x3164 },   { 0xfe00, 0xfe0f },
                   { 0xfeff, 0xfeff },   { 0xffa0, 0xffa0 },   { 0xfff0, 0xfffb },   { 0x110bd, 0x110bd },
                   { 0x110cd, 0x110cd }, { 0x13430, 0x1343f }, { 0x1bca0, 0x1bca3 }, { 0x1d173, 0x1d17a },
                   { 0xe0000, 0xe0fff } };

    for (size_t i = 0; i < GK_COUNT(hidden) && character >= hidden[i].first; i++)
        if (character <= hidden[i].last)
            return false;
    return iswprint((wint_t)character);
}

/* llama-quantize lowers a rule's case, and splits rules at blanks and at "=". A shell's single quotes hold
 * the result too. */
static size_t escape_pattern(char *out, size_t out_size, struct gk_text text)
{
    size_t used = 0;

    for (size_t at = 0; at < text.size; at++) {
        unsigned char c = (unsigned char)text.bytes[at];
        bool plain = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_';
        size_t size = (size_t)snprintf(out + used, out_size - used,
                                       plain      ? "%c"
                                       : c == '.' ? "\\%c"
                                                  : "\\x%02x",
                                       c);

        if (used + size >= out_size)
            break;
        used += size;
    }
    out[used] = '\0';
    return used;
}

size_t gk_escape(char *out, size_t out_size, struct gk_text text, enum gk_escape what)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    size_t used = 0;

    if (!out_size)
        return 0;
    if (what == GK_ESCAPE_PATTERN)
        return escape_pattern(out, out_size, text);
    pthread_once(&once, load_utf8_locale);
    locale_t users_locale = uselocale(utf8_locale);
    for (size_t at = 0; at < text.size;) {
        mbstate_t state = { 0 };
        wchar_t character = 0;
        size_t size = mbrtowc(&character, text.bytes + at, text.size - at, &state);
        bool kept = size <= text.size - at && character <= LAST_CODE_POINT &&
                    (what == GK_ESCAPE_INVALID || is_visible(character));

        size = kept && size ? size : 1;
        if (used + (kept ? size : 4) >= out_size)
            break;
        if (kept)
            memcpy(out + used, text.bytes + at, size);
        else
            snprintf(out + used, out_size - used, "\\x%02x", (unsigned char)text.bytes[at]);
        used += kept ? size : 4;
        at += size;
    }
    uselocale(users_locale);
    out[used] = '\0';
    return used;
}

bool gk_is_one_of(const char *word, const char *const *words)
{
    while (*words && strcmp(word, *words) != 0)
        words++;
    return *words;
}

bool gk_is_utf8(struct gk_text text)
{
    json_t *string = json_stringn(text.bytes, text.size);
    bool valid = string;

    json_decref(string);
    return valid;
}

size_t gk_byte_order_mark(struct gk_text text)
{
    static const char mark[] = "\xef\xbb\xbf";

    return gk_text_starts_with(text, mark) ? strlen(mark) : 0;
}
