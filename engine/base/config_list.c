/* Lists of CPUs, choices, interfaces, devices and subnets. They keep order and drop repeats. */
#include "engine/base/config_keys.h"
#include "engine/base/net.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#define SEPARATORS "," TEXT_SPACES

/* Returns how the item is stored, or NULL after explaining with fail(). */
typedef const char *(*item_check)(const struct config_key *key, const char *item);

struct cpus_seen {
	uint8_t bits[(UINT16_MAX + 1) / CHAR_BIT];
};

static int add_cpus(struct cpu_choice *choice, struct cpus_seen *seen, uint64_t first,
		    uint64_t last)
{
	for (uint64_t cpu = first; cpu <= last; cpu++) {
		uint8_t *byte = &seen->bits[cpu / CHAR_BIT], bit = (uint8_t)(1U << cpu % CHAR_BIT);

		if (*byte & bit)
			continue;
		if (choice->count == CPU_LIST_MAX)
			return fail(-EINVAL, "the list has more than %d CPUs", CPU_LIST_MAX);
		*byte |= bit;
		choice->cpus[choice->count++] = (uint16_t)cpu;
	}
	return 0;
}

static int parse_cpus(const struct config_key *key, char *text, void *field)
{
	struct cpu_choice *choice = field;
	struct cpus_seen seen = { 0 };
	const char *cursor = text;
	uint64_t first, last;
	int rc;

	if (text_same_word(text, "auto") || text_same_word(text, "none")) {
		choice->mode = text_same_word(text, "auto") ? CPUS_AUTO : CPUS_NONE;
		return 0;
	}
	choice->mode = CPUS_LISTED;
	do {
		if (!text_take_range(&cursor, &first, &last) || first > last || last > UINT16_MAX)
			return fail(-EINVAL,
				    "'%.80s' is not valid; use auto, none, or CPU numbers up to %d "
				    "and rising ranges of them, such as 2,4-7",
				    text, UINT16_MAX);
		rc = add_cpus(choice, &seen, first, last);
		cursor += strspn(cursor, SEPARATORS);
	} while (rc == 0 && *cursor);
	return rc;
}

static void print_cpus(const struct config_key *key, const void *field, struct text_buffer *out)
{
	const struct cpu_choice *choice = field;

	if (choice->mode != CPUS_LISTED) {
		text_add(out, "%s", choice->mode == CPUS_AUTO ? "auto" : "none");
		return;
	}
	for (uint32_t first = 0, last = 0; first < choice->count; first = ++last) {
		while (last + 1 < choice->count && choice->cpus[last + 1] == choice->cpus[last] + 1)
			last++;
		text_add(out, "%s%u", first ? "," : "", choice->cpus[first]);
		if (last > first)
			text_add(out, "-%u", choice->cpus[last]);
	}
}

static int add_name(struct name_list *list, const char *mark, const char *bare)
{
	char name[LIST_NAME_MAX];

	if ((size_t)snprintf(name, sizeof(name), "%s%s", mark, bare) >= sizeof(name))
		return fail(-EINVAL, "'%s%.80s' is longer than %d bytes", mark, bare,
			    LIST_NAME_MAX - 1);
	for (uint32_t i = 0; i < list->count; i++) {
		if (strcmp(list->names[i], name) == 0)
			return 0;
	}
	if (list->count == NAME_LIST_MAX)
		return fail(-EINVAL, "the list has more than %d entries", NAME_LIST_MAX);
	memcpy(list->names[list->count++], name, strlen(name) + 1);
	return 0;
}

static int add_item(const struct config_key *key, const char *item, item_check check,
		    struct name_list *list)
{
	bool excludes = *item == '!';
	const char *name = item + excludes;

	if (key->type == &config_subnets && (excludes || *item == '^'))
		return fail(-EINVAL, "'%.80s' is not valid; this list cannot leave anything out",
			    item);
	if (*item == '^')
		return fail(
			-EINVAL,
			"'%.80s' is not valid; put ! before each entry to leave out, as in !%.80s",
			item, item + 1);
	if (excludes && (!*name || text_same_word(name, "auto")))
		return fail(-EINVAL, "'%s' is not valid; put what to leave out right after the !",
			    item);
	name = check(key, name);
	return name ? add_name(list, excludes ? "!" : "", name) : -EINVAL;
}

static int parse_names(const struct config_key *key, char *text, item_check check,
		       struct name_list *list)
{
	bool has_auto = false;
	char *rest;

