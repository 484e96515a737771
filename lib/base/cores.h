/* How many cores this process may keep busy, which under a scheduler or in a container is not all of them. */
#ifndef GK_BASE_CORES_H
#define GK_BASE_CORES_H

unsigned gk_core_count(void);

/* The least CPU quota of a process's control groups and their parents, rounded up to whole cores; UINT_MAX if
 * none is known. PROCESS is its folder, such as /proc/self. */
unsigned gk_cpu_quota(const char *process);

#endif
