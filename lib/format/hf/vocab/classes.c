#include "format/hf/vocab/classes.h"

#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "format/hf/json.h"

static const char *class_of(const struct gk_vocab *vocab)
{
    const char *name = gk_json_text(vocab->settings, "tokenizer_class");

    return *name ? name : gk_json_text(vocab->config, "tokenizer_class");
}

bool gk_has_class(const struct gk_vocab *vocab, const char *name, const char *const *model_types)
{
    const char *class = class_of(vocab), *type = gk_json_text(vocab->config, "model_type");

    if (!*class)
        return gk_is_one_of(type, model_types);
    return gk_text_starts_with(gk_text_of(class), name) &&
           (strcmp(class + strlen(name), "Tokenizer") == 0 ||
            strcmp(class + strlen(name), "TokenizerFast") == 0);
}

int gk_refuse_class(const struct gk_vocab *vocab, const char *advice, struct gk_error *err)
{
    const char *class = class_of(vocab);

    return gk_vocab_fail(vocab, err, GK_EUNSUPPORTED,
                         "how it is used depends on the code of %s '%s', which is unknown; %s",
                         *class ? "the class" : "the model type",
                         *class ? class : gk_json_text(vocab->config, "model_type"), advice);
}
