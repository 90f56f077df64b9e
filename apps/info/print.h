/* The report as text, on standard output. */
#ifndef INFO_PRINT_H
#define INFO_PRINT_H

#include <jansson.h>

void print_report(const json_t *report);
/* Every key, as a config file would set it. */
void print_config(const json_t *report);

#endif
