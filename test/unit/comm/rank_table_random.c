/* Jobs that are drawn at random, and then written down in any form, order and spelling. */
#include "test/unit/comm/rank_table_support.h"

#include <sys/resource.h>

enum {
	LARGE = 16384,
	HOST_BYTES = 24,
	MEMBERS_MAX = 8,
};

enum form {
	FORM_SERVERS,
	FORM_SUPER_PODS,
	FORM_NODES,
	FORM_LAB,
	FORM_CLOUD,
	FORMS,
};

/* Slot i is device i % per_server of server i / per_server. */
static struct job {
	enum form form;
	int servers, per_server, size;
	struct slot {
		int rank, port;
		bool has_own_host;
	} slots[LARGE];
} job;

/* An object or a list in the making. Its parts are written in a random order. */
struct parts {
	char **texts;
	int count;
};

static PRINTF_LIKE(2, 3) void add(struct parts *parts, const char *format, ...)
{
	va_list arguments;
	char *text;
	int place;

	va_start(arguments, format);
	assert_true(vasprintf(&text, format, arguments) >= 0);
	va_end(arguments);
	place = (int)random_below((uint32_t)parts->count + 1);
	parts->texts[parts->count++] = parts->texts[place];
	parts->texts[place] = text;
}

static struct parts new_parts(int most)
{
	return (struct parts){ calloc((size_t)most, sizeof(char *)), 0 };
}

/* Adds `inner` to `outer`, as a list if it has a `key` and otherwise as an object. */
static void nest(struct parts *outer, const char *key, struct parts *inner)
{
	static const char *const commas[] = { ",", ", ", ",\n", "\t,\r\n" };
	size_t length;
	char *text;
	FILE *out = open_memstream(&text, &length);

	for (int i = 0; i < inner->count; i++) {
		fprintf(out, "%s%s", i ? commas[random_below(ARRAY_SIZE(commas))] : "",
			inner->texts[i]);
		free(inner->texts[i]);
	}
	if (!key && random_below(4) == 0)
		fputs(",'extra':{'rank_id':[1.5,null,'}']}", out);
	fclose(out);
	if (key)
		add(outer, "'%s':[%s]", key, text);
	else
		add(outer, "{%s}", text);
	free(text);
	free(inner->texts);
}

static void add_number(struct parts *object, const char *key, int number)
{
	const char *quote = random_below(2) ? "'" : "";

	add(object, "'%s':%s%d%s", key, quote, number, quote);
}

static void add_nothing(struct parts *object, const char *key)
{
	if (random_below(2))
		add(object, "'%s':%s", key, random_below(2) ? "''" : "null");
}

/* Of one width, so that the order of the text is that of the servers. */
static const char *server_host(int server, char host[HOST_BYTES])
{
	snprintf(host, HOST_BYTES, "127.%d.%d.1", 100 + server / 128, 100 + server % 128);
	return host;
}

static const char *own_host(int slot, char host[HOST_BYTES])
{
	snprintf(host, HOST_BYTES, "127.1.%d.%d", slot / 128, slot % 128);
	return host;
}

static void add_device(struct parts *devices, int slot)
{
	const char *host_key = job.form == FORM_NODES ? "rank_ip" : "device_ip";
	const char *port_key = job.slots[slot].has_own_host ? "device_port" : "host_port";
	struct parts device = new_parts(MEMBERS_MAX);
	char host[HOST_BYTES];

	if (job.form == FORM_NODES)
		port_key = "port";
	add_number(&device, "device_id", slot % job.per_server);
	if (job.form < FORM_LAB)
		add_number(&device, "rank_id", job.slots[slot].rank);
	if (job.form == FORM_SUPER_PODS)
		add_number(&device, "super_device_id", slot);
	if (job.slots[slot].has_own_host)
		add(&device, "'%s':'%s'", host_key, own_host(slot, host));
	else
		add_nothing(&device, host_key);
	if (job.slots[slot].port)
		add_number(&device, port_key, job.slots[slot].port);
	else
		add_nothing(&device, port_key);
	nest(devices, NULL, &device);
}

/* A server, a node or an instance. */
static void add_holder(struct parts *holders, int first_slot, int count)
{
	static const char *const keys[FORMS] = { "device", "device", "ranks", "devices",
						 "devices" };
	struct parts holder = new_parts(MEMBERS_MAX), devices = new_parts(count);
	char host[HOST_BYTES];

	server_host(first_slot / job.per_server, host);
	if (job.form < FORM_NODES && random_below(2))
		add(&holder, "'server_id':'server-%d','host_ip':'%s'", first_slot, host);
	else
		add(&holder, "'%s':'%s'", job.form == FORM_NODES ? "node_addr" : "server_id", host);
	if (job.form == FORM_LAB)
		add_number(&holder, "rank_id", job.slots[first_slot].rank);
	if (job.form == FORM_CLOUD)
		add(&holder, "'pod_name':'pod-%d'", first_slot);
	for (int i = 0; i < count; i++)
		add_device(&devices, first_slot + i);
	nest(&holder, keys[job.form], &devices);
	nest(holders, NULL, &holder);
}

