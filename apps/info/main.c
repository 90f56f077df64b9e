/* weft-info: what weft can use on this host, and what its processes are doing. See docs/info.md. */
#include "advice.h"
#include "live.h"
#include "parts.h"
#include "print.h"
#include "tool.h"

#include <stdio.h>
#include <stdlib.h>

/* So that no part has to check, and no report comes out with a piece missing. */
static void *allocate_or_exit(size_t size)
{
	void *memory = malloc(size);

	if (!memory) {
		complain("out of memory");
		exit(STATUS_FAILED);
	}
	return memory;
}

static int survey(json_t *report, struct weft_config *config)
{
	int status;

	host_describe(report);
	nccl_describe(report);
	topology_describe(report);
	status = engine_describe(report, config);
	json_object_set_new(report, "advice", advise(report));
	return status;
}

static int run(const struct options *options)
{
	struct weft_config *config;
	json_t *report;
	int status;

	if (weft_config_load(options->config_path, WEFT_CONFIG_STRICT, &config) < 0)
		return usage_error("%s", weft_last_error());
	report = json_pack("{ss}", "version", weft_version());
	settings_describe(report, config);
	status = options->show_config ? STATUS_OK : survey(report, config);
	if (options->json) {
		json_dumpf(report, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
		putchar('\n');
	} else if (options->show_config) {
		print_config(report);
	} else {
		print_report(report);
	}
	json_decref(report);
	weft_config_free(config);
	return status;
}

int main(int argc, char **argv)
{
	struct options options;
	int status = options_parse(argv + (argc > 0), &options);

	if (status != STATUS_OK)
		return status;
	json_set_alloc_funcs(allocate_or_exit, free);
	if (options.help)
		options_print_help();
	else if (options.version)
		printf("weft-info %s\n", weft_version());
	else if (options_name_processes(&options))
		status = live_run(&options);
	else
		status = run(&options);
	if (fflush(stdout) == 0 && !ferror(stdout))
		return status;
	complain("cannot write the report to standard output");
	return STATUS_FAILED;
}
