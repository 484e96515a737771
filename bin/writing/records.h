/* What --resume knows of an output beyond its stamp: its score, and whether the command of --each has taken
 * it. That command may remove the output and its folder, so the records are in .ggufkit, in the folder that
 * all the outputs share. They hold no path from outside that, and no command. */
#ifndef WRITING_RECORDS_H
#define WRITING_RECORDS_H

#include <ggufkit.h>
#include <jansson.h>

#include "common/format.h"

/* The start of PATTERN, up to the last slash before any field; to be freed. */
char *shared_folder(const char *pattern);

/* A few digits that tell TEXT from others. */
struct phrase digest_of(const char *text);

/* PATH starts with FOLDER. *OUT is NULL if there is no sound record. */
int load_record(const char *folder, const char *path, json_t **out, struct gk_error *err);
int save_record(const char *folder, const char *path, json_t *record, struct gk_error *err);

/* A receipt says that COMMAND succeeded on the file with that hash. */
int save_receipt(const char *folder, const char *path, const char *sha256, const char *command,
                 struct gk_error *err);

/* In any folder on the way to PATH. With no COMMAND, any will do. */
int find_receipt(const char *path, const char *sha256, const char *command, bool *out, struct gk_error *err);

/* The journal of a file that is edited in place, as upkeep.h describes it. It is in that file's own folder.
 */
int load_journal(const char *path, json_t **out, struct gk_error *err);
int save_journal(const char *path, json_t *journal, struct gk_error *err);
void remove_journal(const char *path);

#endif
