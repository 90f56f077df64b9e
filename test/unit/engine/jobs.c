/* The deadlines of set-up's jobs. */
#include "engine/base/clock.h"
#include "engine/setup/setup.h"
#include "test/unit/engine/support.h"

enum {
	CROWD = 200000
};

static struct setup setup = { .lock = PTHREAD_MUTEX_INITIALIZER, .epoll_fd = -1 };
static struct job jobs[CROWD];

static void do_nothing(struct job *job)
{
}

static void end_the_next(struct job *job)
{
	job_end(job + 1);
}

static void put_off_the_next(struct job *job)
{
	job_set_deadline(job + 1, NEVER - 1);
}

static void hurry_the_previous(struct job *job)
{
	job_set_deadline(job - 1, 0);
}

static const struct job_ops idle = { .expired = do_nothing };

static void start_due_jobs(size_t count)
{
	list_init(&setup.jobs);
	setup.reclaim_at = NEVER;
	for (size_t i = 0; i < count; i++) {
		job_start(&jobs[i], &setup, &idle, NULL);
		job_set_deadline(&jobs[i], 0);
	}
}

static void a_due_job_that_another_ends_or_puts_off_does_not_run(void **state)
{
	start_due_jobs(5);
	jobs[0].ops = &(const struct job_ops){ .expired = end_the_next };
	jobs[2].ops = &(const struct job_ops){ .expired = put_off_the_next };
	assert_int_equal(setup_step(&setup), 3);
	assert_int_equal(jobs[3].deadline, NEVER - 1);
}

static void a_job_that_another_makes_due_runs_in_the_same_turn(void **state)
{
	start_due_jobs(2);
	jobs[1].ops = &(const struct job_ops){ .expired = hurry_the_previous };
	assert_int_equal(setup_step(&setup), 3);
	assert_int_equal(setup_step(&setup), 0);
}

/* A search of all jobs for each would take minutes. */
static void a_crowd_of_due_jobs_takes_linear_time(void **state)
{
	uint64_t deadline = clock_deadline(PATIENCE_MS);

	start_due_jobs(CROWD);
	assert_int_equal(setup_step(&setup), CROWD);
	assert_true(clock_now() < deadline);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_due_job_that_another_ends_or_puts_off_does_not_run),
		cmocka_unit_test(a_job_that_another_makes_due_runs_in_the_same_turn),
		cmocka_unit_test(a_crowd_of_due_jobs_takes_linear_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
