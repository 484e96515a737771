/* The parts of a file's name. */
#ifndef GK_BASE_PATH_H
#define GK_BASE_PATH_H

/* What follows the last slash. */
const char *gk_base_name(const char *path);

/* To be freed; NULL if memory ran out. */
char *gk_folder_of(const char *path);

#endif
