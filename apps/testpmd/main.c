/* weft-testpmd: measures and verifies weft between processes. See docs/testpmd.md. */
#include "connector.h"
#include "listener.h"
#include "pair.h"
#include "settings.h"

#include <stdio.h>

static int run(const struct options *options)
{
	static struct report report;
	struct weft_config *config;
	int status = settings_load(options, &config);

	if (status != STATUS_OK)
		return status;
	host_hold_signals();
	if (options->action == ACTION_PAIR)
		status = pair_run(options, config, &report);
	else if (options->action == ACTION_LISTEN)
		status = listener_run(options, config, -1, &report);
	else
		status = connector_run(options, config, options->address, &report);
	weft_config_free(config);
	if (status == STATUS_USAGE || report_print(&report, options))
		return status;
	complain("cannot write the report to standard output");
	return STATUS_FAILED;
}

int main(int argc, char **argv)
{
	struct options options;
	int status = options_parse(argv + (argc > 0), &options);

	if (status != STATUS_OK)
		return status;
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
