/*
 * Makes this process send itself one signal, in the middle of whatever weft is doing. Another
 * process could not aim that well, least of all on a crowded machine.
 */
#ifndef TEST_ENDURANCE_FUSE_H
#define TEST_ENDURANCE_FUSE_H

/* Call it before opening an engine. */
void fuse_install(int signal);

/* Goes off before that call on a socket or descriptor, on any thread. With 0 it only counts. */
void fuse_light_after_calls(int calls);

/* For the data paths that make no call. */
void fuse_light_after_us(int microseconds);

/* Sets off a fuse that is still waiting for calls. Returns how many were made since it was lit. */
int fuse_burn_out(void);

#endif
