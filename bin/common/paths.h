/* Naming files so that a folder can be moved or uploaded as a whole. */
#ifndef COMMON_PATHS_H
#define COMMON_PATHS_H

/* What follows the last slash. */
const char *last_name(const char *path);

/* NAME in the folder of PATH, to be freed. */
char *beside(const char *path, const char *name);

/* The way to PATH from the folder of FROM, to be freed. */
char *relative_path(const char *from, const char *path);

#endif
