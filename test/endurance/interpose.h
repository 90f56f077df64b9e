/*
 * Redirects libweft's calls of other libraries, in this process. Theirs and the test's own are left
 * alone, as are a sanitizer's interceptors: a replacement simply calls the function by its name.
 */
#ifndef TEST_ENDURANCE_INTERPOSE_H
#define TEST_ENDURANCE_INTERPOSE_H

/* Call it before opening an engine. It fails the case if libweft does not use `name`. */
void interpose(const char *name, void *replacement);

/* An address in libweft as addr2line wants it. */
unsigned long offset_in_library(const void *address);

#endif
