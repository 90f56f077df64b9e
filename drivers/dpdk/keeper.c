#include "drivers/dpdk/keeper.h"

#include "drivers/dpdk/queue.h"
#include "drivers/dpdk/transport/neighbour.h"
#include "engine/base/clock.h"
#include "engine/base/fd.h"

#define CALM_PERIOD (20 * MILLISECOND)
#define HURRIED_PERIOD (250 * MICROSECOND)
/* Long enough that EAL, finding no alarm due, first serves whatever else is ready. */
#define RESPITE (20 * MICROSECOND)
#define STATUS_PERIOD (500 * MILLISECOND)
#define RETRY_PERIOD (5 * MILLISECOND)
#define LAZY_RETRY_PERIOD SECOND
#define ARP_REFRESH_PERIOD (30 * SECOND)
/*
 * How long memif's own handshake may take. It doubles each time that it proves too short. A client
 * must not hang up sooner: DPDK 22.11 aborts a server whose client has gone before it could answer.
 */
#define FIRST_DIAL_PATIENCE (250 * MILLISECOND)
#define LAST_DIAL_PATIENCE (2 * SECOND)

struct chore {
	struct dpdk_port *port;
	int (*job)(struct dpdk_port *port);
	int result;
	char failure[LOG_LINE_MAX];
};

static struct {
	pthread_mutex_t lock; /* guards the rest, and each listed port's upkeep */
	pthread_cond_t called, done;
	struct list ports;
	struct chore *chore;
	bool is_holding;
	/* Only the alarm that was set last counts: cancelling one would wait for the thread. */
	uintptr_t alarms;
	uint64_t alarm_time;
} keeper = { .lock = PTHREAD_MUTEX_INITIALIZER,
	     .called = PTHREAD_COND_INITIALIZER,
	     .done = PTHREAD_COND_INITIALIZER,
	     .ports = { &keeper.ports, &keeper.ports },
	     .alarm_time = NEVER };

static void look(void *alarm);

static int look_in(uint64_t delay)
{
	uint64_t time = clock_now() + delay;
	int rc;

	if (time >= keeper.alarm_time)
		return 0;
	rc = ethdev.set_alarm(delay / MICROSECOND, look, (void *)(keeper.alarms + 1));
	if (rc == 0) {
		keeper.alarms++;
		keeper.alarm_time = time;
	}
	return rc;
}

static int look_now(void)
{
	if (!keeper.is_holding)
		return look_in(0);
	pthread_cond_signal(&keeper.called);
	return 0;
}

static struct dpdk_port *port_at(struct list *node)
{
	return container_of(node, struct dpdk_port, upkeep.node);
}

static bool is_hurried(struct dpdk_port *port)
{
	return atomic_load(&port->handshakes) > 0;
}

static bool needs_holding(struct dpdk_port *port)
{
	return port->facts.is_fragile && atomic_load(&port->is_up);
}

static bool is_true_of_any(bool (*test)(struct dpdk_port *port))
{
	list_for_each(node, &keeper.ports) {
		if (test(port_at(node)))
			return true;
	}
	return false;
}

static uint64_t look_period(void)
{
	return is_true_of_any(is_hurried) ? HURRIED_PERIOD : CALM_PERIOD;
}

static void ask_for(struct dpdk_port *port, uint32_t ip)
{
	struct packet *packet;

	if (!ethdev.allocate(port->nic, 0, NO_CACHE, &packet, 1))
		return;
	arp_ask(packet, &port->self, ip);
	dpdk_queue_send_one(port, 0, packet);
}

static void do_arp(struct dpdk_port *port, uint64_t now)
{
	struct dpdk_upkeep *upkeep = &port->upkeep;
	uint64_t period = is_hurried(port) ? RETRY_PERIOD : LAZY_RETRY_PERIOD;

	if (!port->gateway || atomic_load(&port->gateway_mac))
		period = ARP_REFRESH_PERIOD;
	if (upkeep->last_arp && now - upkeep->last_arp < period)
		return;
	/* Routers and switches may remember another MAC, or another port, for this address. */
	if (!upkeep->last_arp)
		ask_for(port, port->self.ip);
	if (port->gateway)
		ask_for(port, port->gateway);
	upkeep->last_arp = now;
}

static void serve(struct dpdk_port *port, uint64_t now)
{
	if (!atomic_load(&port->is_up) || atomic_load(&port->is_barred))
		return;
	for (unsigned int i = 0; i < port->layout.queues; i++) {
		if (!atomic_exchange(&port->queues[i].was_polled, false))
			dpdk_queue_serve(port, i);
	}
	do_arp(port, now);
}

static void read_status(struct dpdk_port *port, uint64_t now)
{
	struct dpdk_upkeep *upkeep = &port->upkeep;
	struct nic_status status = { 0 };

	/* Asking a NIC can take its firmware a millisecond. */
	if (!port->facts.is_fragile && now < upkeep->next_status)
		return;
	if (upkeep->is_started)
		status = ethdev.status(port->nic);
	upkeep->next_status = now + (status.is_up ? STATUS_PERIOD : CALM_PERIOD);
	atomic_store(&port->megabits_per_second, status.megabits_per_second);
	if (atomic_exchange(&port->is_up, status.is_up) == status.is_up)
		return;
	log_write(LOG_INFO, "the link of %s is %s", port->facts.name, status.is_up ? "up" : "down");
	upkeep->last_arp = 0;
	upkeep->dial_patience = FIRST_DIAL_PATIENCE;
	if (port->facts.dials && !status.is_up) {
		ethdev.stop(port->nic);
		upkeep->is_started = false;
		upkeep->last_dial = now;
	}
}

