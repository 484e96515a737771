#include "base/path.h"

#include <string.h>

const char *gk_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

char *gk_folder_of(const char *path)
{
    size_t size = (size_t)(gk_base_name(path) - path);

    return size ? strndup(path, size > 1 ? size - 1 : 1) : strdup(".");
}
