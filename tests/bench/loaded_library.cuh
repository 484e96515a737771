/* A peer's shared library, called without its headers. */
#ifndef BENCH_LOADED_LIBRARY_CUH
#define BENCH_LOADED_LIBRARY_CUH

#include <dlfcn.h>

#include "gpu.cuh"

class loaded_library
{
    void *library;

  protected:
    void open(const char *path)
    {
        if (!(library = dlopen(path, RTLD_LAZY)))
            errx(2, "%s", dlerror());
    }

    template <typename Result = void *, typename... Arguments>
    Result call(const char *name, Arguments... arguments)
    {
        void *function = dlsym(library, name);

        if (!function)
            errx(2, "%s", dlerror());
        return ((Result(*)(Arguments...))function)(arguments...);
    }
};

#endif
