/* What the MPIs of MPICH's ABI share. Their handles are ints. A test compares this with mpi.h. */
#ifndef API_STREAM_GDS_MPICH_ABI_H
#define API_STREAM_GDS_MPICH_ABI_H

enum {
	MPICH_ABI_BYTE = 0x4c00010d,
	MPICH_ABI_COMM_NULL = 0x04000000,
	/* In these bits, every communicator is like the null one. */
	MPICH_ABI_KIND_MASK = 0x3c000000,
	MPICH_ABI_VERSION_MAX = 8192,
};

#endif
