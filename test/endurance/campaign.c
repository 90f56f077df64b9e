#include "test/endurance/campaign.h"

#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum {
	QUICK_SOAK_SECONDS = 3,
	LONG_SOAK_SECONDS = 30 * 60,
};

static struct {
	_Atomic int64_t progress_ms;
	_Alignas(max_align_t) uint8_t board[256 * KIB];
} * common;

static bool long_form;
static uint64_t seed, soak_seconds;

static _Noreturn void refuse(const char *problem)
{
	fprintf(stderr, "%s\n", problem);
	exit(2);
}

static uint64_t number_in(const char *variable, uint64_t otherwise)
{
	const char *value = getenv(variable);

	if (!value)
		return otherwise;
	if (!*value || value[strspn(value, "0123456789")])
		refuse(text("%s must be a number", variable));
	return strtoull(value, NULL, 10);
}

/* In the runner, so that every rank inherits the mapping. */
__attribute__((constructor)) static void prepare_campaign(void)
{
	const char *form = getenv("TEST_FORM");

	long_form = form && strcmp(form, "long") == 0;
	if (form && !long_form && strcmp(form, "quick") != 0)
		refuse("TEST_FORM must be \"quick\" or \"long\"");
	seed = number_in("TEST_SEED", 1);
	soak_seconds =
		number_in("TEST_SOAK_SECONDS", long_form ? LONG_SOAK_SECONDS : QUICK_SOAK_SECONDS);
	common = mmap(NULL, sizeof(*common), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	if (common == MAP_FAILED)
		refuse("no memory");
	report_progress();
}

bool is_long_form(void)
{
	return long_form;
}

size_t repeats(size_t quick, size_t in_long_form)
{
	size_t count = long_form ? in_long_form : SANITIZED ? (quick + 2) / 3 : quick;

	return workload(count, (count + 9) / 10);
}

uint64_t seed_for(uint64_t series, uint64_t round)
{
	uint64_t state = seed;

	state = next_random(&state) + series;
	state = next_random(&state) + round;
	return next_random(&state);
}

int64_t soak_ms(void)
{
	return (int64_t)soak_seconds * 1000;
}

/* Relaxed, so that it never orders threads and hides a race from ThreadSanitizer. */
void report_progress(void)
{
	atomic_store_explicit(&common->progress_ms, now_ms(), memory_order_relaxed);
}

int64_t watchdog_clock_ms(void)
{
	return now_ms() - common->progress_ms;
}

void report_totals(const char *format, ...)
{
	char totals[256];
	va_list args;

	va_start(args, format);
	vsnprintf(totals, sizeof(totals), format, args);
	va_end(args);
	if (long_form)
		fprintf(stderr, "# rank %d: %s\n", my_rank, totals);
}

void *open_board(size_t size)
{
	CHECK_RANGE(size, 1, sizeof(common->board));
	barrier();
	if (my_rank == 0)
		memset(common->board, 0, size);
	barrier();
	return common->board;
}

pid_t spawn(void (*body)(void *arg), void *arg)
{
	pid_t child = fork();

	CHECK(child >= 0);
	if (child > 0)
		return child;
	CHECK_OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
	body(arg);
	exit(EXIT_SUCCESS);
}

bool ends_well(pid_t child)
{
	int status;

	CHECK_EQ(waitpid(child, &status, 0), child);
	return status == 0 || complain("the child's wait status is %#x", status);
}

/* RDMA devices stay behind in the first network. */
void leave_the_hosts_ports_alone(void)
{
	if (long_form && !is_testing("verbs"))
		enter_private_network();
}
