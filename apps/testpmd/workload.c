#include "workload.h"

#include "tool.h"

#define WORKLOAD_MAGIC UINT64_C(0x776566742d706d64) /* "weft-pmd" */

enum {
	WORKLOAD_VERSION = 3,
	FLAG_VERIFY = 1 << 0,
	FLAG_ANCHOR = 1 << 1,
	DEFAULT_BURST = 64,
	DEFAULT_WINDOW_BYTES = 8 << 20,
};

enum workload_word {
	WORD_MAGIC,
	WORD_VERSION,
	WORD_MODE,
	WORD_FLAGS,
	WORD_SIZE,
	WORD_BURST,
	WORD_MEMORY,
	WORKLOAD_WORDS,
};

const char *const memory_names[MEMORY_COUNT] = {
	[MEMORY_HEAP] = "heap",
	[MEMORY_ENGINE] = "engine",
	[MEMORY_UNREGISTERED] = "unregistered",
};

uint64_t workload_default_burst(uint64_t size)
{
	/* Two at least, so that one message travels while the other is filled or checked. */
	return larger(2, smaller(DEFAULT_BURST, DEFAULT_WINDOW_BYTES / larger(size, 1)));
}

bool workload_fits(const struct workload *workload)
{
	return workload->size <= MESSAGE_BYTES_MAX && workload->burst <= BURST_MAX &&
	       workload->size * workload->burst <= WINDOW_BYTES_MAX;
}

struct control_message workload_encode(const struct workload *workload)
{
	return (struct control_message){
		.count = WORKLOAD_WORDS,
		.words = {
			[WORD_MAGIC] = WORKLOAD_MAGIC,
			[WORD_VERSION] = WORKLOAD_VERSION,
			[WORD_MODE] = workload->mode,
			[WORD_FLAGS] = (workload->verify ? FLAG_VERIFY : 0) |
				       (workload->is_anchor ? FLAG_ANCHOR : 0),
			[WORD_SIZE] = workload->size,
			[WORD_BURST] = workload->burst,
			[WORD_MEMORY] = workload->memory,
		},
	};
}

enum verdict workload_decode(const struct control_message *message, struct workload *workload)
{
	const uint64_t *words = message->words;

	if (message->count <= WORD_VERSION || words[WORD_MAGIC] != WORKLOAD_MAGIC)
		return VERDICT_MALFORMED;
	if (words[WORD_VERSION] != WORKLOAD_VERSION)
		return VERDICT_OTHER_VERSION;
	if (message->count < WORKLOAD_WORDS || words[WORD_BURST] == 0)
		return VERDICT_MALFORMED;
	if (words[WORD_MODE] >= MODE_COUNT || words[WORD_MEMORY] >= MEMORY_COUNT ||
	    (words[WORD_FLAGS] & ~(uint64_t)(FLAG_VERIFY | FLAG_ANCHOR)))
		return VERDICT_UNSUPPORTED;
	*workload = (struct workload){
		.mode = (enum mode)words[WORD_MODE],
		.memory = (enum memory)words[WORD_MEMORY],
		.verify = words[WORD_FLAGS] & FLAG_VERIFY,
		.is_anchor = words[WORD_FLAGS] & FLAG_ANCHOR,
		.size = words[WORD_SIZE],
		.burst = words[WORD_BURST],
	};
	return workload_fits(workload) ? VERDICT_ACCEPTED : VERDICT_TOO_LARGE;
}

const char *verdict_text(uint64_t verdict)
{
	static const char *const texts[] = {
		[VERDICT_ACCEPTED] = "accepted",
		[VERDICT_MALFORMED] = "it is malformed",
		[VERDICT_OTHER_VERSION] =
			"the two sides speak different versions; upgrade the older",
		[VERDICT_UNSUPPORTED] = "the listener lacks its mode or an option; upgrade it",
		[VERDICT_TOO_LARGE] = "it is too large; lower --txpkts or --burst",
		[VERDICT_NO_MEMORY] =
			"no memory is left for its buffers; lower --txpkts or --burst",
	};

	return verdict < ARRAY_SIZE(texts) ? texts[verdict] : "for a reason unknown to this build";
}
