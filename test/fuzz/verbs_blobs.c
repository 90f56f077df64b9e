#include "test/fuzz/verbs_blobs.h"

#include "drivers/verbs/parley.h"
#include "drivers/verbs/verbs.h"
#include "test/fuzz/pair.h"

#include <errno.h>

static const struct verbs_address addresses[] = {
	{ { 0xfe, 0x80, [15] = 1 }, 1, 9, NETWORK_INFINIBAND, .mtu = IBV_MTU_4096, .reads = 16 },
	{ { [10] = 0xff, 0xff, 192, 0, 2, 1 }, .network = NETWORK_ROCE_V2, 120, IBV_MTU_1024, 1 },
	{ { 0xfd, [15] = 1 }, .network = NETWORK_ROCE_V2, 61, IBV_MTU_1024, 1 },
	{ .network = NETWORK_NONE },
};

static const struct site site = { .numa_node = -1, .ports = ALL_PORTS };

static struct ibv_comp_channel *refuse_channel(struct ibv_context *context)
{
	errno = EMFILE;
	return NULL;
}

static struct fabric *open_fabric(void)
{
	static struct verbs_fabric fabric;

	pair_prepare("verbs");
	ibv.create_comp_channel = refuse_channel;
	fabric = (struct verbs_fabric){ .fabric = { &verbs_driver, -1, ARRAY_SIZE(addresses) },
					.settings = &pair.sides[0].settings,
					.devices = { { .fabric = &fabric, .numa_node = -1 } } };
	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++)
		fabric.ports[i] = (struct verbs_port){ &fabric, fabric.devices, .name = "port",
						       .origin = { .address = addresses[i] } };
	return &fabric.fabric;
}

static int hear(struct parley *parley, struct input block, struct driver_blob *said)
{
	struct driver_blob heard = { .length = min_u64(block.length, DRIVER_BLOB_MAX) };
	int rc;

	memcpy(heard.bytes, block.bytes, heard.length);
	rc = verbs_parley_step(parley, &heard, said);
	/* With no link there is nothing to wait for, and nothing to be done with. */
	REQUIRE(rc <= PARLEY_SAY && !parley->link_count);
	if (rc < 0)
		require_explanation();
	else
		REQUIRE(said->length >= PARLEY_HEADER_BYTES && said->length <= DRIVER_BLOB_MAX);
	return rc;
}

bool verbs_blobs_run(struct input input)
{
	struct driver_blob said;
	struct parley *parley;
	unsigned int rounds = 0;

	REQUIRE(verbs_parley_begin(open_fabric(), &site, take_byte(&input) % 2, &parley) == 0);
	while (input.length && hear(parley, take_block(&input), &said) == PARLEY_SAY)
		REQUIRE(++rounds <= 2 * PORTS_MAX + 1);
	verbs_parley_end(parley);
	return rounds > 0;
}

void verbs_blobs_sow(struct nursery *nursery, uint8_t first)
{
	struct driver_blob offer, proposal, answer = { 0 };
	struct fabric *fabric = open_fabric();
	struct draft draft = { 0 };
	struct parley *caller;

	log_set_level(LOG_NONE);
	verbs_offer(fabric, &site, &offer);
	REQUIRE(verbs_parley_begin(fabric, &site, true, &caller) == 0);
	REQUIRE(verbs_parley_step(caller, &offer, &proposal) == PARLEY_SAY);
	verbs_parley_end(caller);
	answer.bytes[VERSION_AT] = VERBS_WIRE_VERSION;
	answer.length = PARLEY_HEADER_BYTES + proposal.bytes[COUNT_AT] * END_BYTES;
	/* A queue pair's number, which the caller had none to give. */
	proposal.bytes[PARLEY_HEADER_BYTES + PROPOSED_END_AT] = 1;

	draft_16(&draft, first | 1 << 8);
	draft_block(&draft, offer.bytes, offer.length);
	draft_block(&draft, answer.bytes, answer.length);
	sow_draft(nursery, &draft);

	draft_16(&draft, first);
	draft_block(&draft, proposal.bytes, proposal.length);
	sow_draft(nursery, &draft);
}
