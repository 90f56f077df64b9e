/* weft-testpmd: measures and verifies weft between processes. See docs/testpmd.md. */
#include "connector.h"
#include "listener.h"
#include "pair.h"
#include "pairs/tournament.h"
#include "prompt/script.h"
#include "render.h"
#include "settings.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static int run_between_two(const struct options *options, struct weft_config *config)
{
	static struct report report;
	int status;

	report.runs = options_have_series(options) ? json_array() : NULL;
	report.has_workload = !report.runs && options->action != ACTION_LISTEN;
	report.workload = options_workload(options, options->workload.size);
	host_hold_signals();
	if (options->action == ACTION_PAIR)
		status = pair_run(options, config, &report);
	else if (options->action == ACTION_LISTEN)
		status = listener_run(options, config, -1, &report);
	else
		status = connector_run(options, config, options->address, &report);
	if (status != STATUS_USAGE)
		render_report(&report, options);
	return status;
}

static int run(struct options *options)
{
	struct weft_config *config;
	int status = options->script_path ? script_load(options) : STATUS_OK;

	if (status == STATUS_OK)
		status = settings_load(options, &config);
	if (status != STATUS_OK)
		return status;
	status = options->action == ACTION_ALL_PAIRS ? tournament_run(options, config)
						     : run_between_two(options, config);
	weft_config_free(config);
	if (fflush(stdout) == 0 && !ferror(stdout))
		return status;
	complain("cannot write the report to standard output");
	return STATUS_FAILED;
}

int main(int argc, char **argv)
{
	static struct options options;
	int status = options_parse(argv + (argc > 0), &options);

	if (status != STATUS_OK)
		return status;
	/* Otherwise a pipe or socket of ours would be read as commands. */
	if (fcntl(STDIN_FILENO, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
		return usage_error("standard input is closed");
	if (options.action == ACTION_HELP)
		options_print_help();
	else if (options.action == ACTION_HELP_CONFIG)
		settings_print_help();
	else if (options.action == ACTION_VERSION)
		printf("weft-testpmd %s\n", weft_version());
	else
		return run(&options);
	return STATUS_OK;
}
