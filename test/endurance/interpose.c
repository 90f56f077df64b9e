#include "test/endurance/interpose.h"

#include "test/harness/harness.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>

static const struct link_map *library(void)
{
	struct link_map *map;
	Dl_info info;

	CHECK(dladdr1(weft_version(), &info, (void **)&map, RTLD_DL_LINKMAP));
	return map;
}

/* glibc has already added the library's base to those that are addresses. */
static uintptr_t dynamic_entry(const struct link_map *map, Elf64_Sxword tag)
{
	for (const Elf64_Dyn *entry = map->l_ld; entry->d_tag != DT_NULL; entry++) {
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	}
	return 0;
}

static void overwrite(void **slot, void *value)
{
	uintptr_t page = sysconf(_SC_PAGESIZE);

	CHECK_OK(mprotect((void *)((uintptr_t)slot & -page), page, PROT_READ | PROT_WRITE));
	*slot = value;
}

static int redirect(const struct link_map *map, Elf64_Sxword table, Elf64_Sxword table_size,
		    const char *name, void *replacement)
{
	const Elf64_Rela *relocations = (void *)dynamic_entry(map, table);
	const Elf64_Sym *symbols = (void *)dynamic_entry(map, DT_SYMTAB);
	const char *names = (void *)dynamic_entry(map, DT_STRTAB);
	size_t count = dynamic_entry(map, table_size) / sizeof(*relocations);
	int found = 0;

	CHECK(symbols && names && (relocations || !count));
	for (size_t i = 0; i < count; i++) {
		if (strcmp(names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name, name) != 0)
			continue;
		overwrite((void **)(map->l_addr + relocations[i].r_offset), replacement);
		found++;
	}
	return found;
}

void interpose(const char *name, void *replacement)
{
	const struct link_map *map = library();
	int found = redirect(map, DT_JMPREL, DT_PLTRELSZ, name, replacement) +
		    redirect(map, DT_RELA, DT_RELASZ, name, replacement);

	if (!found)
		fail_at(__FILE__, __LINE__, "%s does not call %s", map->l_name, name);
}

unsigned long offset_in_library(const void *address)
{
	return (uintptr_t)address - library()->l_addr;
}
