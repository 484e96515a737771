AC_PREREQ([2.69])
AC_INIT([ggufkit], [0.1.0])
AC_CONFIG_SRCDIR([lib/ggufkit.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([build-aux])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AC_CANONICAL_HOST

: "${CFLAGS=-O3 -g}"
AC_PROG_CC
AC_PROG_AWK
AM_PROG_AR
LT_INIT([pic-only])
AC_COMPILE_IFELSE(
    [AC_LANG_SOURCE([[_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(void *) == 8, "");]])],
    [], [AC_MSG_ERROR([ggufkit reads files of either byte order, but needs a 64-bit little-endian host])])
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])

dnl GCC's pointer analysis takes a minute over the unrolled codebook searches, and gains nothing there.
users_cflags=$CFLAGS
CFLAGS="$CFLAGS -Werror -fno-tree-pta -fno-var-tracking-assignments"
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[int x;]])], [ISA_CFLAGS="-fno-tree-pta -fno-var-tracking-assignments"])
CFLAGS=$users_cflags
AC_SUBST([ISA_CFLAGS])

PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11])
PKG_CHECK_MODULES([PACKAGES], [jansson libarchive >= 3.6 libcrypto libdeflate libzstd >= 1.5 libpcre2-8 yaml-0.1 zlib])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AM_CONDITIONAL([WERROR], [test "$enable_werror" = yes])

AC_ARG_WITH([cuda], [AS_HELP_STRING([--without-cuda], [build the CPU back end only])], [], [with_cuda=check])
AC_ARG_WITH([cuda-arch],
    [AS_HELP_STRING([--with-cuda-arch=LIST],
        [compute capabilities to compile for, oldest first; newer GPUs compile the last one's PTX
         on first use @<:@75,80,90@:>@])],
    [], [with_cuda_arch=75,80,90])
AC_ARG_VAR([NVCC], [the CUDA compiler])
AC_ARG_VAR([NVCCFLAGS], [more flags for the CUDA compiler])

AS_IF([test "$with_cuda" = no], [NVCC=],
    [AC_PATH_PROG([NVCC], [nvcc], [], [$PATH$PATH_SEPARATOR/usr/local/cuda/bin])])
AS_IF([test -z "$NVCC" && test "$with_cuda" = yes], [AC_MSG_ERROR([--with-cuda was given, but nvcc was not found])])
AS_IF([test -n "$NVCC"], [
    for arch in $(echo "$with_cuda_arch" | sed 's/sm_//g; s/[[,;]]/ /g'); do
        CUDA_ARCH_FLAGS="$CUDA_ARCH_FLAGS -gencode arch=compute_$arch,code=sm_$arch"
        test "${arch%a}" = 90 && has_hopper=yes
    done
    CUDA_ARCH_FLAGS="$CUDA_ARCH_FLAGS -gencode arch=compute_$arch,code=compute_$arch"

    AC_MSG_CHECKING([whether nvcc compiles for $with_cuda_arch])
    echo '__global__ void kernel() {}' >conftest.cu
    AS_IF([$NVCC $CUDA_ARCH_FLAGS $NVCCFLAGS -c conftest.cu -o conftest.o >&AS_MESSAGE_LOG_FD 2>&1],
        [AC_MSG_RESULT([yes])],
        [AC_MSG_FAILURE([it does not; choose others with --with-cuda-arch, or use --without-cuda])])

    dnl nvcc knows where its libraries are, and shows it in the commands it would run.
    CUDA_LIBS=$($NVCC --dryrun conftest.o 2>&1 | sed -n 's/^#\$ LIBRARIES= *//p' | tr -d '"' | sed 's/-L[[^ ]]*stubs *//')
    CUDA_LIBS="$CUDA_LIBS -lcudart_static -ldl -lrt"
    CUDA_CPPFLAGS=$($NVCC --dryrun conftest.o 2>&1 | sed -n 's/^#\$ INCLUDES= *//p' | tr -d '"' | sed 's/^-I/-isystem /')
    rm -f conftest.cu conftest.o
    AC_DEFINE([HAVE_CUDA])
    back_ends="CPU, and CUDA for $with_cuda_arch"
], [test "$with_cuda" = no], [back_ends="CPU only, as asked"],
   [back_ends="CPU only, because nvcc was not found; install the CUDA toolkit or set NVCC to use a GPU"])
AC_SUBST([CUDA_ARCH_FLAGS])
AC_SUBST([CUDA_CPPFLAGS])
AC_SUBST([CUDA_LIBS])
AM_CONDITIONAL([CUDA], [test -n "$NVCC"])
AM_CONDITIONAL([WGMMA], [test "$has_hopper" = yes])

AC_CONFIG_FILES([Makefile ggufkit.pc])
AC_OUTPUT
AC_MSG_NOTICE([back ends: $back_ends])
