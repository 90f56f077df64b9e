#include "test/harness/trial.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	GUARD = 67, /* odd, so that nothing is aligned */
	GAP = 5,
	BLANK = 0xee,
};

enum blocks {
	NONE,
	ONE,
	ALL,
};

static const struct shape {
	const char *name;
	enum blocks inputs, outputs;
	bool from_root, to_root, varies, reduces;
} shapes[TRIAL_KINDS] = {
	[TRIAL_BARRIER] = { "barrier", NONE, NONE },
	[TRIAL_BROADCAST] = { "broadcast", ONE, ONE, .from_root = true },
	[TRIAL_GATHER] = { "gather", ONE, ALL, .to_root = true },
	[TRIAL_SCATTER] = { "scatter", ALL, ONE, .from_root = true },
	[TRIAL_ALLGATHER] = { "allgather", ONE, ALL },
	[TRIAL_ALLGATHERV] = { "allgatherv", ONE, ALL, .varies = true },
	[TRIAL_ALLTOALL] = { "alltoall", ALL, ALL },
	[TRIAL_ALLTOALLV] = { "alltoallv", ALL, ALL, .varies = true },
	[TRIAL_REDUCE] = { "reduce", ONE, ONE, .to_root = true, .reduces = true },
	[TRIAL_REDUCE_SCATTER] = { "reduce_scatter", ALL, ONE, .reduces = true },
	[TRIAL_ALLREDUCE] = { "allreduce", ONE, ONE, .reduces = true },
};

static const struct format {
	unsigned int bytes;
	bool is_signed;
	int fraction_bits; /* 0 for an integer */
} formats[] = {
	[WEFT_INT8] = { 1, true },	[WEFT_UINT8] = { 1 },
	[WEFT_INT16] = { 2, true },	[WEFT_UINT16] = { 2 },
	[WEFT_INT32] = { 4, true },	[WEFT_UINT32] = { 4 },
	[WEFT_INT64] = { 8, true },	[WEFT_UINT64] = { 8 },
	[WEFT_FLOAT] = { 4, true, 23 }, [WEFT_DOUBLE] = { 8, true, 52 },
	[WEFT_HALF] = { 2, true, 10 },	[WEFT_BFLOAT16] = { 2, true, 7 },
};

static uint64_t mix(uint64_t seed, uint64_t more)
{
	uint64_t bits = (seed + more + 1) * UINT64_C(0x9e3779b97f4a7c15) + seed;

	bits = (bits ^ bits >> 32) * UINT64_C(0xd6e8feb86659fd93);
	return bits ^ bits >> 29;
}

static void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		abort();
	return memory;
}

struct trial trial_draw(enum trial_kind kind, int size, size_t bytes, uint64_t seed)
{
	enum weft_type last = size <= 16 ? WEFT_BFLOAT16 : WEFT_UINT64;
	struct trial trial = { kind, size, .seed = seed, .type = WEFT_UINT8,
			       .reduction = WEFT_SUM };

	trial.root = (int)(mix(seed, 1) % (uint64_t)size);
	if (shapes[kind].reduces)
		trial.type = WEFT_INT8 + mix(seed, 2) % last;
	/* Sums come most often, since only they show an input that was taken twice. */
	if (shapes[kind].reduces && mix(seed, 3) % 2)
		trial.reduction = WEFT_SUM + mix(seed, 4) % WEFT_MAX;
	trial.count = (bytes + trial_element_size(&trial) - 1) / trial_element_size(&trial);
	return trial;
}

size_t trial_element_size(const struct trial *trial)
{
	return formats[trial->type].bytes;
}

const char *trial_describe(const struct trial *trial)
{
	static _Thread_local char text[160];

	snprintf(text, sizeof(text),
		 "%s of %zu on %d ranks, type %d, reduction %d, root %d, seed %" PRIu64,
		 shapes[trial->kind].name, trial->count, trial->size, trial->type, trial->reduction,
		 trial->root, trial->seed);
	return text;
}

/* Elements */

static int exponent_bias(const struct format *format)
{
	return (1 << (8 * (int)format->bytes - format->fraction_bits - 2)) - 1;
}

/* These two know only zero and normal numbers, which is all that a trial has. */
static uint64_t encode(const struct format *format, double value)
{
	int exponent;
	double fraction = frexp(fabs(value), &exponent);

	if (value == 0)
		return 0;
	return (uint64_t)(value < 0) << (8 * format->bytes - 1) |
	       (uint64_t)(exponent - 1 + exponent_bias(format)) << format->fraction_bits |
	       (uint64_t)ldexp(2 * fraction - 1, format->fraction_bits);
}

