/*
 * How the ranks of a case coordinate without going through weft. Every wait here keeps stepping
 * the rank's engines when they are in manual mode.
 */
#ifndef TEST_HARNESS_JOB_H
#define TEST_HARNESS_JOB_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
	RANKS_MAX = 8,
	RESERVED_PORTS = 8,
};

extern int my_rank, rank_count;

/* One short turn of waiting. */
void idle(void);
void idle_for(int ms);

/* Sleeps without calling into weft, even in manual mode. */
void stay_away(int ms);
void stay_away_until(const char *announcement);

/* Waits for every rank that has not ended. */
void barrier(void);

/* A notice board. Each name is published once; the look-ups wait for it. */
void publish(const char *name, const char *value);
void publish_bytes(const char *name, const void *value, size_t size);
const char *look_up(const char *name);
void publish_number(const char *name, int64_t value);
int64_t look_up_number(const char *name);
void announce(const char *name);
bool is_announced(const char *name);
void await_announcement(const char *name);

pid_t rank_pid(int rank);

/* These return once the signal has taken effect. */
void kill_rank(int rank);
void stop_rank(int rank);
void resume_rank(int rank);

/* For the rank that kill_rank() is aimed at. */
_Noreturn void await_death(void);

bool has_ended(int rank);

/* Starts the watchdog's time afresh, for a long case that has made progress. */
void postpone_watchdog(void);

_Noreturn void skip_case(const char *reason);

/*
 * One of RESERVED_PORTS consecutive ports, and its "127.0.0.1:port". No other program is given
 * them while the case runs, and they refuse connections until a rank listens there.
 */
int reserved_port(int index);
const char *reserved_address(int index);

#endif
