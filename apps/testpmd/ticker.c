#include "ticker.h"

#include <inttypes.h>

void ticker_start(struct ticker *ticker, const struct options *options)
{
	uint64_t now = now_ns();

	*ticker = (struct ticker){
		.stream = options->json ? stderr : stdout,
		.period = options->stats_period,
		.due = options->stats_period ? now + options->stats_period : NEVER,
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
	fprintf(ticker->stream, "%8.2f s %14" PRIu64 " messages %10.3f Mmsg/s %9.3f GB/s\n",
		(double)(now - ticker->started_at) / (double)SECOND, messages,
		(double)(messages - ticker->messages) / elapsed_ns * 1e3,
		(double)(bytes - ticker->bytes) / elapsed_ns);
	fflush(ticker->stream);
	ticker->messages = messages;
	ticker->bytes = bytes;
	ticker->shown_at = now;
	ticker->due = now + ticker->period - (now - ticker->started_at) % ticker->period;
}
