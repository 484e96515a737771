#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

void gk_set_error(struct gk_error *err, enum gk_status status, int errnum, const char *format, ...)
{
    char raw[sizeof err->message];
    char cause[128];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    if (errnum) {
        size_t used = strlen(raw);
        snprintf(raw + used, sizeof raw - used, ": %s", strerror_r(errnum, cause, sizeof cause));
    }
    err->status = status;
    gk_escape(err->message, sizeof err->message, gk_text_of(raw), GK_ESCAPE_UNPRINTABLE);
}

void gk_notify(const struct gk_open_options *options, const char *format, ...)
{
    struct gk_error escaped;
    char line[sizeof escaped.message];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    gk_set_error(&escaped, GK_OK, 0, "%s", line);
    if (options->notify)
        options->notify(options->context, escaped.message);
}
