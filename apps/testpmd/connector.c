#include "connector.h"

#include "prompt/console.h"
#include "render.h"
#include "run.h"

/* Too large for a stack, and there is one at a time. */
static struct run run;

static int run_to_end(struct connector *connector, const struct options *options, uint64_t size)
{
	struct workload workload = options_workload(options, size);
	int status = run_start(&run, connector, options, &workload);

	run_await_end(&run);
	run_collect(&run);
	return status;
}

static int run_once(struct connector *connector, const struct options *options)
{
	int status = run_to_end(connector, options, options->workload.size);

	*connector->totals = run.report;
	return status;
}

static int sweep(struct connector *connector, const struct options *options)
{
	struct report *totals = connector->totals;
	uint64_t size = options->workload.size;

	for (;; size = smaller(larger(2 * size, 1), options->sweep_end)) {
		int status = run_to_end(connector, options, size);

		if (options->format == FORMAT_TEXT)
			render_sweep_row(&run.report, options, size == options->workload.size);
		render_keep_run(totals, &run.report, options);
		if (size == options->sweep_end || totals->errors || totals->interrupted)
			return status;
	}
}

/* A listener ends when its last peer has left, so an idle connection spans a series of runs. */
static int run_series(struct connector *connector, const struct options *options)
{
	struct control_message offer =
		workload_encode(&(struct workload){ .is_anchor = true, .burst = 1 });
	struct control control = { 0 };
	struct weft_conn *anchor;
	int status = run_connect(connector, 0, connector->totals, &anchor);

	if (status != STATUS_OK)
		return status;
	if (control_send(&control, anchor, TAG_WORKLOAD, offer.words, offer.count) < 0)
		report_failure(connector->totals, "%s", weft_last_error());
	else if (options->has_sweep)
		status = sweep(connector, options);
	else
		status = console_run(connector, &run, options);
	weft_conn_close(anchor, connector->totals->errors ? WEFT_CLOSE_FORCE : WEFT_CLOSE_GRACEFUL);
	control_release(&control);
	return status;
}

int connector_run(const struct options *options, struct weft_config *config, const char *address,
		  struct report *report)
{
	struct connector connector = { .address = address, .totals = report };
	int status = report_open_host(report, &connector.host, config, true);

	if (status != STATUS_OK)
		return status;
	status = (options_have_series(options) ? run_series : run_once)(&connector, options);
	host_close(&connector.host);
	return status == STATUS_OK ? report_status(report) : status;
}
