/*
 * libibverbs, loaded at run time. Posting and polling are inline functions of its header, which go
 * straight to the device's provider, so only the control path is called through this table.
 */
#ifndef DRIVERS_VERBS_LIBRARY_H
#define DRIVERS_VERBS_LIBRARY_H

#include "engine/base/compiler.h"

#include <infiniband/verbs.h>
#include <stdbool.h>

/* A member has the type of the function that it is named after. */
struct verbs_library {
	__typeof__(ibv_ack_async_event) *ack_async_event;
	__typeof__(ibv_ack_cq_events) *ack_cq_events;
	__typeof__(ibv_alloc_pd) *alloc_pd;
	__typeof__(ibv_close_device) *close_device;
	__typeof__(ibv_create_comp_channel) *create_comp_channel;
	__typeof__(ibv_create_cq) *create_cq;
	__typeof__(ibv_create_qp) *create_qp;
	__typeof__(ibv_create_srq) *create_srq;
	__typeof__(ibv_dealloc_pd) *dealloc_pd;
	__typeof__(ibv_dereg_mr) *dereg_mr;
	__typeof__(ibv_destroy_comp_channel) *destroy_comp_channel;
	__typeof__(ibv_destroy_cq) *destroy_cq;
	__typeof__(ibv_destroy_qp) *destroy_qp;
	__typeof__(ibv_destroy_srq) *destroy_srq;
	__typeof__(ibv_event_type_str) *event_type_str;
	__typeof__(ibv_fork_init) *fork_init;
	__typeof__(ibv_free_device_list) *free_device_list;
	__typeof__(ibv_get_async_event) *get_async_event;
	__typeof__(ibv_get_cq_event) *get_cq_event;
	__typeof__(ibv_get_device_list) *get_device_list;
	__typeof__(ibv_is_fork_initialized) *is_fork_initialized;
	__typeof__(ibv_modify_qp) *modify_qp;
	__typeof__(ibv_open_device) *open_device;
	__typeof__(ibv_query_device) *query_device;
	__typeof__(_ibv_query_gid_table) *query_gid_table;
	__typeof__(ibv_query_pkey) *query_pkey;
	__typeof__(ibv_query_port) *query_port;
	__typeof__(ibv_query_qp) *query_qp;
	__typeof__(ibv_reg_dmabuf_mr) *reg_dmabuf_mr;
	__typeof__(ibv_reg_mr_iova2) *reg_mr_iova2;
	__typeof__(ibv_wc_status_str) *wc_status_str;

	/* Otherwise registering hides whole pages from a child, its neighbours' bytes included. */
	bool pins_survive_fork;
};

/* Fixed once verbs_library_load() has succeeded. */
extern struct verbs_library ibv;

/* Any thread. Returns 0 or -ENODEV. The library is never unloaded. */
int verbs_library_load(void);

/*
 * Explains errno as fail_errno() does, for a call that pins memory: where the limit on that may be
 * the cause, it gives the limit and the remedy, and returns -ENOMEM.
 */
int verbs_fail_pinning(const char *format, ...) PRINTF_LIKE(1, 2);

/* Makes one of the library's descriptors non-blocking, and has a child of fork() close it. */
int verbs_adopt_descriptor(int fd);

#endif
