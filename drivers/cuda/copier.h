/*
 * The copier: a kernel that makes a batch of short copies and then stores a word. A copy engine
 * takes microseconds to hand a stream over and back, whatever the length. The kernel is text that
 * CUDA compiles, so building weft needs no nvcc. It never waits: one that polled would keep the
 * GPU from a peer that shares it, and a display's watchdog would kill it.
 *
 * Loading it waits for the GPU to drain, and a launch waits for room among the program's kernels.
 * Either can deadlock, so it is used only under cuda.copy_kernel.
 */
#ifndef DRIVERS_CUDA_COPIER_H
#define DRIVERS_CUDA_COPIER_H

#include <stdint.h>

#define COPIER_NAME "weft_copy"

enum {
	COPIER_SPANS_MAX = 32,
	COPIER_THREADS_MAX = 1024,
	COPIER_WIDEST = 16,
};

/* The threads of one block share out the units, which are numbered through all the spans. */
struct copier_job {
	uint64_t word;
	uint32_t value;
	uint32_t units;
	struct copier_span {
		uint64_t to, from;
		uint32_t end;	/* the unit after its last */
		uint32_t width; /* of each: 16, 4 or 1, and both addresses are so aligned */
	} spans[COPIER_SPANS_MAX];
};

_Static_assert(sizeof(struct copier_span) == 24 && sizeof(struct copier_job) == 784,
	       "the text has these sizes");

/*
 * The loads are volatile, since the CPU rewrites a mirror between launches. The last store pairs
 * with the acquire in beacon_has_reached(), and by the barrier it releases every thread's copies.
 */
static const char copier_text[] = ".version 6.0\n"
				  ".target sm_70\n"
				  ".address_size 64\n"
				  ".entry " COPIER_NAME "(.param .align 8 .b8 job[784])\n"
				  ".maxntid 1024 {\n"
				  "    .reg .pred %p, %wide, %word, %byte;\n"
				  "    .reg .b32 %unit, %units, %first, %end, %width, %r<4>;\n"
				  "    .reg .b64 %span, %to, %from, %offset;\n"
				  "    mov.u32 %unit, %tid.x;\n"
				  "    ld.param.u32 %units, [job + 12];\n"
				  "    mov.u64 %span, job;\n"
				  "    add.u64 %span, %span, 16;\n"
				  "    mov.u32 %first, 0;\n"
				  "next:\n"
				  "    setp.ge.u32 %p, %unit, %units;\n"
				  "    @%p bra done;\n"
				  "find:\n"
				  "    ld.param.u32 %end, [%span + 16];\n"
				  "    setp.ge.u32 %p, %unit, %end;\n"
				  "    @%p mov.u32 %first, %end;\n"
				  "    @%p add.u64 %span, %span, 24;\n"
				  "    @%p bra find;\n"
				  "    ld.param.u64 %to, [%span];\n"
				  "    ld.param.u64 %from, [%span + 8];\n"
				  "    ld.param.u32 %width, [%span + 20];\n"
				  "    sub.u32 %r0, %unit, %first;\n"
				  "    mul.wide.u32 %offset, %r0, %width;\n"
				  "    add.u64 %to, %to, %offset;\n"
				  "    add.u64 %from, %from, %offset;\n"
				  "    setp.eq.u32 %wide, %width, 16;\n"
				  "    setp.eq.u32 %word, %width, 4;\n"
				  "    setp.eq.u32 %byte, %width, 1;\n"
				  "    @%wide ld.volatile.v4.u32 {%r0, %r1, %r2, %r3}, [%from];\n"
				  "    @%word ld.volatile.u32 %r0, [%from];\n"
				  "    @%byte ld.volatile.u8 %r0, [%from];\n"
				  "    @%wide st.v4.u32 [%to], {%r0, %r1, %r2, %r3};\n"
				  "    @%word st.u32 [%to], %r0;\n"
				  "    @%byte st.u8 [%to], %r0;\n"
				  "    mov.u32 %r0, %ntid.x;\n"
				  "    add.u32 %unit, %unit, %r0;\n"
				  "    bra next;\n"
				  "done:\n"
				  "    barrier.sync 0;\n"
				  "    mov.u32 %r0, %tid.x;\n"
				  "    setp.eq.u32 %p, %r0, 0;\n"
				  "    ld.param.u64 %to, [job];\n"
				  "    ld.param.u32 %r0, [job + 8];\n"
				  "    @%p st.release.sys.u32 [%to], %r0;\n"
				  "    ret;\n"
				  "}\n";

#endif
