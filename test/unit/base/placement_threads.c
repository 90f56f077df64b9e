/* Threads and memory on the real machine. */
#include "engine/base/placement.h"
#include "test/unit/base/support.h"

#include <errno.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct observed {
	sem_t may_end;
	cpu_set_t cpus;
	sigset_t blocked;
	char name[16];
};

static void look_around(struct observed *observed)
{
	sched_getaffinity(0, sizeof(observed->cpus), &observed->cpus);
	pthread_sigmask(SIG_BLOCK, NULL, &observed->blocked);
}

static void *observe(void *arg)
{
	struct observed *observed = arg;

	look_around(observed);
	sem_wait(&observed->may_end);
	return NULL;
}

static void run_thread(const struct placement *placement, const char *name, struct observed *seen)
{
	pthread_t thread;

	sem_init(&seen->may_end, 0, 0);
	assert_int_equal(placement_start_thread(placement, name, observe, seen, &thread), 0);
	pthread_getname_np(thread, seen->name, sizeof(seen->name));
	sem_post(&seen->may_end);
	pthread_join(thread, NULL);
	sem_destroy(&seen->may_end);
}

static struct placement plan_one(void)
{
	struct placement placement;

	assert_int_equal(placement_plan(&(struct cpu_choice){ 0 }, &(int){ -1 }, 1, &placement), 0);
	placement_release(&placement);
	return placement;
}

static void a_thread_starts_pinned_and_named_with_signals_blocked(void **state)
{
	struct observed before, thread, after;
	struct placement placement;

	look_around(&before);
	placement = plan_one();
	run_thread(&placement, "weft-poll-0", &thread);
	look_around(&after);

	assert_true(CPU_ISSET(placement.cpu, &before.cpus));
	assert_true(CPU_ISSET(placement.cpu, &thread.cpus));
	assert_int_equal(CPU_COUNT(&thread.cpus), 1);
	assert_string_equal(thread.name, "weft-poll-0");
	assert_true(sigismember(&thread.blocked, SIGTERM) &&
		    sigismember(&thread.blocked, SIGRTMIN));
	assert_true(CPU_EQUAL(&before.cpus, &after.cpus));
	assert_int_equal(sigismember(&after.blocked, SIGTERM),
			 sigismember(&before.blocked, SIGTERM));
}

static void an_unpinned_thread_keeps_the_callers_cpus(void **state)
{
	struct observed caller, thread;

	look_around(&caller);
	run_thread(NULL, "a-name-that-is-too-long", &thread);
	assert_true(CPU_EQUAL(&caller.cpus, &thread.cpus));
	assert_string_equal(thread.name, "a-name-that-is-");
}

static void a_missing_cpu_is_an_error(void **state)
{
	struct placement placement = { .cpu = 8191 };
	struct observed unused;
	pthread_t thread;

	assert_int_equal(placement_start_thread(&placement, "weft", observe, &unused, &thread),
			 -EINVAL);
	assert_contains(failure_text(), "CPU 8191");
}

static void memory_prefers_the_node_and_keeps_its_contents(void **state)
{
	size_t length = (size_t)sysconf(_SC_PAGESIZE);
	char *page = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct placement placement = plan_one();
	int policy;

	assert_true(page != MAP_FAILED);
	page[0] = 'x';
	placement_bind_memory(&placement, page, length);
	assert_int_equal(page[0], 'x');
	/* Containers often deny both calls. */
	if (syscall(SYS_get_mempolicy, &policy, NULL, 0UL, page, MPOL_F_ADDR) == 0)
		assert_int_equal(policy, placement.numa_node < 0 ? MPOL_DEFAULT : MPOL_PREFERRED);
	munmap(page, length);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_thread_starts_pinned_and_named_with_signals_blocked),
		cmocka_unit_test(an_unpinned_thread_keeps_the_callers_cpus),
		cmocka_unit_test(a_missing_cpu_is_an_error),
		cmocka_unit_test(memory_prefers_the_node_and_keeps_its_contents),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
