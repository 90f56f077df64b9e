#include "test/facades/nccl/host/mirror.h"

#include "test/harness/harness.h"

#include <sys/mman.h>

static uint8_t *map(int fd, size_t size)
{
	void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	CHECK(bytes != MAP_FAILED);
	return bytes;
}

struct mirror mirror_new(size_t size)
{
	int fd = memfd_create("mirror", MFD_CLOEXEC);
	struct mirror mirror = { .size = size };

	CHECK_OK(ftruncate(fd, (off_t)size));
	mirror.bytes = map(fd, size);
	mirror.image = map(fd, size);
	close(fd);
	fill_blank(mirror.image, size);
	return mirror;
}

void mirror_withdraw(const struct mirror *mirror)
{
	CHECK(mmap(mirror->bytes, mirror->size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		   -1, 0) == mirror->bytes);
	fill_blank(mirror->image, mirror->size);
}

void mirror_free(const struct mirror *mirror)
{
	CHECK_OK(munmap(mirror->bytes, mirror->size));
	CHECK_OK(munmap(mirror->image, mirror->size));
}
