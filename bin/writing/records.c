#include "writing/records.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/files.h"
#include "common/json.h"
#include "common/paths.h"
#include "common/tool.h"

#define MOST_BYTES ((size_t)1 << 30)

char *shared_folder(const char *pattern)
{
    size_t size = strcspn(pattern, "{");

    while (size && pattern[size - 1] != '/')
        size--;
    return allocated(strndup(pattern, size));
}

/* FNV-1a */
struct phrase digest_of(const char *text)
{
    uint64_t hash = 0xcbf29ce484222325;
    struct phrase digits;

    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    snprintf(digits.text, sizeof digits.text, "%016" PRIx64, hash);
    return digits;
}

static char *record_path(const char *path, size_t folder_size, const char *extension)
{
    return new_string("%.*s.ggufkit/%s.%s", (int)folder_size, path, path + folder_size, extension);
}

/* These two take PATH over. */
static int load(char *path, json_t **out, struct gk_error *err)
{
    char *text;
    int status = read_text_if_any(path, MOST_BYTES, &text, err);

    *out = text ? parse_json(text) : NULL;
    free(text);
    free(path);
    return status == GK_EFORMAT ? 0 : status;
}

static int save(char *path, json_t *record, unsigned flags, struct gk_error *err)
{
    char *text = json_text(record, JSON_COMPACT);
    int status = make_folders(path, NULL, err);

    if (!status)
        status = gk_write_file(path, text, strlen(text), flags, err);
    free(text);
    free(path);
    return status;
}

int load_record(const char *folder, const char *path, json_t **out, struct gk_error *err)
{
    return load(record_path(path, strlen(folder), "record"), out, err);
}

int save_record(const char *folder, const char *path, json_t *record, struct gk_error *err)
{
    return save(record_path(path, strlen(folder), "record"), record, 0, err);
}

int save_receipt(const char *folder, const char *path, const char *sha256, const char *command,
                 struct gk_error *err)
{
    json_t *receipt = allocated(json_pack("{ss ss}", "sha256", sha256, "command", digest_of(command).text));
    int status = save(record_path(path, strlen(folder), "receipt"), receipt, 0, err);

    json_decref(receipt);
    return status;
}

int find_receipt(const char *path, const char *sha256, const char *command, bool *out, struct gk_error *err)
{
    int status = 0;

    *out = false;
    for (size_t size = 0; !status && !*out && *sha256 && path[size]; size++) {
        json_t *receipt;

        if (size ? path[size - 1] != '/' : *path == '/')
            continue;
        status = load(record_path(path, size, "receipt"), &receipt, err);
        *out = strcmp(string_field(receipt, "sha256"), sha256) == 0 &&
               (!command || strcmp(string_field(receipt, "command"), digest_of(command).text) == 0);
        json_decref(receipt);
    }
    return status;
}

static char *journal_path(const char *path)
{
    return record_path(path, (size_t)(last_name(path) - path), "edits");
}

int load_journal(const char *path, json_t **out, struct gk_error *err)
{
    return load(journal_path(path), out, err);
}

int save_journal(const char *path, json_t *journal, struct gk_error *err)
{
    return save(journal_path(path), journal, GK_CONVERT_SYNC, err);
}

/* With its folder, if that has nothing else. */
void remove_journal(const char *path)
{
    char *journal = journal_path(path);

    unlink(journal);
    *strrchr(journal, '/') = '\0';
    rmdir(journal);
    free(journal);
}
