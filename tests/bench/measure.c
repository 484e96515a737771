/* measure COMMAND...
 * Runs a command with its output discarded, and prints its wall seconds and its peak resident MiB. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    posix_spawn_file_actions_t actions;
    struct timespec start, end;
    struct rusage usage;
    pid_t child;
    int status;

    if (argc < 2)
        errx(2, "usage: measure COMMAND...");
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
    clock_gettime(CLOCK_MONOTONIC, &start);
    errno = posix_spawnp(&child, argv[1], &actions, NULL, argv + 1, environ);
    if (errno)
        err(2, "cannot run %s", argv[1]);
    if (wait4(child, &status, 0, &usage) < 0 || status)
        errx(2, "%s failed; run it alone to see why", argv[1]);
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%.2f %ld\n", (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) * 1e-9,
           usage.ru_maxrss / 1024);
    return 0;
}
