/* Text from users, peers and the kernel may be any bytes. These make it fit for output. */
#ifndef COMMON_TEXT_H
#define COMMON_TEXT_H

#include <jansson.h>

/* Replaces control characters and bad UTF-8 with '?', for a terminal. Returns `text`. */
char *text_make_safe(char *text);

/* The text as it is, or made safe if it is not UTF-8. NULL without memory. */
json_t *text_to_json(const char *text);

/* Prints one line, made safe, on standard output. */
__attribute__((format(printf, 1, 2))) void print_line(const char *format, ...);

#endif
