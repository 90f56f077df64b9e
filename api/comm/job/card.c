#include "api/comm/job/card.h"

#include "engine/base/bytes.h"
#include "engine/setup/packed_address.h"

#include <errno.h>
#include <stdlib.h>

enum {
	CARD_VERSION = 1,
	LENGTH_AT = 2,
	RANK_AT = 4,
	SIZE_AT = 8,
	/* A packed address follows the head, unless the rank has failed. */
};

size_t card_length(const struct card *card)
{
	return min_u64(max_u64(load16(card->bytes + LENGTH_AT), CARD_HEAD_BYTES), CARD_BYTES);
}

static void write_card(struct card *card, const struct job_spec *job, const char *own_address)
{
	struct address address;
	int packed = 0;

	*card = (struct card){ { CARD_VERSION } };
	if (own_address && address_parse(&address, own_address) == 0)
		packed = address_pack(&address, card->bytes + CARD_HEAD_BYTES,
				      CARD_BYTES - CARD_HEAD_BYTES);
	store16(card->bytes + LENGTH_AT, (uint16_t)(CARD_HEAD_BYTES + (packed > 0 ? packed : 0)));
	store32(card->bytes + RANK_AT, (uint32_t)job->rank);
	store32(card->bytes + SIZE_AT, (uint32_t)job->size);
}

static int read_card(const struct card *card, const struct job_spec *job, int place, char *text)
{
	uint32_t rank = load32(card->bytes + RANK_AT), size = load32(card->bytes + SIZE_AT);
	struct address address;

	if (card->bytes[0] != CARD_VERSION)
		return fail(
			-EPROTO,
			"what was gathered from rank %d is not an address of weft %s; check the "
			"all-gather, and that rank's release",
			place, weft_version());
	if (size != (uint32_t)job->size)
		return fail(-EINVAL, "rank %d counts %u ranks, and rank %d counts %d", place, size,
			    job->rank, job->size);
	if (rank != (uint32_t)place)
		return fail(-EINVAL,
			    "the process in the place of rank %d calls itself rank %u; number the "
			    "ranks as the all-gather does",
			    place, rank);
	if (card_length(card) == CARD_HEAD_BYTES)
		return fail(-ECONNABORTED, "rank %d could not start; its own error says why",
			    place);
	if (address_unpack(&address, card->bytes + CARD_HEAD_BYTES, CARD_BYTES - CARD_HEAD_BYTES) <
	    0)
		return fail(-EPROTO, "rank %d: %s", place, failure_text());
	address_format(&address, text);
	return 0;
}

static int read_cards(const struct card *all, const struct job_spec *job,
		      struct address_table *table)
{
	char *text = table->text;

	for (int rank = 0; rank < job->size; rank++, text += strlen(text) + 1) {
		int rc = read_card(&all[rank], job, rank, text);

		if (rc < 0)
			return rc;
		table->addresses[rank] = text;
	}
	return 0;
}

int job_trade_cards(const struct job_spec *job, const char *own_address,
		    struct address_table *table)
{
	struct card own, *all = calloc((size_t)job->size, sizeof(*all));
	int rc;

	/* Untouched pages cost nothing. */
	table->text = malloc((size_t)job->size * ADDRESS_TEXT_MAX);
	write_card(&own, job, own_address);
	rc = all && table->text
		     ? job->trade(job, &own, all)
		     : fail(-ENOMEM, "no memory for the addresses of %d ranks", job->size);
	if (rc == 0)
		rc = read_cards(all, job, table);
	free(all);
	return rc;
}
