/* What the libraries show to NCCL's loader, and what the tables say of themselves. */
#include "test/facades/nccl/host/net_case.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>

static const char *file;

static void map_library(void)
{
	int fd = open(table->library, O_RDONLY | O_CLOEXEC);

	CHECK(fd >= 0);
	file = mmap(NULL, lseek(fd, 0, SEEK_END), PROT_READ, MAP_PRIVATE, fd, 0);
	CHECK(file != MAP_FAILED);
	close(fd);
}

struct section {
	const void *entries;
	size_t count;
	const char *strings;
};

static struct section find_section(uint32_t type)
{
	const Elf64_Ehdr *header = (const void *)file;
	const Elf64_Shdr *sections = (const void *)(file + header->e_shoff);

	for (const Elf64_Shdr *at = sections; at < sections + header->e_shnum; at++) {
		if (at->sh_type == type)
			return (struct section){ file + at->sh_offset, at->sh_size / at->sh_entsize,
						 file + sections[at->sh_link].sh_offset };
	}
	fail_at(__FILE__, __LINE__, "no section of type %u", type);
}

static const struct table *sibling_named(const char *symbol)
{
	for (const struct table *other = tables; other < tables + TABLES; other++) {
		if (strcmp(other->library, table->library) == 0 &&
		    strcmp(other->symbol, symbol) == 0)
			return other;
	}
	fail_at(__FILE__, __LINE__, "%s is exported, and is no table", symbol);
}

NET_CASE(a_library_exports_its_tables_and_nothing_else, V12 | NEURON_V6, .ranks = 1)
{
	const unsigned int neuron = NEURON_V4 | ONE_SIDED;
	unsigned int found = 0;
	struct section symbols;

	map_library();
	symbols = find_section(SHT_DYNSYM);
	for (size_t i = 0; i < symbols.count; i++) {
		const Elf64_Sym *symbol = (const Elf64_Sym *)symbols.entries + i;
		const struct table *exported;

		if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_BIND(symbol->st_info) == STB_LOCAL)
			continue;
		exported = sibling_named(symbols.strings + symbol->st_name);
		CHECK_EQ(ELF64_ST_TYPE(symbol->st_info), STT_OBJECT);
		/* AddressSanitizer may count its red zone. */
		CHECK(SANITIZED || symbol->st_size == exported->bytes);
		found |= exported->id;
	}
	CHECK_EQ(found, table_is(neuron) ? neuron : EVERY_TABLE & ~neuron);
}

NET_CASE(a_library_stays_mapped_and_needs_no_rdma_or_cuda_library, V12 | NEURON_V6, .ranks = 1)
{
	static const char *const optional[] = { "ibverbs", "rdmacm", "mlx5", "cuda", "nccl" };
	struct section dynamic;
	uint64_t flags = 0;

	map_library();
	dynamic = find_section(SHT_DYNAMIC);
	for (const Elf64_Dyn *entry = dynamic.entries; entry->d_tag != DT_NULL; entry++) {
		if (entry->d_tag == DT_FLAGS_1)
			flags = entry->d_un.d_val;
		for (size_t i = 0; entry->d_tag == DT_NEEDED && i < COUNT_OF(optional); i++)
			CHECK(!strstr(dynamic.strings + entry->d_un.d_val, optional[i]));
	}
	CHECK(flags & DF_1_NODELETE);
}

static bool may_be_null(enum member member)
{
	return (member == REG_MR_DMA_BUF && table_is(ONE_SIDED)) || member == GET_DEVICE_MR ||
	       member == IRECV_CONSUMED || member == SET_NET_ATTR;
}

NET_CASE(a_table_has_its_name_and_members_and_loading_starts_nothing, EVERY_TABLE, .ranks = 1)
{
	CHECK_OK(strcmp(member_of(NAME), "weft"));
	for (enum member member = 0; member < MEMBERS; member++) {
		note("member %d", member);
		CHECK(!has_member(member) || may_be_null(member) || member_of(member));
	}
	CHECK(is_back_at_baseline());
}

static void check_later_properties(const struct properties *properties)
{
	if (table_is(SINCE_V9)) {
		CHECK_EQ(properties->part_count, 1);
		CHECK_EQ(properties->parts[0], 0);
		CHECK_EQ(properties->max_p2p_bytes, GIB);
		CHECK_EQ(properties->max_collective_bytes, GIB);
	}
	if (table_is(SINCE_V11))
		CHECK_EQ(properties->max_multi_request_size, 1);
	if (table_is(V12)) {
		CHECK_EQ(properties->rail, -1);
		CHECK_EQ(properties->plane, -1);
	}
	if (table_is(ONE_SIDED)) {
		CHECK_EQ(properties->max_inline_bytes, 64);
		CHECK_EQ(properties->max_key_bytes, sizeof(uint64_t));
		CHECK_EQ(properties->rma_supported, 1);
	}
}

NET_CASE(every_property_is_written_in_its_place, EVERY_TABLE & ~V2, .ranks = 1, .driver = "tcp")
{
	struct net net = open_net();
	struct properties properties = properties_of(0);

	check_devices("lo");
	CHECK(properties.pci_path == NULL);
	CHECK(properties.guid != 0);
	CHECK_EQ(properties.pointer_types, HOST_MEMORY);
	CHECK_RANGE(properties.registration_is_global, 0, 1);
	CHECK_EQ(properties.force_flush, 0);
	CHECK_EQ(properties.speed, 10000);
	CHECK_RANGE(properties.port, 0, 255);
	CHECK(properties.latency >= 0 && properties.latency < 1000);
	CHECK(properties.max_comms >= 1024);
	CHECK_EQ(properties.max_receives, table_is(TAGGED) ? GROUP_MAX : 0);
	CHECK_EQ(properties.device_type, 0);
	CHECK_EQ(properties.device_version, 0);
	check_later_properties(&properties);

	CHECK(reaches_itself(&net));
	CHECK_OK(strcmp(properties.name, "lo"));
}

NET_CASE(the_oldest_table_gives_its_properties_one_by_one, V2, .ranks = 1, .driver = "tcp")
{
	char *path = (char *)BLANK_WORD;
	int types = -1;

	open_net();
	CHECK_EQ(count_devices(), 1);
	CHECK_OK(((int (*)(int, int *))member_of(PTR_SUPPORT))(0, &types));
	CHECK_EQ(types, HOST_MEMORY);
	CHECK_OK(((int (*)(int, char **))member_of(PCI_PATH))(0, &path));
	/* As NCCL does. */
	free(path);
}

NET_CASE(a_device_that_does_not_exist_is_refused, EACH_ERA, .ranks = 1, .driver = "tcp")
{
	const int missing[] = { -1, 1, 128, INT32_MAX };
	struct net net = open_net();
	void *listener = listen_under(&net, "handle"), *comm;
	uint8_t *handle = copy_handle("handle");
	struct properties properties;

	for (size_t i = 0; i < COUNT_OF(missing); i++) {
		net.device = missing[i];
		CHECK_EQ(net_properties(net.device, &properties), INVALID_ARGUMENT);
		CHECK_EQ(net_connect(&net, handle, &comm), INVALID_ARGUMENT);
	}
	CHECK_EQ(net_listen(&net, handle, &comm), INVALID_ARGUMENT);
	CHECK_OK(net_close(CLOSE_LISTEN, listener));
	free_handle(handle);
}
