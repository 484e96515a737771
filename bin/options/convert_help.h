/* gguf-convert's --help. */
#ifndef OPTIONS_CONVERT_HELP_H
#define OPTIONS_CONVERT_HELP_H

void print_convert_help(void);

#endif
