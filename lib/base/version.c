#include "ggufkit.h"

const char *gk_version(void)
{
    return PACKAGE_VERSION;
}
