AC_PREREQ([2.69])
AC_INIT([ggufkit], [0.2.0])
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
LT_INIT([pic-only disable-static])
AC_COMPILE_IFELSE(
    [AC_LANG_SOURCE([[_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(void *) == 8, "");]])],
    [], [AC_MSG_ERROR([ggufkit reads files of either byte order, but needs a 64-bit little-endian host])])
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])
AM_CONDITIONAL([AARCH64], [test "$host_cpu" = aarch64])

dnl GCC's pointer analysis takes a minute over the unrolled codebook searches, and gains nothing there.
users_cflags=$CFLAGS
CFLAGS="$CFLAGS -Werror -fno-tree-pta -fno-var-tracking-assignments"
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[int x;]])], [ISA_CFLAGS="-fno-tree-pta -fno-var-tracking-assignments"])
CFLAGS=$users_cflags
AC_SUBST([ISA_CFLAGS])

dnl On Arm, GCC reorders the searches until they spill their registers, which also makes them slow to compile.
CFLAGS="$CFLAGS -Werror -fno-schedule-insns"
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[int x;]])], [NEON_CFLAGS=-fno-schedule-insns])
CFLAGS=$users_cflags
AC_SUBST([NEON_CFLAGS])

PKG_CHECK_MODULES([JANSSON], [jansson >= 2.11])
PKG_CHECK_MODULES([PACKAGES], [jansson libarchive >= 3.6 libcrypto libzstd >= 1.4.8 libpcre2-8 yaml-0.1 zlib])

dnl Not every release of libdeflate has a file for pkg-config.
PKG_CHECK_MODULES([DEFLATE], [libdeflate], [],
    [AC_CHECK_LIB([deflate], [libdeflate_crc32], [DEFLATE_LIBS=-ldeflate], [AC_MSG_ERROR([libdeflate was not found])])])
PACKAGES_CFLAGS="$PACKAGES_CFLAGS $DEFLATE_CFLAGS"
PACKAGES_LIBS="$PACKAGES_LIBS $DEFLATE_LIBS"

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AM_CONDITIONAL([WERROR], [test "$enable_werror" = yes])

AC_ARG_WITH([cuda], [AS_HELP_STRING([--without-cuda], [build the CPU back end only])], [], [with_cuda=check])
AC_ARG_WITH([cuda-arch],
    [AS_HELP_STRING([--with-cuda-arch=LIST],
        [compute capabilities to compile for, or native for this machine's GPUs; newer GPUs compile
         the kernels on first use @<:@75,80,90, and 100,120 if nvcc knows them@:>@])],
    [], [with_cuda_arch=all])
AC_ARG_VAR([NVCC], [the CUDA compiler])
AC_ARG_VAR([NVCCFLAGS], [more flags for the CUDA compiler])

nvcc_major() { $NVCC --version | sed -n 's/.* release \([[0-9]]*\)\..*/\1/p'; }
nvcc_knows() { $NVCC --list-gpu-code | grep -qx "sm_$[]1"; }

dnl This leaves either the architectures, or the reason to build for none.
cuda_archs= no_cuda=
AS_IF([test "$with_cuda" != no], [AC_PATH_PROG([NVCC], [nvcc], [], [$PATH$PATH_SEPARATOR/usr/local/cuda/bin])])
AS_IF([test "$with_cuda" = no], [no_cuda="--without-cuda was given"],
    [test -z "$NVCC"], [no_cuda="nvcc was not found; install the CUDA toolkit or set NVCC to use a GPU"],
    [! test "$(nvcc_major)" -ge 12 2>/dev/null],
        [no_cuda="$NVCC is not from CUDA 12.0 or newer; install a newer toolkit or set NVCC to use a GPU"],
    [test "$with_cuda_arch" = all], [
        cuda_archs="75 80 90"
        for arch in 100 120; do
            nvcc_knows $arch && cuda_archs="$cuda_archs $arch"
        done],
    [test "$with_cuda_arch" = native], [
        for arch in $(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | tr -d . | grep -x '[[0-9]]*'); do
            test $arch -ge 75 || continue
            dnl A GPU that is newer than nvcc compiles the PTX for sm_90.
            nvcc_knows $arch || arch=90
            cuda_archs="$cuda_archs $arch"
        done
        test -n "$cuda_archs" ||
            no_cuda="this machine has no GPU from Turing on; --with-cuda-arch=all builds for other machines' GPUs"],
    [cuda_archs=$(echo "$with_cuda_arch" | sed 's/sm_//g; s/\([[0-9]]\)[[af]]/\1/g; s/[[,;]]/ /g')
     AS_CASE([$cuda_archs], [''|*[[!0-9\ ]]*], [AC_MSG_ERROR([--with-cuda-arch takes all, native or a list such as 80,90])])])
