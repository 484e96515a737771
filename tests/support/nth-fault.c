/* Preloaded into a tool, this fails call number $NTH of the kind that $CALLS names, and says "fired" on
 * standard error. The kinds are allocate, open, read, write, close and rename. With "choppy", no call fails
 * for good, but reads and writes are by turns interrupted and cut short. With "fill", the disk is full from
 * that write on. With "kill", SIGKILL arrives before that write or rename. An NTH of 0 counts the calls.
 *
 * When the tool returns from main, this says how many of its blocks it has not freed. */
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <locale.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MOST_BLOCKS 16384
#define CALLER __builtin_return_address(0)

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's, as dlsym allocates */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);
void __libc_freeres(void); /* of its caches */
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static const char *calls = "";
static long nth;
static _Atomic long count;
static void *_Atomic blocks[MOST_BLOCKS];
static _Atomic size_t blocks_used;

static _Thread_local bool is_loading_locale;
static int (*tools_main)(int, char **, char **);

/* Where the code lies whose allocations never fail. */
static struct {
    uintptr_t start, end;
    bool is_counted;
} others[16];
static size_t other_count;

/* libarchive and zstd do not survive that themselves, but we can still leak their blocks. OpenSSL and the
 * loader keep theirs for good. */
static int find_others(struct dl_phdr_info *object, size_t size, void *context)
{
    bool is_counted = strstr(object->dlpi_name, "libarchive") || strstr(object->dlpi_name, "libzstd");

    (void)size, (void)context;
    if (!is_counted && !strstr(object->dlpi_name, "libcrypto") && !strstr(object->dlpi_name, "/ld-"))
        return 0;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
        if (part->p_flags & PF_X && other_count < sizeof others / sizeof *others) {
            others[other_count].is_counted = is_counted;
            others[other_count].start = object->dlpi_addr + part->p_vaddr;
            others[other_count++].end = object->dlpi_addr + part->p_vaddr + part->p_memsz;
        }
    }
    return 0;
}

static bool is_watched(const void *caller, bool only_to_count)
{
    for (size_t i = 0; i < other_count; i++)
        if ((uintptr_t)caller >= others[i].start && (uintptr_t)caller < others[i].end &&
            !(only_to_count && others[i].is_counted))
            return false;
    return *calls && !is_loading_locale;
}

static void say(const char *line)
{
    syscall(SYS_write, STDERR_FILENO, line, strlen(line));
}

