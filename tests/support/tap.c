#include "tap.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static int run, failed;

#define FINISH_LINE(format)          \
    do {                             \
        va_list arguments;           \
        va_start(arguments, format); \
        vprintf(format, arguments);  \
        va_end(arguments);           \
        putchar('\n');               \
        fflush(stdout);              \
    } while (0)

bool ok(bool passed, const char *format, ...)
{
    failed += !passed;
    printf("%sok %d - ", passed ? "" : "not ", ++run);
    FINISH_LINE(format);
    return passed;
}

void skip(const char *format, ...)
{
    printf("ok %d # SKIP ", ++run);
    FINISH_LINE(format);
}

void diag(const char *format, ...)
{
    fputs("# ", stdout);
    FINISH_LINE(format);
}

void bail_out(const char *why)
{
    printf("Bail out! %s\n", why);
    exit(2);
}

int done_testing(void)
{
    printf("1..%d\n", run);
    return failed != 0;
}

void *read_data(size_t *size, const char *format, ...)
{
    const char *source = getenv("srcdir");
    char name[256], path[4096];
    struct stat status;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    snprintf(path, sizeof path, "%s/tests/data/%s", source ? source : ".", name);

    FILE *file = fopen(path, "rb");
    if (!file || fstat(fileno(file), &status))
        bail_out(path);
    *size = (size_t)status.st_size;

    void *bytes = malloc(*size + 1);
    if (!bytes || fread(bytes, 1, *size, file) != *size)
        bail_out(path);
    fclose(file);
    return bytes;
}
