#include "common/model_list.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/format.h"
#include "common/tool.h"

/* Enough for a folder of shards in a snapshot of Hugging Face's cache. It also ends a circle of links. */
#define MOST_DEPTH 3
#define DIGITS "0123456789"

struct listed_path {
    char *path;
    char *real_path; /* NULL if there is no such file */
    bool is_from_folder, is_taken;
};

static bool is_directory(const char *path)
{
    struct stat file;

    return stat(path, &file) == 0 && S_ISDIR(file.st_mode);
}

static bool is_named_as_model(const char *name)
{
    return fnmatch("*.@(gguf?(.gz|.zst|.xz|.part+([0-9])of+([0-9]))|tar?(.gz|.zst|.xz)|zip)", name,
                   FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static void add_path(struct model_list *list, const char *path, bool is_from_folder)
{
    list->paths = allocated(reallocarray(list->paths, list->count + 1, sizeof *list->paths));
    list->paths[list->count++] =
        (struct listed_path){ allocated(strdup(path)), realpath(path, NULL), is_from_folder, false };
    list->name_width = widen_column(list->name_width, text_of(path));
}

/* Returns whether FOLDER itself has safetensors. One that cannot be read is listed, to fail in its turn. */
static bool add_folder(struct model_list *list, const char *folder, int depth)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_visible, versionsort);
    bool has_safetensors = false;

    if (count < 0 && errno == ENOMEM)
        allocated(NULL);
    if (count < 0 && depth && !strstr(folder, "/lost+found"))
        add_path(list, folder, true);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char *path = new_string("%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/", name);

        has_safetensors |= fnmatch("*.safetensors?(.index.json)", name, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
        if (!is_directory(path) && is_named_as_model(name))
            add_path(list, path, true);
        else if (depth < MOST_DEPTH && is_directory(path))
            add_folder(list, path, depth + 1);
        free(path);
        free(entries[i]);
    }
    free(entries);
    return has_safetensors;
}

bool is_release_folder(const char *path)
{
    struct model_list list = { 0 };
    bool is_release = is_directory(path) && !add_folder(&list, path, 0) && list.count;

    free_model_list(&list);
    return is_release;
}

struct model_list list_models(const char *const *paths, size_t count)
{
    struct model_list list = { .name_width = (int)strlen("model") };

    for (size_t i = 0; i < count; i++) {
        if (is_release_folder(paths[i]))
            add_folder(&list, paths[i], 0);
        else
            add_path(&list, paths[i], false);
    }
    return list;
}

void free_model_list(struct model_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->paths[i].path);
        free(list->paths[i].real_path);
    }
    free(list->paths);
}

/* Whether they are the same, but perhaps for the number of a shard or a part. */
static bool are_of_one_set(const char *a, const char *b)
{
    size_t same = 0;

    while (a[same] && a[same] == b[same])
        same++;

    const char *rest = a + same + strspn(a + same, DIGITS);
    return strcmp(rest, b + same + strspn(b + same, DIGITS)) == 0 &&
           (a[same] == b[same] || (gk_is_part(a) && fnmatch("of+([0-9])", rest, FNM_EXTMATCH) == 0) ||
            (fnmatch("-of-[0-9][0-9][0-9][0-9][0-9]*", rest, 0) == 0 && !strchr(rest, '/')));
}

int open_if_one_model(const char *const *paths, size_t count, struct gk_model **out, struct gk_error *err)
{
    bool may_be_several = false;

    *out = NULL;
    for (size_t i = 0; i < count; i++) {
        if (is_release_folder(paths[i]))
            return 0;
        may_be_several |= !are_of_one_set(paths[0], paths[i]);
    }

    int status = open_either_model(paths, count, out, err);
    return may_be_several && status != GK_ENOMEM ? 0 : status;
}

/* Renamed shards open only all together. */
static void open_with_followers(struct model_list *list, size_t first, struct listed_model *out)
{
    const char **paths = allocated(calloc(list->count, sizeof *paths));
    size_t count = 0, taken;

    for (size_t i = first; i < list->count; i++)
        paths[count++] = list->paths[i].path;
    open_first_model(paths, count, &out->model, &taken, &out->err);
    free(paths);
}

/* Not by their inodes: a hard link is a file of its own as soon as one of the two is edited. */
static void take_files_of(struct model_list *list, const struct gk_model *model)
{
    for (size_t file = 0; model && gk_model_file(model, file); file++) {
        char *real_path = realpath(gk_model_file(model, file)->path, NULL);

        for (struct listed_path *each = list->paths; real_path && each < list->paths + list->count; each++)
            each->is_taken |= each->real_path && strcmp(each->real_path, real_path) == 0;
        free(real_path);
    }
}

bool next_model(struct model_list *list, struct listed_model *out)
{
    while (list->next < list->count && list->paths[list->next].is_taken)
        list->next++;
    if (list->next == list->count)
        return false;

    const struct listed_path *first = &list->paths[list->next];
    *out = (struct listed_model){ .path = first->path, .is_from_folder = first->is_from_folder };
    open_with_followers(list, list->next, out);
    for (struct listed_path *each = list->paths; each < list->paths + list->count; each++)
        each->is_taken |= are_of_one_set(first->path, each->path);
    take_files_of(list, out->model);
    return true;
}

static bool has_text(const struct gk_model *model, const char *name, const char *wanted)
{
    const struct gk_key *key = gk_model_find_key(model, name);
    struct gk_text text;

    return key && gk_value_text(key->value, &text) && text.size == strlen(wanted) &&
           memcmp(text.bytes, wanted, text.size) == 0;
}

bool is_imatrix(const struct gk_model *model)
{
    return has_text(model, "general.type", "imatrix") || gk_model_find_key(model, "imatrix.chunk_count");
}

const char *companion_kind(const struct gk_model *model)
{
    return is_imatrix(model)                                 ? "an importance matrix"
           : has_text(model, "general.architecture", "clip") ? "a projector"
           : has_text(model, "general.type", "adapter")      ? "an adapter"
                                                             : NULL;
}

bool is_quantized(const struct gk_model *model)
{
    const struct gk_tensor *tensor;

    for (size_t i = 0; (tensor = gk_model_tensor(model, i)); i++)
        if (tensor->type && tensor->type->kind != GK_KIND_FLOAT && tensor->type->kind != GK_KIND_INTEGER)
            return true;
    return false;
}