double side_result(const struct side *side, size_t index)
{
	const struct format *format = &formats[side->trial.type];
	uint64_t bits = 0, sign = UINT64_C(1) << (8 * format->bytes - 1);
	uint64_t one = UINT64_C(1) << format->fraction_bits;

	memcpy(&bits, side->output.base + index * format->bytes, format->bytes);
	if (!bits)
		return 0;
	return ldexp((bits & sign ? -1.0 : 1.0) * (double)(one + bits % one),
		     (int)(bits % sign / one) - exponent_bias(format) - format->fraction_bits);
}

static double draw_real(const struct trial *trial, uint64_t bits)
{
	static const double factors[] = { 1, -1, 1, -1, 1, 2, -2, 0.5 };

	return trial->reduction == WEFT_PRODUCT ? factors[bits % 8] : (double)(bits % 31) - 15;
}

/* Odd, or long products would all be 0. */
static uint64_t draw_integer(const struct trial *trial, uint64_t bits)
{
	return bits | (trial->reduction == WEFT_PRODUCT);
}

static double combine_reals(enum weft_reduction reduction, double a, double b)
{
	if (reduction == WEFT_SUM || reduction == WEFT_PRODUCT)
		return reduction == WEFT_SUM ? a + b : a * b;
	return (a < b) == (reduction == WEFT_MIN) ? a : b;
}

static uint64_t combine_integers(const struct trial *trial, uint64_t a, uint64_t b)
{
	const struct format *format = &formats[trial->type];
	uint64_t flip = (uint64_t)format->is_signed << 63;
	unsigned int shift = 64 - 8 * format->bytes;

	if (trial->reduction == WEFT_SUM || trial->reduction == WEFT_PRODUCT)
		return trial->reduction == WEFT_SUM ? a + b : a * b;
	return ((a << shift ^ flip) < (b << shift ^ flip)) == (trial->reduction == WEFT_MIN) ? a
											     : b;
}

/* Blocks */

static uint64_t block_seed(const struct trial *trial, int from, int to)
{
	return mix(mix(trial->seed, (uint64_t)from),
		   shapes[trial->kind].inputs == ALL ? (uint64_t)to : 0);
}

/* Combines what ranks `first` to `last` have for rank `to`. */
static void write_elements(const struct trial *trial, int first, int last, int to, uint8_t *bytes)
{
	const struct format *format = &formats[trial->type];

	for (size_t i = 0; i < trial->count; i++) {
		uint64_t bits = mix(block_seed(trial, first, to), i);
		uint64_t integer = draw_integer(trial, bits);
		double real = draw_real(trial, bits);

		for (int from = first + 1; from <= last; from++) {
			bits = mix(block_seed(trial, from, to), i);
			if (format->fraction_bits)
				real = combine_reals(trial->reduction, real,
						     draw_real(trial, bits));
			else
				integer =
					combine_integers(trial, integer, draw_integer(trial, bits));
		}
		bits = format->fraction_bits ? encode(format, real) : integer;
		memcpy(bytes + i * format->bytes, &bits, format->bytes);
	}
}

static bool is_symmetric(const struct trial *trial)
{
	return trial->kind != TRIAL_ALLTOALLV || mix(trial->seed, 5) % 2;
}

static size_t block_length(const struct trial *trial, int from, int to)
{
	uint64_t bits = trial->kind == TRIAL_ALLTOALLV && is_symmetric(trial)
				? block_seed(trial, from, to) + block_seed(trial, to, from)
				: block_seed(trial, from, to);

	if (!shapes[trial->kind].varies)
		return trial->count * trial_element_size(trial);
	bits = mix(bits, 0);
	return bits % 4 == 0 ? 0 : bits % 4 == 1 ? trial->count : bits / 4 % (trial->count + 1);
}

static void write_block(const struct trial *trial, int from, int to, uint8_t *bytes)
{
	size_t length = block_length(trial, from, to);
	uint64_t seed = block_seed(trial, from, to);

	if (shapes[trial->kind].reduces) {
		write_elements(trial, from, from, to, bytes);
		return;
	}
	for (size_t at = 0; at < length; at += sizeof(seed)) {
		uint64_t bits = mix(seed, at);

		if (length - at >= sizeof(bits))
			memcpy(bytes + at, &bits, sizeof(bits));
		else
			memcpy(bytes + at, &bits, length - at);
	}
}