AS_IF([test -n "$no_cuda" && test "$with_cuda" = yes], [AC_MSG_ERROR([--with-cuda was given, but $no_cuda])])

AS_IF([test -n "$no_cuda"], [NVCC= BACK_ENDS="the CPU only, because $no_cuda"], [
    dnl The kernels' source has three forms: for 75, from 80 and from 90. Architectures that share a form
    dnl share a run of nvcc's front end, which takes two thirds of its time.
    cuda_archs=$(printf '%s\n' $cuda_archs | sort -nu | xargs)
    for arch in $cuda_archs; do
        form=75
        test $arch -ge 80 && form=80
        test $arch -ge 90 && form=90
        test $arch = 90 && has_hopper=yes
        CUDA_ARCH_FLAGS="$CUDA_ARCH_FLAGS -gencode arch=compute_$form,code=sm_$arch"
    done
    CUDA_ARCH_FLAGS="$CUDA_ARCH_FLAGS -gencode arch=compute_$form,code=compute_$form"

    AC_MSG_CHECKING([whether nvcc compiles for $cuda_archs])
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
    BACK_ENDS="the CPU, and GPUs of compute capability $cuda_archs"
])
AC_SUBST([BACK_ENDS])
AC_SUBST([CUDA_ARCH_FLAGS])
AC_SUBST([CUDA_CPPFLAGS])
AC_SUBST([CUDA_LIBS])
AM_CONDITIONAL([CUDA], [test -n "$NVCC"])
AM_CONDITIONAL([WGMMA], [test "$has_hopper" = yes])

AC_ARG_WITH([llama],
    [AS_HELP_STRING([--with-llama@<:@=PREFIX@:>@],
        [build gguf-calibrate and gguf-score, on the libllama in PREFIX or that pkg-config finds
         @<:@if there is one@:>@])],
    [], [with_llama=check])
has_llama=no
AS_IF([test "$with_llama" != no], [
    dnl A prefix such as conda's has other libraries too, so it is searched for this one alone.
    users_pkg_config_path=$PKG_CONFIG_PATH
    AS_CASE([$with_llama], [yes | check], [],
        [export PKG_CONFIG_PATH="$with_llama/lib/pkgconfig:$with_llama/lib64/pkgconfig"])
    PKG_CHECK_MODULES([LLAMA], [llama], [has_llama=yes], [:])
    LLAMA_LIBDIR=$($PKG_CONFIG --variable=libdir llama 2>/dev/null)
    PKG_CONFIG_PATH=$users_pkg_config_path
])
AS_IF([test "$has_llama" = yes], [
    LLAMA_CFLAGS=$(echo " $LLAMA_CFLAGS" | sed 's/ -I/ -isystem /g')
    AS_CASE([$LLAMA_LIBS], [*-L*], [test -z "$LLAMA_LIBDIR" || LLAMA_LIBS="$LLAMA_LIBS -R$LLAMA_LIBDIR"])
    users_cppflags=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS $LLAMA_CFLAGS"
    AC_CHECK_DECL([llama_memory_clear], [], [has_llama=no], [#include <llama.h>])
    AC_CHECK_DECLS([llama_model_n_embd_out, GGML_BACKEND_DEVICE_TYPE_IGPU], [], [], [#include <llama.h>])
    CPPFLAGS=$users_cppflags
])
AS_CASE([$has_llama:$with_llama],
    [yes:*], [llama_tools="gguf-calibrate and gguf-score are built"],
    [no:no], [llama_tools="gguf-calibrate and gguf-score are left out, as asked"],
    [no:check], [llama_tools="gguf-calibrate and gguf-score are left out, for want of libllama; see --with-llama"],
    [AC_MSG_ERROR([--with-llama was given, but there is no llama.pc of a llama.cpp from June 2025 or later])])
AM_CONDITIONAL([LLAMA], [test "$has_llama" = yes])

dnl What depends on the choice of GPUs depends on this file, which is written only when that changes.
cuda_choice="$NVCC $CUDA_ARCH_FLAGS $NVCCFLAGS"
test "$(cat cuda-choice 2>/dev/null)" = "$cuda_choice" || printf '%s\n' "$cuda_choice" >cuda-choice

AC_CONFIG_FILES([Makefile ggufkit.pc])
AC_OUTPUT
AC_MSG_NOTICE([$llama_tools])
AC_MSG_NOTICE([building for $BACK_ENDS])