/* Libtool's wrapper scripts run other programs first, which are left alone. */
static int watch_main(int argc, char **argv, char **environment)
{
    static char buffer[BUFSIZ];
    const char *kind = getenv("CALLS"), *number = getenv("NTH");
    size_t leaked = 0;
    char line[64];

    if (!strstr(program_invocation_short_name, "gguf-") || !kind || !number)
        return tools_main(argc, argv, environment);
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    dl_iterate_phdr(find_others, NULL);
    nth = strtol(number, NULL, 10);
    calls = kind;

    int status = tools_main(argc, argv, environment);
    calls = "";
    __libc_freeres();
    for (size_t i = 0; i < blocks_used; i++)
        leaked += blocks[i] != NULL;
    snprintf(line, sizeof line, "leaked %zu\n", leaked);
    if (leaked)
        say(line);
    snprintf(line, sizeof line, "counted %ld\n", count);
    if (!nth)
        say(line);
    return status;
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __libc_start_main(int (*run)(int, char **, char **), int argc, char **argv, void *init, void *fini,
                      void *loader_fini, void *stack)
{
    tools_main = run;
    return ((__typeof__(&__libc_start_main))dlsym(RTLD_NEXT, "__libc_start_main"))(
        watch_main, argc, argv, init, fini, loader_fini, stack);
}

static bool fails(const char *kind, int errnum)
{
    if (strcmp(calls, kind) != 0 || ++count != nth)
        return false;
    say("fired\n");
    errno = errnum;
    return true;
}

static bool fails_to_change(const char *kind)
{
    if (fails("kill", 0))
        raise(SIGKILL);
    return fails(kind, EIO);
}

static bool is_full(void)
{
    if (strcmp(calls, "fill") != 0 || !nth || count < nth)
        return fails("fill", ENOSPC);
    errno = ENOSPC;
    return true;
}

static void *remember(void *block)
{
    size_t i = 0;

    for (void *none = NULL;
         block && i < MOST_BLOCKS && !atomic_compare_exchange_strong(&blocks[i], &none, block); i++)
        none = NULL;
    for (size_t used = blocks_used; used <= i && i < MOST_BLOCKS;)
        atomic_compare_exchange_strong(&blocks_used, &used, i + 1);
    return block;
}

static void forget(void *block)
{
    for (size_t i = 0; block && i < blocks_used; i++)
        if (blocks[i] == block)
            blocks[i] = NULL;
}

#define ALLOCATE(call)                                                 \
    (!is_watched(CALLER, true)                                ? (call) \
     : is_watched(CALLER, false) && fails("allocate", ENOMEM) ? NULL   \
                                                              : remember(call))

void *malloc(size_t size)
{
    return ALLOCATE(__libc_malloc(size));
}

void *calloc(size_t items, size_t size)
{
    return ALLOCATE(__libc_calloc(items, size));
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return ALLOCATE(__libc_memalign(alignment, size));
}

void *realloc(void *block, size_t size)
{
    return ALLOCATE((forget(block), __libc_realloc(block, size)));
}

void free(void *block)
{
    forget(block);
    __libc_free(block);
}

/* The library keeps one for good. */
locale_t newlocale(int categories, const char *name, locale_t base)
{
    is_loading_locale = true;

    locale_t locale = ((__typeof__(&newlocale))dlsym(RTLD_NEXT, "newlocale"))(categories, name, base);
    is_loading_locale = false;
    return locale;
}

static ssize_t transfer(const char *kind, long call, int fd, void *bytes, size_t size, off_t offset)
{
    static _Thread_local bool was_interrupted;

    if (fd > STDERR_FILENO && strcmp(calls, "choppy") == 0) {
        was_interrupted = !was_interrupted;
        errno = EINTR;
        return was_interrupted ? -1 : syscall(call, fd, bytes, (size + 1) / 2, offset);
    }
    if (fd > STDERR_FILENO &&
        (strcmp(kind, "write") == 0 ? fails_to_change(kind) || is_full() : fails(kind, EIO)))
        return -1;
    return syscall(call, fd, bytes, size, offset);
}

ssize_t read(int fd, void *bytes, size_t size)
{
    return transfer("read", SYS_read, fd, bytes, size, 0);
}

ssize_t pread(int fd, void *bytes, size_t size, off_t offset)
{
    return transfer("read", SYS_pread64, fd, bytes, size, offset);
}

ssize_t write(int fd, const void *bytes, size_t size)
{
    return transfer("write", SYS_write, fd, (void *)bytes, size, 0);
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
    return transfer("write", SYS_pwrite64, fd, (void *)bytes, size, offset);
}

/* A file system of no known kind is written with pwrite. */
int fstatfs(int fd, struct statfs *system)
{
    int result = (int)syscall(SYS_fstatfs, fd, system);

    system->f_type = 0;
    return result;
}

int open(const char *path, int flags, ...)
{
    va_list arguments;

    va_start(arguments, flags);
    mode_t mode = (flags & O_TMPFILE) == O_TMPFILE || flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return fails("open", EIO) ? -1 : (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

int close(int fd)
{
    int result = (int)syscall(SYS_close, fd);

    return fails("close", EIO) ? -1 : result;
}

int renameat(int from_folder, const char *from, int to_folder, const char *to)
{
    return fails_to_change("rename") ? -1 : (int)syscall(SYS_renameat2, from_folder, from, to_folder, to, 0);
}

int rename(const char *from, const char *to)
{
    return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int linkat(int from_folder, const char *from, int to_folder, const char *to, int flags)
{
    return fails_to_change("rename") ? -1 : (int)syscall(SYS_linkat, from_folder, from, to_folder, to, flags);
}
