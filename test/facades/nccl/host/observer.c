#include "test/facades/nccl/host/observer.h"

#include "test/harness/harness.h"

#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

enum {
	PAGE_BYTES = 4096,
	BLANK = BLANK_WORD & 0xff,
	FLAG_BYTES = 8,
};

static struct {
	struct mirror mirror;
	const uint8_t *expected;
	uint8_t *accounted; /* what the judged stores have made of the buffer */
	size_t stride;
	bool has_units;
	atomic_size_t stores, violation_at;
	const char *_Atomic violation;
} watch;

static bool is_complete(const uint8_t *seen, const uint8_t *expected, size_t from, size_t to)
{
	return memcmp(seen + from, expected + from, to - from) == 0;
}

static bool has_landed(const uint8_t *seen, const uint8_t *expected, size_t from, size_t to)
{
	return expected[from] != BLANK && is_complete(seen, expected, from, to);
}

const char *find_violation(const uint8_t *seen, const uint8_t *expected, bool has_units)
{
	for (size_t i = 0; i < UNIT_BYTES; i++) {
		if (seen[i] != BLANK && seen[i] != expected[i])
			return "a byte that is not the message's";
	}
	for (size_t i = 0; i < UNIT_BYTES; i += 8) {
		if (has_landed(seen, expected, i + 4, i + 8) &&
		    !is_complete(seen, expected, i, i + 4))
			return "an LL flag before its data";
	}
	if (has_units && has_landed(seen, expected, UNIT_BYTES - FLAG_BYTES, UNIT_BYTES) &&
	    !is_complete(seen, expected, 0, UNIT_BYTES))
		return "an LL128 flag before its data";
	return NULL;
}

static void record_violation(const char *what, size_t offset)
{
	if (what && !watch.violation) {
		watch.violation_at = offset;
		watch.violation = what;
	}
}

static bool is_observed(size_t offset)
{
	return offset < watch.mirror.size && offset / PAGE_BYTES % watch.stride == 0;
}

static void protect_page(size_t offset, int protection)
{
	if (mprotect(watch.mirror.bytes + offset / PAGE_BYTES * PAGE_BYTES, PAGE_BYTES, protection))
		abort();
}

#ifdef __x86_64__

enum {
	TRAP_FLAG = 0x100,
	REP = 0xf3,
	REX_W = 0x48,
	MOVS = 0xa4,
};

/* A store that straddles two pages faults on each. */
static _Thread_local size_t faults[2], fault_count;

static bool is_string_copy(const uint8_t *code)
{
	return code[0] == REP && (code[code[1] == REX_W ? 2 : 1] & ~1) == MOVS;
}

static void before_store(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	size_t offset = (uintptr_t)info->si_addr - (uintptr_t)watch.mirror.bytes;

	if (!is_observed(offset) || fault_count == COUNT_OF(faults)) {
		signal(SIGSEGV, SIG_DFL);
		return;
	}
	/* Stepping puts its stores in order. At full speed they have none. */
	if (is_string_copy((const uint8_t *)registers[REG_RIP]))
		record_violation("a string instruction", offset);
	faults[fault_count++] = offset;
	protect_page(offset, PROT_READ | PROT_WRITE);
	registers[REG_EFL] |= TRAP_FLAG;
}

static void judge_unit(size_t unit)
{
	if (!is_observed(unit))
		return;
	memcpy(watch.accounted + unit, watch.mirror.image + unit, UNIT_BYTES);
	record_violation(
		find_violation(watch.accounted + unit, watch.expected + unit, watch.has_units),
		unit);
}

static void after_store(int number, siginfo_t *info, void *context)
{
	((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
	while (fault_count > 0) {
		size_t offset = faults[--fault_count], unit = offset / UNIT_BYTES * UNIT_BYTES;

		/* The widest store reaches 63 bytes further. */
		judge_unit(unit);
		if (offset - unit > UNIT_BYTES - 64)
			judge_unit(unit + UNIT_BYTES);
		/* After one violation the rest only takes time. */
		if (!watch.violation)
			protect_page(offset, PROT_READ);
	}
	watch.stores++;
}

static void install_handlers(void)
{
	struct sigaction action = { .sa_sigaction = before_store, .sa_flags = SA_SIGINFO };

	CHECK_OK(sigaction(SIGSEGV, &action, NULL));
	action.sa_sigaction = after_store;
	CHECK_OK(sigaction(SIGTRAP, &action, NULL));
}

#else

static void install_handlers(void)
{
	skip_case("only x86-64 lets a program step itself");
}

#endif

static int unblock_faults(void *has_run)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGSEGV);
	sigaddset(&signals, SIGTRAP);
	CHECK_OK(pthread_sigmask(SIG_UNBLOCK, &signals, NULL));
	*(atomic_bool *)has_run = true;
	return 0;
}

/* Progress threads block every signal. The plugin's are those of the shared engine. */
void observer_init(void)
{
	struct weft_engine *engine;

	install_handlers();
	CHECK_OK(weft_engine_open(NULL, &engine));
	for (int lane = 0; lane < weft_engine_lanes(engine); lane++) {
		struct weft_poller *poller;
		atomic_bool has_run = false;

		CHECK_OK(weft_poller_add(engine, lane, unblock_faults, &has_run, &poller));
		AWAIT(has_run);
		CHECK_OK(weft_poller_remove(poller));
	}
}

void observer_start(const struct mirror *mirror, const uint8_t *expected, size_t stride,
		    bool has_units)
{
	watch.mirror = *mirror;
	watch.expected = expected;
	watch.accounted = buffer_new(mirror->size);
	watch.stride = stride;
	watch.has_units = has_units;
	watch.stores = 0;
	for (size_t page = 0; page < mirror->size; page += stride * PAGE_BYTES)
		protect_page(page, PROT_READ);
}

bool observer_finish(void)
{
	const struct mirror *mirror = &watch.mirror;

	CHECK_OK(mprotect(mirror->bytes, mirror->size, PROT_READ | PROT_WRITE));
	for (size_t unit = 0; unit < mirror->size; unit += UNIT_BYTES) {
		if (is_observed(unit) &&
		    !is_complete(mirror->image, watch.accounted, unit, unit + UNIT_BYTES))
			record_violation("a write that was not this CPU's", unit);
	}
	buffer_free(watch.accounted, mirror->size);
	if (watch.violation)
		return complain("%s, at byte %zu", watch.violation, (size_t)watch.violation_at);
	return watch.stores > 0 || complain("no store was seen");
}
