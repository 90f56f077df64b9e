#include "api/stream/gds/progress.h"

#include "api/stream/gds/errors.h"
#include "api/stream/gds/job.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <weft/engine.h>
#include <weft/stream.h>

/* Places count from 1, so that a zeroed status has none. */
struct place {
	struct weft_transfer *transfer;
	uint32_t next_free;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct place *places;
static uint32_t capacity, last_place, first_free, listed;

static uint32_t take_place(void)
{
	uint32_t place = first_free;

	if (place) {
		first_free = places[place].next_free;
		return place;
	}
	if (last_place + 1 >= capacity) {
		struct place *grown = reallocarray(places, capacity * 2 + 64, sizeof(*grown));

		if (!grown)
			return 0;
		places = grown;
		capacity = capacity * 2 + 64;
	}
	return ++last_place;
}

void progress_watch(gds_comms_status_t *status)
{
	pthread_mutex_lock(&lock);
	status->place = take_place();
	if (status->place) {
		places[status->place].transfer = status->transfer;
		listed++;
	}
	pthread_mutex_unlock(&lock);
	if (!status->place)
		report(-ENOMEM, NO_PEER, "no memory to let ib_progress() see this receive");
}

static void vacate(uint32_t place, const struct weft_transfer *transfer)
{
	pthread_mutex_lock(&lock);
	if (place <= last_place && places[place].transfer == transfer) {
		places[place] = (struct place){ .next_free = first_free };
		first_free = place;
		if (--listed == 0)
			last_place = first_free = 0;
	}
	pthread_mutex_unlock(&lock);
}

void progress_forget(const gds_comms_status_t *status)
{
	if (status->place && status->transfer)
		vacate(status->place, status->transfer);
}

void progress_close(void)
{
	pthread_mutex_lock(&lock);
	free(places);
	places = NULL;
	capacity = last_place = first_free = listed = 0;
	pthread_mutex_unlock(&lock);
}

/* Returns the first transfer after `*place`, and moves that to it. */
static struct weft_transfer *next_listed(uint32_t *place)
{
	struct weft_transfer *transfer = NULL;

	pthread_mutex_lock(&lock);
	while (!transfer && *place < last_place)
		transfer = places[++*place].transfer;
	pthread_mutex_unlock(&lock);
	return transfer;
}

static void progress(const char *call, bool of_receives)
{
	struct weft_transfer *transfer;
	uint32_t place = 0;
	struct job job;

	if (job_enter(call, &job) < 0)
		return;
	/* An engine with a thread of its own refuses, and needs no step. */
	weft_engine_step(job.engine);
	while (of_receives && (transfer = next_listed(&place))) {
		struct weft_status outcome = { 0 };
		int rc = weft_transfer_test(transfer, &outcome);

		if (rc != 0)
			vacate(place, transfer);
		/* The transfer's callback has reported its own error, but not that of its copy. */
		if (rc != outcome.error && rc != -ESTALE)
			report_weft(rc, NO_PEER);
	}
}

void ib_progress(void)
{
	progress(__func__, true);
}

void ib_progress_send(void)
{
	progress(__func__, false);
}

void ib_progress_recv(void)
{
	progress(__func__, true);
}
