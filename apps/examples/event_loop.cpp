// A server in an event loop: it sleeps in poll() on a completion queue, which reports accepts,
// finished receives and disconnects. Its clients are threads of the same program.
#include <weft/weft.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <poll.h>
#include <string>
#include <thread>
#include <vector>

namespace
{

constexpr int client_count = 3;

// Messages can still be received after a disconnect, so a session lasts until both have ended.
struct Session {
	weft_conn *conn = nullptr;
	bool connected = true;
	bool receiving = true;
	std::array<char, 64> buffer{};
};

using Sessions = std::map<weft_conn *, Session>;

int check(int rc, const char *what)
{
	if (rc < 0) {
		std::fprintf(stderr, "%s: %s\n", what, weft_last_error());
		std::exit(1);
	}
	return rc;
}

void run_client(weft_engine *engine, const std::string &address, int number)
{
	std::string text = "hello from client " + std::to_string(number);
	weft_conn *conn = nullptr;

	check(weft_connect(engine, address.c_str(), nullptr, &conn), "connect");
	check(weft_conn_send(conn, text.data(), text.size(), 0), "send");
	check(weft_conn_close(conn, WEFT_CLOSE_GRACEFUL), "close");
}

void receive_next(weft_cq *cq, Session *session)
{
	weft_op_options options = WEFT_OP_OPTIONS_INIT;

	options.cq = cq;
	options.user_data = session;
	check(weft_conn_irecv(session->conn, session->buffer.data(), session->buffer.size(), 0,
			      &options, nullptr),
	      "receive");
}

// Returns the session that the event concerns, if any.
Session *handle(weft_cq *cq, Sessions &sessions, const weft_event &event)
{
	Session *session = nullptr;

	if (event.type == WEFT_EVENT_ACCEPT) {
		std::puts("accepted");
		session = &sessions[event.conn];
		session->conn = event.conn;
		receive_next(cq, session);
	} else if (event.type == WEFT_EVENT_COMPLETION) {
		session = static_cast<Session *>(event.status.user_data);
		session->receiving = event.status.error == 0;
		if (session->receiving) {
			std::printf("received: %.*s\n", static_cast<int>(event.status.length),
				    session->buffer.data());
			receive_next(cq, session);
		}
	} else if (event.type == WEFT_EVENT_DISCONNECT) {
		std::puts("disconnected");
		session = &sessions.at(event.conn);
		session->connected = false;
	}
	return session;
}

void serve(weft_cq *cq)
{
	pollfd readable = { check(weft_cq_fd(cq), "descriptor"), POLLIN, 0 };
	Sessions sessions;
	weft_event event;

	for (int served = 0; served < client_count;) {
		poll(&readable, 1, -1);
		while (check(weft_cq_read(cq, &event, 1, 0), "read events") > 0) {
			Session *session = handle(cq, sessions, event);

			if (!session || session->connected || session->receiving)
				continue;
			weft_conn *conn = session->conn;
			weft_conn_close(conn, WEFT_CLOSE_NOWAIT);
			sessions.erase(conn);
			served++;
		}
	}
}

} // namespace

int main()
{
	weft_listen_options options = WEFT_LISTEN_OPTIONS_INIT;
	weft_listener *listener = nullptr;
	weft_engine *engine = nullptr;
	std::vector<std::thread> clients;

	check(weft_engine_open(nullptr, &engine), "open");
	check(weft_cq_create(engine, &options.cq), "create the queue");
	check(weft_listen(engine, "127.0.0.1:0", &options, &listener), "listen");
	std::string address = "127.0.0.1:" + std::to_string(weft_listener_port(listener));

	clients.reserve(client_count);
	for (int number = 0; number < client_count; number++)
		clients.emplace_back(run_client, engine, address, number);
	serve(options.cq);
	for (std::thread &client : clients)
		client.join();
	check(weft_engine_close(engine), "close the engine");
	check(weft_cq_destroy(options.cq), "destroy the queue");
	return 0;
}
