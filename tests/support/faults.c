/* Preloaded into a tool, this makes the system misbehave in the ways that $FAULTS lists:
 *
 *     no-tmpfile   the file system has no O_TMPFILE
 *     no-space     it reports one free block
 *     small-disk   it reports 20 MB free, whatever is written
 *     fills-up     it reports room, but writes fail
 *     bad-bit      a write past the first MiB has one bit changed
 *     lost-sector  such a write has zeros for its first 512 bytes
 *     bad-header   a write at the start has a byte of its last tensor's offset changed
 *     term, kill   that signal arrives on reading past the input's first MiB
 *     bad-read     such a read fails
 *     shrink       the input is cut short before such a read
 *     stall        such a read makes a file "stalled", and waits until that is gone
 *     bad-sync     fsync fails
 *     bad-rename   renaming a finished file to shard 2 fails
 *     die-naming   SIGKILL arrives then
 *     trace        each fsync and rename is named on standard error
 *     locale       the tool takes up the user's locale, as a program that calls the library may
 *     fast-clock   ten seconds pass between looks at the clock */
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

#define MIDWAY (1 << 20)
#define SECTOR 512
#define PROBE_BYTES 64
#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

/* Libtool's wrapper scripts run other programs first, which are left alone. */
static bool has_fault(const char *name)
{
    const char *faults = getenv("FAULTS");

    return faults && strstr(faults, name) && strstr(program_invocation_short_name, "gguf-");
}

__attribute__((constructor)) static void take_up_locale(void)
{
    if (!has_fault("locale"))
        return;
    if (!setlocale(LC_ALL, ""))
        abort();
    /* While this is set, glibc's newlocale leaks a copy of it. */
    unsetenv("LOCPATH");
}

static bool changes_writes(void)
{
    return has_fault("bad-bit") || has_fault("lost-sector") || has_fault("bad-header");
}

static int fail_with(int errnum)
{
    errno = errnum;
    return -1;
}

int open(const char *path, int flags, ...)
{
    bool unnamed = (flags & O_TMPFILE) == O_TMPFILE;
    va_list arguments;

    va_start(arguments, flags);
    mode_t mode = unnamed || flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return unnamed && has_fault("no-tmpfile") ? fail_with(EOPNOTSUPP) : REAL(open)(path, flags, mode);
}

int fstatfs(int fd, struct statfs *system)
{
    int result = REAL(fstatfs)(fd, system);

    if (has_fault("no-space"))
        system->f_blocks = system->f_bavail = 1;
    if (has_fault("small-disk"))
        system->f_bavail = 20000000 / (fsblkcnt_t)system->f_frsize;
    /* A file system of no known kind is written with pwrite. */
    if (has_fault("fills-up") || changes_writes())
        system->f_type = 0;
    return result;
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
    if (offset > MIDWAY && has_fault("fills-up"))
        return fail_with(ENOSPC);

    unsigned char *copy = changes_writes() ? malloc(size) : NULL;
    if (!copy)
        return REAL(pwrite)(fd, bytes, size, offset);
    memcpy(copy, bytes, size);
    if (offset > MIDWAY && size >= SECTOR && has_fault("bad-bit"))
        copy[SECTOR - 1] ^= 1;
    if (offset > MIDWAY && size >= SECTOR && has_fault("lost-sector"))
        memset(copy, 0, SECTOR);
    if (!offset && has_fault("bad-header"))
        copy[size - 1] = 1;

    ssize_t put = REAL(pwrite)(fd, copy, size, offset);
    free(copy);
    return put;
}

static void shrink(int fd)
{
    char path[32];

    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (truncate(path, MIDWAY))
        abort();
}

static void stall(void)
{
    static _Atomic int arrivals;

    if (arrivals++)
        return;
    close(creat("stalled", 0600));
    while (access("stalled", F_OK) == 0)
        usleep(10000);
}

ssize_t pread(int fd, void *bytes, size_t size, off_t offset)
{
    /* The probes for a bad download come before the work that is to be interrupted. */
    bool midway = offset > MIDWAY && size != PROBE_BYTES;

    if (midway && has_fault("shrink"))
        shrink(fd);
    if (midway && has_fault("stall"))
        stall();
    if (midway && has_fault("term"))
        kill(getpid(), SIGTERM);
    if (midway && has_fault("kill"))
        kill(getpid(), SIGKILL);
    return midway && has_fault("bad-read") ? fail_with(EIO) : REAL(pread)(fd, bytes, size, offset);
}

int fsync(int fd)
{
    struct stat file;

    if (has_fault("trace") && fstat(fd, &file) == 0)
        fputs(S_ISDIR(file.st_mode) ? "sync-folder " : "sync-file ", stderr);
    return has_fault("bad-sync") ? fail_with(EIO) : REAL(fsync)(fd);
}

int rename(const char *from, const char *to)
{
    if (has_fault("trace"))
        fputs("rename ", stderr);

    bool is_second_shard = strstr(from, ".partial") && strstr(to, "-00002-of-");
    if (is_second_shard && has_fault("die-naming"))
        kill(getpid(), SIGKILL);
    return is_second_shard && has_fault("bad-rename") ? fail_with(EIO) : REAL(rename)(from, to);
}

int clock_gettime(clockid_t clock, struct timespec *time)
{
    static _Atomic time_t looks;
    int result = REAL(clock_gettime)(clock, time);

    if (has_fault("fast-clock"))
        time->tv_sec += 10 * looks++;
    return result;
}