/* Sides */

static uint64_t choice(const struct side *side, uint64_t question)
{
	return mix(mix(~side->trial.seed, (uint64_t)side->rank), question);
}

/* Blocks that are not packed lie in reverse, with gaps. */
static struct side_buffer lay_out(const struct side *side, enum blocks blocks, bool is_input)
{
	const struct trial *trial = &side->trial;
	int count = blocks == ALL ? trial->size : blocks == ONE;
	struct side_buffer buffer = {
		.lengths = allocate((size_t)trial->size, sizeof(size_t)),
		.offsets = allocate((size_t)trial->size, sizeof(size_t)),
		.is_packed = !shapes[trial->kind].varies || count == 1 ||
			     choice(side, is_input && !side->in_place) % 2,
	};

	for (int i = 0; i < count; i++) {
		int other = buffer.is_packed ? i : count - 1 - i;

		buffer.extent += buffer.is_packed ? 0 : GAP;
		buffer.offsets[other] = buffer.extent;
		buffer.lengths[other] = is_input ? block_length(trial, side->rank, other)
						 : block_length(trial, other, side->rank);
		buffer.extent += buffer.lengths[other];
	}
	return buffer;
}

static void place_buffers(struct side *side, enum blocks inputs, enum blocks outputs)
{
	uint8_t *input = side->memory + GUARD, *output = input + side->input.extent + GUARD;
	bool takes_first = side->trial.kind == TRIAL_REDUCE_SCATTER && choice(side, 2) % 2;

	if (side->in_place && inputs == ALL && outputs == ONE)
		output = input + (takes_first ? 0 : side->input.offsets[side->rank]);
	else if (side->in_place)
		input = output + (inputs == outputs ? 0 : side->output.offsets[side->rank]);
	side->input.base = inputs ? input : NULL;
	side->output.base = outputs ? output : NULL;
}

static void write_expected(struct side *side, enum blocks outputs)
{
	const struct trial *trial = &side->trial;
	uint8_t *output = outputs ? side->expected + (side->output.base - side->memory) : NULL;

	memcpy(side->expected, side->memory, side->memory_size);
	if (outputs == ONE && shapes[trial->kind].reduces)
		write_elements(trial, 0, trial->size - 1, side->rank, output);
	else if (outputs == ONE)
		write_block(trial, trial->root, side->rank, output);
	for (int from = 0; outputs == ALL && from < trial->size; from++)
		write_block(trial, from, side->rank, output + side->output.offsets[from]);
}

struct side side_open(struct trial trial, int rank)
{
	const struct shape *shape = &shapes[trial.kind];
	enum blocks inputs = shape->from_root && rank != trial.root ? NONE : shape->inputs;
	enum blocks outputs = shape->to_root && rank != trial.root ? NONE : shape->outputs;
	struct side side = { .trial = trial, .rank = rank };

	side.in_place = inputs && outputs && is_symmetric(&trial) &&
			(trial.kind == TRIAL_BROADCAST || choice(&side, 3) % 2);
	side.input = lay_out(&side, inputs, true);
	side.output = lay_out(&side, outputs, false);
	side.memory_size = side.input.extent + side.output.extent + 3 * GUARD;
	side.memory = memset(allocate(1, side.memory_size), BLANK, side.memory_size);
	side.expected = allocate(1, side.memory_size);
	place_buffers(&side, inputs, outputs);
	for (int to = 0; to < (inputs == ALL ? trial.size : inputs == ONE); to++)
		write_block(&trial, rank, to, side.input.base + side.input.offsets[to]);
	write_expected(&side, outputs);
	return side;
}

void side_close(struct side *side)
{
	free(side->input.lengths);
	free(side->input.offsets);
	free(side->output.lengths);
	free(side->output.offsets);
	free(side->memory);
	free(side->expected);
}

bool side_is_right(const struct side *side)
{
	size_t at = 0;

	if (memcmp(side->memory, side->expected, side->memory_size) == 0)
		return true;
	while (side->memory[at] == side->expected[at])
		at++;
	fprintf(stderr, "rank %d%s, %s: byte %zu of its memory is %#x, not %#x\n", side->rank,
		side->in_place ? " in place" : "", trial_describe(&side->trial), at,
		side->memory[at], side->expected[at]);
	return false;
}
