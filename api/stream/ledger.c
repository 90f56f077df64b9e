#include "api/stream/ledger.h"

enum {
	LOOKS_PER_ADD = 4 /* more than one, so that a backlog shrinks */
};

void ledger_init(struct ledger *ledger)
{
	*ledger = (struct ledger){ .lock = PTHREAD_MUTEX_INITIALIZER };
	list_init(&ledger->shipments);
}

static void retire(struct ledger *ledger, struct shipment *shipment)
{
	list_remove(&shipment->in_ledger);
	ledger->count--;
	handle_revoke(shipment->handle, HANDLE_TRANSFER);
	handle_put(shipment->handle);
}

/* One that has to stay goes to the back, so that it hides none. */
static void retire_old(struct ledger *ledger, uint64_t looks)
{
	for (; looks && ledger->count > WEFT_TRANSFERS_KEPT; looks--) {
		struct shipment *first =
			container_of(ledger->shipments.next, struct shipment, in_ledger);

		if (ledger->next_serial - first->serial > WEFT_TRANSFERS_KEPT &&
		    shipment_phase(first) == PHASE_DONE) {
			retire(ledger, first);
		} else {
			list_remove(&first->in_ledger);
			list_append(&ledger->shipments, &first->in_ledger);
		}
	}
}

static int add(struct ledger *ledger, struct shipment *shipment)
{
	if (ledger->is_closed)
		return handle_refuse(HANDLE_STREAM);
	retire_old(ledger, ledger->count < WEFT_TRANSFERS_MAX ? LOOKS_PER_ADD : ledger->count);
	if (ledger->count == WEFT_TRANSFERS_MAX)
		return fail(-EAGAIN,
			    "a stream has %d transfers; let some finish, or abort those that will "
			    "never be posted, then retry",
			    WEFT_TRANSFERS_MAX);
	shipment->serial = ledger->next_serial++;
	list_append(&ledger->shipments, &shipment->in_ledger);
	ledger->count++;
	return 0;
}

int ledger_add(struct ledger *ledger, struct shipment *shipment)
{
	int rc;

	pthread_mutex_lock(&ledger->lock);
	rc = add(ledger, shipment);
	pthread_mutex_unlock(&ledger->lock);
	return rc;
}

void ledger_withdraw(struct ledger *ledger, uint64_t handle)
{
	struct shipment *shipment;

	pthread_mutex_lock(&ledger->lock);
	shipment = ledger->is_closed ? NULL : handle_get(handle, HANDLE_TRANSFER);
	if (shipment && !atomic_load(&shipment->claims))
		retire(ledger, shipment);
	pthread_mutex_unlock(&ledger->lock);
	if (shipment)
		handle_put(handle);
}

void ledger_close(struct ledger *ledger)
{
	pthread_mutex_lock(&ledger->lock);
	ledger->is_closed = true;
	pthread_mutex_unlock(&ledger->lock);
}

void ledger_clear(struct ledger *ledger)
{
	list_for_each(node, &ledger->shipments)
		retire(ledger, container_of(node, struct shipment, in_ledger));
}
