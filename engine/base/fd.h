/*
 * The descriptors that weft owns. A child of fork() closes them all, so that it keeps neither a
 * dead parent's connections alive nor its ports taken.
 */
#ifndef ENGINE_BASE_FD_H
#define ENGINE_BASE_FD_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>

/* Each returns a close-on-exec descriptor, non-blocking where that applies, or -1 with errno. */
int fd_socket(int family, int type);
int fd_accept(int listener, struct sockaddr_storage *peer);
int fd_event(void);
int fd_timer(void);
int fd_epoll(void);
int fd_memory(const char *name, unsigned int flags);

/* For one that a library opens, and closes after the second call. The first returns 0 or -1. */
int fd_adopt(int fd);
void fd_disown(int fd);

/* Passes one descriptor with `length` bytes over a Unix socket. Returns 0, or -1 with errno. */
int fd_pass(int socket, int fd, const void *data, size_t length);
/* As recv(), and sets `*fd` to a descriptor that came along, or to -1. */
ssize_t fd_receive(int socket, void *data, size_t capacity, int *fd);
/* Takes what fd_pass() sent, which must be exactly `length` bytes and one descriptor. */
int fd_take(int socket, void *data, size_t length);

/* Reads until the file ends or `size` bytes have come. Returns how many, or -1 with errno. */
ssize_t fd_read_up_to(int fd, char *bytes, size_t size);

/* Closes `*fd` unless it is negative, and sets it to -1. Keeps errno. */
void fd_close(int *fd);

/* Make an fd_event() descriptor readable, and not readable; the second says if it was. */
void fd_signal(int fd);
bool fd_drain(int fd);

/* Makes an fd_timer() descriptor readable from `time` on, and not before. 0 means now. */
void fd_set_timer(int fd, uint64_t time);

/* Sleeps until either descriptor is readable or `deadline` passes. Negative ones are ignored. */
void fd_sleep(int first, int second, uint64_t deadline);

#endif