static void dial(struct dpdk_port *port, uint64_t now)
{
	struct dpdk_upkeep *upkeep = &port->upkeep;
	uint64_t period = is_hurried(port) ? RETRY_PERIOD : LAZY_RETRY_PERIOD;

	if (upkeep->last_dial &&
	    now - upkeep->last_dial < (upkeep->is_started ? upkeep->dial_patience : period))
		return;
	if (upkeep->is_started) {
		ethdev.stop(port->nic);
		upkeep->dial_patience = min_u64(2 * upkeep->dial_patience, LAST_DIAL_PATIENCE);
	}
	upkeep->is_started = ethdev.start(port->nic) == 0;
	upkeep->last_dial = now;
}

static void serve_all(void)
{
	list_for_each(node, &keeper.ports)
		serve(port_at(node), clock_now());
}

static void hold_thread(void)
{
	struct timespec until = clock_timespec(clock_now() + look_period());

	list_for_each(node, &keeper.ports) {
		if (needs_holding(port_at(node)))
			dpdk_queues_unbar(port_at(node));
	}
	serve_all();
	keeper.is_holding = true;
	/* NOLINTNEXTLINE(bugprone-spuriously-wake-up-functions,cert-con36-c): early is harmless */
	pthread_cond_clockwait(&keeper.called, &keeper.lock, CLOCK_MONOTONIC, &until);
	keeper.is_holding = false;
	list_for_each(node, &keeper.ports) {
		if (port_at(node)->facts.is_fragile)
			dpdk_queues_bar(port_at(node));
	}
}

static void run_chore(void)
{
	if (!keeper.chore)
		return;
	keeper.chore->result = keeper.chore->job(keeper.chore->port);
	failure_save(keeper.chore->failure);
	keeper.chore = NULL;
	pthread_cond_broadcast(&keeper.done);
}

static void do_rounds(void)
{
	bool holds;

	run_chore();
	list_for_each(node, &keeper.ports) {
		struct dpdk_port *port = port_at(node);

		read_status(port, clock_now());
		if (port->facts.dials && !atomic_load(&port->is_up))
			dial(port, clock_now());
	}
	holds = is_true_of_any(needs_holding);
	if (holds)
		hold_thread();
	else
		serve_all();
	run_chore();
	if (!list_is_empty(&keeper.ports) && look_in(holds ? RESPITE : look_period()) < 0)
		log_write(LOG_ERROR, "DPDK's ports are unattended until the next handshake: %s",
			  failure_text());
}

static void look(void *alarm)
{
	pthread_mutex_lock(&keeper.lock);
	if ((uintptr_t)alarm == keeper.alarms) {
		keeper.alarm_time = NEVER;
		do_rounds();
	}
	pthread_mutex_unlock(&keeper.lock);
}

/* Other devices may wait for an interrupt as they start, so they must not start on its thread. */
int dpdk_keeper_call(struct dpdk_port *port, int (*job)(struct dpdk_port *port))
{
	struct chore chore = { .port = port, .job = job };
	int rc;

	if (!port->facts.is_fragile)
		return job(port);
	pthread_mutex_lock(&keeper.lock);
	rc = look_now();
	keeper.chore = rc == 0 ? &chore : NULL;
	while (keeper.chore)
		pthread_cond_wait(&keeper.done, &keeper.lock);
	pthread_mutex_unlock(&keeper.lock);
	return chore.result < 0 ? fail(chore.result, "%s", chore.failure) : rc;
}

static int start(struct dpdk_port *port)
{
	return ethdev.start(port->nic);
}

int dpdk_keeper_start(struct dpdk_port *port)
{
	int rc = port->facts.dials ? 0 : dpdk_keeper_call(port, start);

	if (rc < 0)
		return rc;
	atomic_store(&port->is_barred, port->facts.is_fragile);
	pthread_mutex_lock(&keeper.lock);
	port->upkeep = (struct dpdk_upkeep){ .is_started = !port->facts.dials,
					     .dial_patience = FIRST_DIAL_PATIENCE };
	list_append(&keeper.ports, &port->upkeep.node);
	rc = look_now();
	pthread_mutex_unlock(&keeper.lock);
	if (rc < 0)
		dpdk_keeper_stop(port);
	return rc;
}

static int stop(struct dpdk_port *port)
{
	if (port->upkeep.is_started)
		ethdev.stop(port->nic);
	return 0;
}

static bool is_dialling(struct dpdk_port *port)
{
	return port->facts.dials && port->upkeep.is_started && !atomic_load(&port->is_up) &&
	       clock_now() - port->upkeep.last_dial < FIRST_DIAL_PATIENCE;
}

void dpdk_keeper_stop(struct dpdk_port *port)
{
	pthread_mutex_lock(&keeper.lock);
	while (is_dialling(port)) {
		pthread_mutex_unlock(&keeper.lock);
		fd_sleep(-1, -1, clock_now() + RETRY_PERIOD);
		pthread_mutex_lock(&keeper.lock);
	}
	list_remove(&port->upkeep.node);
	pthread_mutex_unlock(&keeper.lock);
	atomic_store(&port->is_up, false);
	dpdk_keeper_call(port, stop);
}

void dpdk_keeper_begin_handshake(struct dpdk_port *port)
{
	if (atomic_fetch_add(&port->handshakes, 1))
		return;
	pthread_mutex_lock(&keeper.lock);
	look_now();
	pthread_mutex_unlock(&keeper.lock);
}

void dpdk_keeper_end_handshake(struct dpdk_port *port)
{
	atomic_fetch_sub(&port->handshakes, 1);
}
