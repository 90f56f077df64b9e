#include "test/facades/nccl/host/net_case.h"

#include "test/verbs/fabric.h"

#include <sys/mman.h>

struct variant {
	struct test_case test_case;
	char name[128];
	const struct table *table;
	void (*body)(void);
};

static int baseline_threads, baseline_descriptors;

static void forget_nccl_variables(void)
{
	for (size_t i = 0; environ[i];) {
		if (strncmp(environ[i], "NCCL_", strlen("NCCL_")) == 0)
			CHECK_OK(unsetenv(text("%.*s", (int)strcspn(environ[i], "="), environ[i])));
		else
			i++;
	}
}

static void run_variant(void)
{
	const struct variant *variant = running_case->variant;

	forget_nccl_variables();
	if (is_testing("verbs")) {
		enter_fabric();
		set_variables(text("WEFT_VERBS_DEVICES=%s,%s", device_of(my_rank, 0),
				   device_of(my_rank, 1)));
	}
	baseline_threads = count_threads("");
	baseline_descriptors = count_descriptors();
	load_plugin(variant->table);
	variant->body();
	barrier();
	close_remaining_nets();
}

void register_for_tables(enum table_set set, const struct test_case *test_case)
{
	for (size_t i = 0; i < TABLES; i++) {
		struct variant *variant;

		if (!(tables[i].id & set))
			continue;
		variant = malloc(sizeof(*variant));
		if (!variant)
			abort();
		*variant = (struct variant){ *test_case, "", &tables[i], test_case->run };
		snprintf(variant->name, sizeof(variant->name), "%s.%s", test_case->name,
			 tables[i].label);
		variant->test_case.name = variant->name;
		variant->test_case.run = run_variant;
		variant->test_case.variant = variant;
		register_case(&variant->test_case);
	}
}

void set_variables(const char *assignments)
{
	char *copy = strdup(assignments), *rest = copy;

	CHECK(copy != NULL);
	for (char *value; (value = strsep(&rest, " "));) {
		const char *name = strsep(&value, "=");

		if (*name)
			CHECK_OK(value ? setenv(name, value, true) : unsetenv(name));
	}
	free(copy);
}

void set_config_file(const char *contents)
{
	int fd = memfd_create("weft.conf", MFD_CLOEXEC);

	CHECK_EQ(write(fd, contents, strlen(contents)), strlen(contents));
	set_variables(text("WEFT_CONFIG=/proc/self/fd/%d", fd));
}

bool is_back_at_baseline(void)
{
	int threads = count_threads(""), descriptors = count_descriptors();

	note("%d threads and %d descriptors, after %d and %d", threads, descriptors,
	     baseline_threads, baseline_descriptors);
	return threads == baseline_threads && descriptors == baseline_descriptors;
}

bool holds_with(const char *assignments, void (*body)(const char *argument), const char *argument)
{
	pid_t child;

	note("%s", assignments);
	child = fork_rank();
	if (child == 0) {
		set_variables(assignments);
		body(argument);
		_exit(EXIT_SUCCESS);
	}
	return child_succeeded(child);
}

static void check_listed(const char *names)
{
	open_net();
	check_devices(names);
}

bool lists(const char *assignments, const char *names)
{
	return holds_with(assignments, check_listed, names);
}
