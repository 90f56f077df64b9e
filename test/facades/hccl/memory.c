/* Global and per-communicator registration. */
#include "test/facades/hccl/support.h"

static HcclComm comm; /* NULL for the global calls */

static HcclResult add(void *address, uint64_t size)
{
	return comm ? HcclRegisterMemory(comm, address, size)
		    : HcclRegisterGlobalMemory(address, size);
}

static HcclResult drop(void *address)
{
	return comm ? HcclUnregisterMemory(comm, address) : HcclUnregisterGlobalMemory(address);
}

static void check_counting(void)
{
	static uint8_t bytes[8192];

	CHECK_EQ(add(NULL, 1), HCCL_E_PTR);
	CHECK_EQ(add(bytes, 0), HCCL_E_PARA);
	CHECK_EQ(drop(NULL), HCCL_E_PTR);
	CHECK_EQ(drop(bytes), HCCL_E_PARA);
	CHECK_OK(add(bytes, 100));
	CHECK_OK(add(bytes, 100));
	CHECK_OK(add(bytes, 8192));
	CHECK_OK(add(bytes + 50, 100));
	CHECK_EQ(drop(bytes + 1), HCCL_E_PARA);
	for (int i = 0; i < 3; i++)
		CHECK_OK(drop(bytes));
	CHECK_EQ(drop(bytes), HCCL_E_MEMORY);
	CHECK_OK(drop(bytes + 50));
	CHECK_EQ(drop(bytes + 50), HCCL_E_MEMORY);
	CHECK_OK(add(bytes, 1));
}

CASE(registrations_are_counted_globally_and_for_each_communicator, .ranks = 1)
{
	check_counting();
	for (int i = 0; i < 2; i++) {
		comm = init_comm(HCCL_MODE_NORMAL);
		check_counting();
		CHECK_OK(HcclFinalizeComm(comm));
	}
}

CASE(a_table_in_tcp_mode_makes_registration_do_nothing, .ranks = 1)
{
	comm = init_comm_from(table_with(NAMED("job") ", \"mode\": \"tcp\"", 0), HCCL_MODE_NORMAL);
	CHECK_OK(drop(&comm));
	CHECK_OK(add(&comm, 0));
	CHECK_OK(HcclFinalizeComm(comm));
}

/* The long message goes from CLIENT's `bytes` to SERVER's. */
static HcclRequest post_transfer(struct way way, uint8_t *bytes, size_t length)
{
	HcclMessage message;
	HcclRequest request;
	HcclStatus status;

	if (my_rank == CLIENT) {
		fill_pattern(bytes, length, length);
		CHECK_OK(way_isend(way, bytes, (int)length, INT8, &request));
	} else {
		message = await_probe(way, &status);
		CHECK_OK(way_imrecv(way, bytes, (int)length, INT8, &message, &request));
	}
	return request;
}

WAY_CASE(a_transfer_outlives_its_registration)
{
	static uint8_t bytes[2 * MIB];
	HcclRequest request;

	comm = way.comm;
	CHECK_OK(add(bytes, sizeof(bytes)));
	request = post_transfer(way, bytes, sizeof(bytes));
	CHECK_OK(drop(bytes));
	CHECK_OK(await_request(way, &request, NULL));
	CHECK(holds_pattern(bytes, sizeof(bytes), sizeof(bytes)));
}

/* How often the driver has had to copy or to register by itself. */
static uint64_t makeshifts(void)
{
	struct weft_port_info info = WEFT_PORT_INFO_INIT;

	CHECK_OK(weft_engine_port_info(shared_engine(), 0, &info));
	return info.copied_bytes + info.transfer_registrations;
}

static bool goes_directly(struct way way, uint8_t *bytes, size_t length)
{
	uint64_t before = makeshifts();
	HcclRequest request = post_transfer(way, bytes, length);

	CHECK_OK(await_request(way, &request, NULL));
	CHECK(holds_pattern(bytes, length, length));
	return makeshifts() == before;
}

WAY_CASE(registered_memory_goes_by_rdma_as_it_is, .driver = "verbs")
{
	static uint8_t bytes[MIB];

	comm = way.comm;
	CHECK(!goes_directly(way, bytes, MIB));
	CHECK_OK(add(bytes, MIB / 2));
	CHECK_OK(add(bytes, MIB));
	CHECK(goes_directly(way, bytes, MIB - 1));
	CHECK_OK(drop(bytes));
	CHECK(!goes_directly(way, bytes, MIB - 2));
	CHECK(goes_directly(way, bytes, MIB / 2));
	CHECK_OK(drop(bytes));
	CHECK(!goes_directly(way, bytes, MIB / 2 - 1));
}
