/* TAP for tests written in C. */
#ifndef TESTS_TAP_H
#define TESTS_TAP_H

#include <stdbool.h>
#include <stddef.h>

bool ok(bool passed, const char *format, ...) __attribute__((format(printf, 2, 3)));
void skip(const char *format, ...) __attribute__((format(printf, 1, 2)));
void diag(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void bail_out(const char *why);

/* Prints the plan, and returns main's status. */
int done_testing(void);

/* The whole of a file under tests/data, to be freed. */
void *read_data(size_t *size, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
