/* libarchive takes members' names to be in the thread's locale. Ours are UTF-8, whatever the user's is. */
#ifndef GK_IO_UTF8_NAMES_H
#define GK_IO_UTF8_NAMES_H

#include <locale.h>

/* Returns what gk_utf8_names_end needs. */
static inline locale_t gk_utf8_names_begin(void)
{
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);

    return utf8 ? uselocale(utf8) : NULL;
}

static inline void gk_utf8_names_end(locale_t previous)
{
    if (previous)
        freelocale(uselocale(previous));
}

#endif
