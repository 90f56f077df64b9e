#include "test/endurance/campaign.h"

#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum {
	QUICK_SOAK_SECONDS = 3,
	LONG_SOAK_SECONDS = 30 * 60,
	BOARD_SIZE = 256 * KIB,
};

static void *board;
static uint64_t soak_seconds;

static _Noreturn void refuse(const char *problem)
{
	fprintf(stderr, "%s\n", problem);
	exit(2);
}

/* In the runner, so that every rank inherits the mapping. */
__attribute__((constructor)) static void prepare_campaign(void)
{
	const char *seconds = getenv("TEST_SOAK_SECONDS");

	if (seconds && (!*seconds || seconds[strspn(seconds, "0123456789")]))
		refuse("TEST_SOAK_SECONDS must be a number");
	soak_seconds = seconds ? strtoull(seconds, NULL, 10) : 0;
	board = mmap(NULL, BOARD_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (board == MAP_FAILED)
		refuse("no memory");
}

size_t repeats(size_t quick, size_t in_long_form)
{
	size_t count = is_long_form() ? in_long_form : SANITIZED ? (quick + 2) / 3 : quick;

	return workload(count, (count + 9) / 10);
}

uint64_t seed_for(uint64_t series, uint64_t round)
{
	uint64_t state = form_seed();

	state = next_random(&state) + series;
	state = next_random(&state) + round;
	return next_random(&state);
}

int64_t soak_ms(void)
{
	int64_t usual = is_long_form() ? LONG_SOAK_SECONDS : QUICK_SOAK_SECONDS;

	return (soak_seconds ? (int64_t)soak_seconds : usual) * 1000;
}

void report_totals(const char *format, ...)
{
	char totals[256];
	va_list args;

	va_start(args, format);
	vsnprintf(totals, sizeof(totals), format, args);
	va_end(args);
	if (is_long_form())
		fprintf(stderr, "# rank %d: %s\n", my_rank, totals);
}

void *open_board(size_t size)
{
	CHECK_RANGE(size, 1, BOARD_SIZE);
	barrier();
	if (my_rank == 0)
		memset(board, 0, size);
	barrier();
	return board;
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
	if (is_long_form() && !is_testing("verbs"))
		enter_private_network();
}
