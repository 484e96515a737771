/* The NNNNN-of-NNNNN in a shard's name. */
#ifndef GK_FORMAT_SHARD_NAMES_H
#define GK_FORMAT_SHARD_NAMES_H

#include <stdbool.h>

#define GK_SHARD_DIGITS 5
#define GK_SHARD_NUMBERS (sizeof "00001-of-00002" - 1)

/* Where the file's name last has them, or NULL. */
const char *gk_shard_numbers(const char *path);

/* The second of them, or 0. */
unsigned long gk_shard_count_in(const char *path);

/* Whether the names are the same, but perhaps for a shard's number. */
bool gk_name_one_model(const char *a, const char *b);

#endif
