/* make-vocabulary [-g] [-p PRE] [-w WEIGHTS] FOLDER OUTPUT
 * Writes a GGUF file without tensors, from the tokenizer and the card in a Hugging Face folder. The number
 * of tokens is the vocab_size of its config.json. -g is for Gemma 4, and -p names the pre-tokenizer. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "format/gguf/write.h"
#include "format/hf/card.h"
#include "format/hf/json.h"
#include "format/hf/tokenizer.h"

static void notify(void *context, const char *line)
{
    (void)context;
    warnx("%s", line);
}

static int read_keys(struct gk_folder *folder, const json_t *config, struct gk_tokenizer_hints *hints,
                     uint64_t weights, struct gk_metadata *metadata, struct gk_error *err)
{
    uint32_t size = 0;

    gk_json_u32(gk_json_get(config, "vocab_size"), &size);
    hints->vocab_size = size;
    GK_TRY(gk_metadata_set_text(metadata, GK_KEY_ARCHITECTURE, "llama", err));
    GK_TRY(gk_card_read(folder, config, weights, metadata, err));
    return gk_tokenizer_read(folder, config, hints, metadata, err);
}

static void write_file(const char *path, const struct gk_metadata *metadata)
{
    struct gk_buffer header = { 0 };
    struct gk_error error;
    uint64_t bytes;

    if (gk_gguf_write(&header, path, metadata, NULL, 0, &bytes, &error))
        errx(2, "%s", error.message);

    FILE *file = fopen(path, "wb");

    if (!file || fwrite(header.bytes, header.size, 1, file) != 1 || fclose(file) ||
        truncate(path, (off_t)bytes))
        err(2, "%s", path);
    gk_buffer_free(&header);
}

int main(int argc, char **argv)
{
    struct gk_open_options options = { .notify = notify };
    struct gk_tokenizer_hints hints = { 0 };
    struct gk_metadata metadata = { 0 };
    struct gk_folder folder;
    struct gk_error error;
    json_t *config = NULL;
    uint64_t weights = 0;

    for (int option; (option = getopt(argc, argv, "gp:w:")) != -1;) {
        if (option == 'g')
            hints.is_gemma4 = true;
        else if (option == 'p')
            hints.pre = optarg;
        else if (option == 'w')
            weights = strtoull(optarg, NULL, 10);
        else
            return 2;
    }
    if (argc - optind != 2)
        errx(2, "name a folder and an output");

    bool failed = gk_folder_open(&folder, argv[optind], &options, &error) ||
                  gk_folder_read_json(&folder, "config.json", &config, &error) ||
                  read_keys(&folder, config, &hints, weights, &metadata, &error);
    if (failed)
        warnx("%s", error.message);
    else
        write_file(argv[optind + 1], &metadata);
    gk_metadata_free(&metadata);
    json_decref(config);
    gk_folder_free(&folder);
    return failed ? 2 : 0;
}
