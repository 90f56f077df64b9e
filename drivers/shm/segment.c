#include "drivers/shm/segment.h"

#include "engine/base/fd.h"
#include "engine/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
	SEALS = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL
};

int shm_segment_create(void)
{
	struct rlimit limit;
	int fd, rc;

	/* Sizing a file past this limit would raise SIGXFSZ. */
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < sizeof(struct shm_segment))
		return fail(-EFBIG, "the file size limit (ulimit -f) is below %zu bytes",
			    sizeof(struct shm_segment));
	fd = fd_memory("weft-shm");
	if (fd >= 0 && ftruncate(fd, sizeof(struct shm_segment)) == 0 &&
	    fcntl(fd, F_ADD_SEALS, SEALS) == 0)
		return fd;
	rc = fail_errno("creating shared memory");
	fd_close(&fd);
	return rc;
}

int shm_segment_map(int fd, struct shm_segment **segment)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct statfs filesystem;
	struct stat status;
	void *mapping;

	if (seals < 0 || (seals & SEALS) != SEALS || fstat(fd, &status) < 0 ||
	    status.st_size != sizeof(**segment) || fstatfs(fd, &filesystem) < 0 ||
	    filesystem.f_type != TMPFS_MAGIC)
		return fail(-EPROTO, "the peer's shared memory is not sealed at the right size");
	mapping = mmap(NULL, sizeof(**segment), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (mapping == MAP_FAILED)
		return fail_errno("mapping shared memory");
	/* A child has no use for it, and huge pages would make an idle connection dear. */
	madvise(mapping, sizeof(**segment), MADV_DONTFORK);
	madvise(mapping, sizeof(**segment), MADV_NOHUGEPAGE);
	*segment = mapping;
	return 0;
}

void shm_segment_unmap(struct shm_segment *segment)
{
	munmap(segment, sizeof(*segment));
}
