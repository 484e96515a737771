#include "format/formats.h"

#include <string.h>

#include "format/gguf/shards.h"
#include "format/hf/model.h"
#include "format/safetensors/checkpoint.h"
#include "io/wrapping.h"

/* The first is written unless the output's name asks for another. */
static const struct gk_format *const formats[] = { &gk_gguf_format, &gk_safetensors_format, NULL };

const struct gk_format *gk_format_of(struct gk_text start, const struct gk_open_options *options)
{
    for (size_t i = 0; formats[i]; i++)
        if (formats[i]->sniff(start, options))
            return formats[i];
    return NULL;
}

const struct gk_format *gk_format_of_named(struct gk_text start, const struct gk_open_options *options)
{
    const struct gk_format *format = gk_format_of(start, options);

    for (size_t i = 0; !format && formats[i]; i++)
        if (formats[i]->sniff_named(start, options))
            format = formats[i];
    return format;
}

const struct gk_format *gk_format_of_folder(void)
{
    return &gk_hf_format;
}

const struct gk_format *gk_format_to_write(const char *path, size_t *length)
{
    for (size_t i = 0; formats[i]; i++) {
        if (gk_has_extension(path, *length, formats[i]->extension)) {
            *length -= strlen(formats[i]->extension);
            return formats[i];
        }
    }
    return formats[0];
}
