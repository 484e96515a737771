#include "format/shard_names.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/path.h"

#define COUNT_AT (GK_SHARD_NUMBERS - GK_SHARD_DIGITS)

const char *gk_shard_numbers(const char *path)
{
    const char *found = NULL;

    for (const char *at = gk_base_name(path); *at; at++)
        if (strspn(at, "0123456789") == GK_SHARD_DIGITS &&
            strncasecmp(at + GK_SHARD_DIGITS, "-of-", strlen("-of-")) == 0 &&
            strspn(at + COUNT_AT, "0123456789") == GK_SHARD_DIGITS)
            found = at;
    return found;
}

unsigned long gk_shard_count_in(const char *path)
{
    const char *numbers = gk_shard_numbers(path);

    return numbers ? strtoul(numbers + COUNT_AT, NULL, 10) : 0;
}

bool gk_name_one_model(const char *a, const char *b)
{
    const char *numbers = gk_shard_numbers(a);
    size_t before = numbers ? (size_t)(numbers - a) : 0, after = before + GK_SHARD_DIGITS;

    if (!numbers || gk_shard_numbers(b) != b + before)
        return strcmp(a, b) == 0;
    return strncmp(a, b, before) == 0 && strcmp(a + after, b + after) == 0;
}
