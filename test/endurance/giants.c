/*
 * Messages just past what 31 and 32 bits can count, each in one buffer. The long form checks every
 * byte. In the quick form the receiver has memory of its own only at the ends and around 2 GiB.
 */
#include "test/endurance/campaign.h"

#include <sys/mman.h>

/* A prime number of the largest pages, so that an offset which wraps lands on other bytes. */
#define TILE (61 * (64 * KIB))

/* One tile, mapped over and over, spares gigabytes. */
static uint8_t *map_tiles(size_t length, uint64_t seed)
{
	uint8_t *bytes = mmap(NULL, length + TILE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int fd = memfd_create("tile", MFD_CLOEXEC);

	CHECK(bytes != MAP_FAILED);
	CHECK_OK(ftruncate(fd, TILE));
	for (size_t offset = 0; offset < length; offset += TILE)
		CHECK(mmap(bytes + offset, TILE, PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_FIXED | MAP_POPULATE, fd, 0) != MAP_FAILED);
	close(fd);
	fill_pattern(bytes, TILE, seed);
	return bytes;
}

/* Every quarter of a gigabyte gets the usual patience. */
static struct weft_status await_giant(struct weft_request *request, size_t length)
{
	struct weft_status status;
	int rc = -ETIMEDOUT;

	for (size_t done = 0; done < length && rc == -ETIMEDOUT; done += GIB / 4) {
		rc = weft_wait(&request, PATIENCE_MS, &status);
		postpone_watchdog();
	}
	CHECK_OK(rc);
	return status;
}

static void send_giant(struct weft_conn *conn, size_t length, uint64_t seed)
{
	uint8_t *bytes = map_tiles(length, seed);
	struct weft_request *request;

	CHECK_OK(weft_conn_isend(conn, bytes, length, 0, NULL, &request));
	CHECK_EQ(await_giant(request, length).length, length);
	CHECK_OK(munmap(bytes, length + TILE));
}

/* It takes the pages now, since that may be slow, and in a lane would look like silence. */
static void give_own_pages(uint8_t *tile)
{
	CHECK(mmap(tile, TILE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
		   0) == tile);
	fill_blank(tile, TILE);
	postpone_watchdog();
}

static uint8_t *map_landing(size_t length, uint64_t seed)
{
	uint8_t *bytes = map_tiles(length, ~seed);

	for (size_t tile = 0; tile <= length / TILE; tile++) {
		if (is_long_form() || tile == 0 || tile == 2 * GIB / TILE || tile == length / TILE)
			give_own_pages(bytes + tile * TILE);
	}
	return bytes;
}

static void receive_giant(struct weft_conn *conn, size_t length, uint64_t seed)
{
	uint8_t *bytes = map_landing(length, seed);
	struct weft_request *request;
	struct weft_status status;

	CHECK_OK(weft_conn_irecv(conn, bytes, length + SMALL, 0, NULL, &request));
	status = await_giant(request, length);
	CHECK_EQ(status.length, length);
	CHECK_EQ(status.message_length, length);
	CHECK(holds_pattern(bytes, TILE, seed));
	for (size_t offset = TILE; offset < length; offset += TILE) {
		note("the tile at %zu of %zu", offset, length);
		CHECK_OK(memcmp(bytes + offset, bytes,
				length - offset < TILE ? length - offset : TILE));
	}
	CHECK(is_blank(bytes + length, SMALL));
	CHECK_OK(munmap(bytes, length + TILE));
}

CASE(giant_messages_arrive_whole, .ranks = 2, .polls = ADAPTIVE, .unsanitized = true)
{
	static const size_t lengths[] = { 2 * GIB + 1, 4 * GIB + 1 };
	struct weft_conn *conn = open_pair(NULL);

	for (size_t i = 0; i < COUNT_OF(lengths); i++) {
		if (my_rank == 0)
			send_giant(conn, lengths[i], seed_for(0, i));
		else
			receive_giant(conn, lengths[i], seed_for(0, i));
		barrier();
	}
	CHECK(still_works(conn));
}