	if (strchr(text, ';'))
		return fail(-EINVAL,
			    "'%.80s' has a ';'; separate entries with commas, and put a space "
			    "before a comment",
			    text);
	for (char *item = strtok_r(text, SEPARATORS, &rest); item;
	     item = strtok_r(NULL, SEPARATORS, &rest)) {
		const char *name = text_unquote(item);

		if (text_same_word(name, "auto"))
			has_auto = true;
		else if (add_item(key, name, check, list) < 0)
			return -EINVAL;
	}
	if (has_auto && !name_list_is_auto(list))
		return fail(-EINVAL, "auto cannot stand beside entries that choose; use it alone");
	if (!has_auto && list->count == 0)
		return fail(-EINVAL, "the list is empty; the default is %s", key->default_value);
	return 0;
}

static void print_names(const struct config_key *key, const void *field, struct text_buffer *out)
{
	const struct name_list *list = field;

	if (list->count == 0)
		text_add(out, "auto");
	for (uint32_t i = 0; i < list->count; i++)
		text_add(out, "%s%s", i ? "," : "", list->names[i]);
}

static const char *check_choice(const struct config_key *key, const char *item)
{
	const struct config_word *word = config_word_find(key, item);

	return word ? word->text : NULL;
}

static int parse_choice_list(const struct config_key *key, char *text, void *field)
{
	return parse_names(key, text, check_choice, field);
}

static bool is_subnet(const char *item)
{
	const char *rest = strchrnul(item, '/');
	union net_address address;
	char host[LIST_NAME_MAX];
	uint64_t bits;

	snprintf(host, sizeof(host), "%.*s", (int)(rest - item), item);
	if (strchr(host, '%') || !net_parse_host(host, &address))
		return false;
	if (!*rest)
		return true;
	rest++;
	return text_take_number(&rest, &bits) && !*rest &&
	       bits <= (address.any.sa_family == AF_INET ? 32U : 128U);
}

/* What looks like a mistyped address is refused here, where it would otherwise match nothing. */
static bool is_interface_name(const char *item)
{
	bool is_like_address = (strchr(item, '.') && text_has_only(item, TEXT_DIGITS ".*:")) ||
			       strchr(item, ':') != strrchr(item, ':');

	return *item && !is_like_address && text_has_only(item, TEXT_ALPHANUMERIC "._-+:@*?");
}

static const char *check_interface(const struct config_key *key, const char *item)
{
	if (is_subnet(item) || is_interface_name(item))
		return item;
	failure_set("'%.80s' is not valid; use auto, names such as eth0 or ens*, or subnets such "
		    "as 10.0.0.0/8 or fd00::/64",
		    item);
	return NULL;
}

static int parse_interfaces(const struct config_key *key, char *text, void *field)
{
	return parse_names(key, text, check_interface, field);
}

static const char *check_subnet(const struct config_key *key, const char *item)
{
	if (is_subnet(item))
		return item;
	failure_set("'%.80s' is not valid; use auto, or subnets such as 10.0.0.0/8 or ::/0", item);
	return NULL;
}

static int parse_subnets(const struct config_key *key, char *text, void *field)
{
	return parse_names(key, text, check_subnet, field);
}

/* A bare number is refused: it comes of writing two ports as mlx5_0:1,2. */
static bool is_device_pattern(const char *name, size_t length)
{
	bool is_in_brackets = false;

	for (size_t i = 0; i < length; i++) {
		if (name[i] == (is_in_brackets ? ']' : '['))
			is_in_brackets = !is_in_brackets;
		else if (!strchr(TEXT_ALPHANUMERIC "._-*?", name[i]) &&
			 !(is_in_brackets && strchr("!^", name[i])))
			return false;
	}
	return !is_in_brackets && strspn(name, TEXT_DIGITS ".") < length;
}

static bool is_device_port(const char *text)
{
	uint64_t port;

	return text_take_number(&text, &port) && !*text && port >= 1 && port <= UINT8_MAX;
}

static const char *check_device(const struct config_key *key, const char *item)
{
	size_t length = strcspn(item, ":");

	if (is_device_pattern(item, length) && (!item[length] || is_device_port(item + length + 1)))
		return item;
	failure_set(
		"'%.80s' is not valid; use auto, or RDMA devices such as mlx5_0 or mlx5_*, each "
		"with an optional port from 1 to 255, as in mlx5_0:1",
		item);
	return NULL;
}

static int parse_devices(const struct config_key *key, char *text, void *field)
{
	return parse_names(key, text, check_device, field);
}

const struct config_type config_cpus = { parse_cpus, print_cpus, true };
const struct config_type config_choice_list = { parse_choice_list, print_names, true };
const struct config_type config_interfaces = { parse_interfaces, print_names, true };
const struct config_type config_devices = { parse_devices, print_names, true };
const struct config_type config_subnets = { parse_subnets, print_names, true };
