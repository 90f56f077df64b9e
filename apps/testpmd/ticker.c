#include "ticker.h"

#include <inttypes.h>
#include <unistd.h>

void ticker_start(struct ticker *ticker, const struct options *options)
{
	bool is_live = options->has_live_line && isatty(STDERR_FILENO);
	uint64_t now = now_ns(), period = is_live ? SECOND : options->stats_period;

	*ticker = (struct ticker){
		.stream = is_live || options->format != FORMAT_TEXT ? stderr : stdout,
		.period = period,
		.is_live = is_live,
		.due = period ? now + period : NEVER,
		.started_at = now,
		.shown_at = now,
	};
}

void ticker_poll(struct ticker *ticker, struct flow *flows, const struct report *finished)
{
	uint64_t messages = finished->messages, bytes = finished->bytes, now = now_ns();
	double elapsed_ns = (double)(now - ticker->shown_at);

	if (now < ticker->due)
		return;
	for (struct flow *flow = flows; flow; flow = flow->next) {
		messages += atomic_load_explicit(&flow->messages_shown, memory_order_relaxed);
		bytes += atomic_load_explicit(&flow->bytes_shown, memory_order_relaxed);
	}
	bytes = larger(bytes, ticker->bytes);
	fprintf(ticker->stream, "%8.2f s %14" PRIu64 " messages %10.3f Mmsg/s %9.3f GB/s%c",
		(double)(now - ticker->started_at) / (double)SECOND, messages,
		(double)(messages - ticker->messages) / elapsed_ns * 1e3,
		(double)(bytes - ticker->bytes) / elapsed_ns, ticker->is_live ? '\r' : '\n');
	fflush(ticker->stream);
	ticker->messages = messages;
	ticker->bytes = bytes;
	ticker->shown_at = now;
	ticker->due = now + ticker->period - (now - ticker->started_at) % ticker->period;
}

void ticker_end(struct ticker *ticker)
{
	if (ticker->is_live && ticker->shown_at != ticker->started_at)
		fputs(ERASE_LINE, ticker->stream);
}
