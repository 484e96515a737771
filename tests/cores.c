/* A container's CPU quota is found, in made-up folders that are laid out as the kernel's. */
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cores.h"
#include "tap.h"

static void put(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");

    if (!file || fputs(text, file) < 0 || fclose(file))
        bail_out("cannot write a file");
}

static void make_folder(const char *path)
{
    if (mkdir(path, 0700))
        bail_out("cannot make a folder");
}

static void expect(unsigned wanted, const char *what)
{
    unsigned got = gk_cpu_quota(".");

    if (!ok(got == wanted, "%s", what))
        diag("got %u, wanted %u", got, wanted);
}

static void test_version_2(void)
{
    make_folder("v2");
    make_folder("v2/pod");
    make_folder("v2/pod/job");
    put("cgroup", "0::/pod/job\n");
    put("mountinfo", "21 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                     "30 21 0:26 / v2 rw shared:4 - cgroup2 cgroup2 rw\n");
    put("v2/pod/job/cpu.max", "max 100000\n");
    expect(UINT_MAX, "max is no quota");
    put("v2/pod/job/cpu.max", "400000 100000\n");
    expect(4, "a quota is counted in periods");
    put("v2/pod/cpu.max", "125000 50000\n");
    expect(3, "a parent's lesser quota counts, rounded up");
    put("cgroup", "0::/\n");
    put("v2/cpu.max", "1000 100000\n");
    expect(1, "a container's group is the root, and has a core at least");
    put("v2/cpu.max", "1000 0\n");
    expect(UINT_MAX, "a period of 0 is no quota");
}

static void test_version_1(void)
{
    make_folder("v 1");
    put("cgroup", "5:cpuset:/other\n4:cpuacct,cpu:/docker/abc\n0::/\n");
    put("mountinfo", "31 21 0:27 /docker/abc v\\0401 ro - cgroup cgroup rw,cpuacct,cpu\n");
    put("v 1/cpu.cfs_period_us", "100000\n");
    put("v 1/cpu.cfs_quota_us", "-1\n");
    expect(UINT_MAX, "in version 1, -1 is no quota");
    put("v 1/cpu.cfs_quota_us", "200000\n");
    expect(2, "a quota is found where only the container's group is mounted");
    put("cgroup", "4:cpuacct,cpu:/docker/abcd\n");
    expect(UINT_MAX, "another group's quota does not count");
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *place)
{
    (void)file, (void)kind, (void)place;
    return remove(path);
}

int main(void)
{
    char scratch[] = P_tmpdir "/ggufkit-XXXXXX";

    if (!mkdtemp(scratch) || chdir(scratch))
        bail_out("cannot make a scratch folder");
    expect(UINT_MAX, "without control groups there is no quota");
    test_version_2();
    test_version_1();
    nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return done_testing();
}
