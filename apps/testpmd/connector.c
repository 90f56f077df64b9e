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

/* Returns false once it has said why the listener has not answered. */
static bool agree_on_anchor(struct connector *connector, struct control *control)
{
	struct control_message offer =
		workload_encode(&(struct workload){ .is_anchor = true, .burst = 1 });
	uint64_t deadline = now_ns() + AGREEMENT_SECONDS * SECOND;
	struct report *totals = connector->totals;
	int rc = control_expect(control, connector->anchor, TAG_ANSWER);

	if (rc == 0)
		rc = control_send(control, connector->anchor, TAG_WORKLOAD, offer.words,
				  offer.count);
	while (rc == 0 && !totals->interrupted && now_ns() < deadline) {
		totals->interrupted =
			host_wait(&connector->host, -1, now_ns() + MILLISECOND, false);
		rc = control_poll(control);
	}
	if (rc < 0)
		report_failure(totals, "%s", weft_last_error());
	else if (totals->interrupted)
		report_failure(totals, "interrupted while connecting");
	else if (rc == 0)
		report_failure(totals, "%s did not answer; is it weft-testpmd?",
			       connector->address);
	return !totals->errors;
}

/* A listener ends when its last peer has left, so an idle connection spans a series of runs. */
static int run_series(struct connector *connector, const struct options *options)
{
	struct control control = { 0 };
	int status = run_connect(connector, 0, connector->totals, &connector->anchor);

	if (status != STATUS_OK)
		return status;
	if (!agree_on_anchor(connector, &control))
		status = STATUS_FAILED;
	else if (options->has_sweep)
		status = sweep(connector, options);
	else
		status = console_run(connector, &run, options);
	weft_conn_close(connector->anchor,
			connector->totals->errors ? WEFT_CLOSE_FORCE : WEFT_CLOSE_GRACEFUL);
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