static void add_group(struct parts *top, struct parts *instances)
{
	struct parts group = new_parts(MEMBERS_MAX), groups = new_parts(1);

	add(&group, "'group_name':''");
	add_number(&group, "instance_count", instances->count);
	add_number(&group, job.form == FORM_LAB ? "device_num" : "device_count", job.size);
	if (job.form == FORM_LAB) {
		add_number(&group, "server_num", job.servers);
		add(top, "'deploy_mode':'lab','para_plane_nic_location':'device'");
	}
	nest(&group, "instance_list", instances);
	nest(&groups, NULL, &group);
	nest(top, "group_list", &groups);
	add_number(top, "group_count", 1);
}

static char *write_job(void)
{
	static const char *const versions[] = { "1.0", "1.2", "1.1" };
	struct parts top = new_parts(MEMBERS_MAX), holders = new_parts(job.size);
	int step = job.form == FORM_LAB ? 1 : job.per_server;
	const char *quote = random_below(2) ? "'" : "";
	char *text = NULL;

	for (int slot = 0; slot < job.size; slot += step)
		add_holder(&holders, slot, step);
	add(&top, "'status':'completed'");
	if (job.form >= FORM_LAB) {
		add_group(&top, &holders);
	} else {
		add(&top, "'version':%s%s%s", quote, versions[job.form], quote);
		add(&top, "'collective_id':'job'");
		add_number(&top, "server_count", job.servers);
		nest(&top, job.form == FORM_NODES ? "node_list" : "server_list", &holders);
	}
	nest(&(struct parts){ &text, 0 }, NULL, &top);
	return text;
}

static void draw_job(enum form form, int servers, int per_server)
{
	job.form = form;
	job.servers = servers;
	job.per_server = per_server;
	job.size = servers * per_server;
	for (int i = 0; i < job.size; i++) {
		int other = form == FORM_CLOUD ? i : (int)random_below((uint32_t)i + 1);

		job.slots[i].rank = job.slots[other].rank;
		job.slots[other].rank = i;
		job.slots[i].port = form < FORM_LAB && random_below(2) ? 1 + i : 0;
		job.slots[i].has_own_host = random_below(2);
	}
}

static char *expected_addresses(void)
{
	static int slot_of[LARGE], defaults_taken[LARGE];
	char host[HOST_BYTES], *text;
	size_t length;
	FILE *out = open_memstream(&text, &length);

	for (int slot = 0; slot < job.size; slot++) {
		slot_of[job.slots[slot].rank] = slot;
		defaults_taken[slot] = 0;
	}
	for (int rank = 0; rank < job.size; rank++) {
		int slot = slot_of[rank], server = slot / job.per_server;
		bool has_own_host = job.slots[slot].has_own_host;
		int port = job.slots[slot].port;

		if (!port)
			port = 16666 + (has_own_host ? 0 : defaults_taken[server]++);
		fprintf(out, "%s%s:%d", rank ? " " : "",
			has_own_host ? own_host(slot, host) : server_host(server, host), port);
	}
	fclose(out);
	return text;
}

static void check_job(void)
{
	char *json = write_job(), *expected = expected_addresses();

	assert_addresses(json, expected);
	free(expected);
	free(json);
}

static void draw_small_job(void)
{
	enum form form = random_below(FORMS);
	int servers = 1 + (int)random_below(4);

	draw_job(form, servers, 1 + (int)random_below(12));
}

static void any_way_of_writing_a_job_gives_its_addresses(void **state)
{
	for (int round = 0; round < 1000; round++) {
		draw_small_job();
		check_job();
	}
}

static void large_tables_are_read_without_a_descriptor(void **state)
{
	static const int per_server[] = { 1, 8, LARGE };
	struct rlimit limit;

	assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, limit.rlim_max }), 0);
	for (enum form form = 0; form < FORMS; form++) {
		for (size_t i = 0; i < ARRAY_SIZE(per_server); i++) {
			draw_job(form, LARGE / per_server[i], per_server[i]);
			check_job();
		}
	}
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
}

static void damage(char *json)
{
	static const char likely_bytes[] = "0123456789-.e,:'[]{} \\_x";
	uint32_t length = (uint32_t)strlen(json), to = random_below(length);
	uint32_t from = random_below(length), kind = random_below(8);

	if (kind == 0)
		memmove(json + to, json + from, min_u64(8, length - max_u64(to, from)));
	else if (kind == 1 && from > to && to > 0)
		memmove(json + to, json + from, length - from + 1);
	else if (kind == 2)
		json[to] = (char)(1 + random_below(UINT8_MAX));
	else
		json[to] = likely_bytes[random_below(sizeof(likely_bytes) - 1)];
}

static void a_damaged_table_is_read_or_refused(void **state)
{
	for (int round = 0; round < 5000; round++) {
		struct weft_rank_table *table;
		char *json;
		int rc;

		draw_small_job();
		json = write_job();
		for (uint32_t left = 1 + random_below(2); left > 0; left--)
			damage(json);
		rc = parse_quoted(json, &table);
		if (rc == 0)
			assert_int_equal(weft_rank_table_free(table), 0);
		else
			assert_true(rc == -EINVAL || rc == -EOPNOTSUPP);
		free(json);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_way_of_writing_a_job_gives_its_addresses),
		cmocka_unit_test(large_tables_are_read_without_a_descriptor),
		cmocka_unit_test(a_damaged_table_is_read_or_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
