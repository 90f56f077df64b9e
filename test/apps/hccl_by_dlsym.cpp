/* A C++ caller that links with nothing of weft's, and resolves every function as HCCL's users do.
 */
#include <hccl/hccl_ex.h>

#include <arpa/inet.h>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <numeric>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

namespace
{

const char *path;
void *library;

void expect(bool holds, const char *claim)
{
	if (holds)
		return;
	std::fprintf(stderr, "untrue: %s\n", claim);
	std::exit(1);
}

template <typename Function> Function *resolve(const char *name)
{
	void *symbol = dlsym(library, name);

	expect(symbol != nullptr, name);
	return reinterpret_cast<Function *>(symbol);
}

#define FUNCTION(name) resolve<decltype(name)>(#name)
#define CALL(name, ...) expect(FUNCTION(name)(__VA_ARGS__) == HCCL_SUCCESS, #name " succeeds")

void load()
{
	library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	expect(library != nullptr, "the library loads");
}

void resolve_all()
{
	FUNCTION(HcclInitComm);
	FUNCTION(HcclFinalizeComm);
	FUNCTION(HcclIsend);
	FUNCTION(HcclImprobe);
	FUNCTION(HcclImrecv);
	FUNCTION(HcclGetCount);
	FUNCTION(HcclTestSome);
	FUNCTION(HcclRawOpen);
	FUNCTION(HcclRawBind);
	FUNCTION(HcclRawListen);
	FUNCTION(HcclRawConnect);
	FUNCTION(HcclRawAccept);
	FUNCTION(HcclRawClose);
	FUNCTION(HcclRawForceClose);
	FUNCTION(HcclRawIsend);
	FUNCTION(HcclRawImprobe);
	FUNCTION(HcclRawImrecv);
	FUNCTION(HcclRawImrecvScatter);
	FUNCTION(HcclRawGetCount);
	FUNCTION(HcclRawTestSome);
	FUNCTION(HcclRegisterGlobalMemory);
	FUNCTION(HcclUnregisterGlobalMemory);
	FUNCTION(HcclRegisterMemory);
	FUNCTION(HcclUnregisterMemory);
	FUNCTION(HcclCommRegister);
	FUNCTION(HcclCommDeregister);
	FUNCTION(HcclCommExchangeMem);
	FUNCTION(HcclGetTopoDesc);
	FUNCTION(HcclSetGrpIdCallback);
	FUNCTION(HcclAllocComResource);
	FUNCTION(HcclCreateComResource);
	FUNCTION(HcclAllocComResourceByTiling);
	FUNCTION(HcclGetAicpuOpStreamAndNotify);
	FUNCTION(HcclGetAicpuOpStreamNotify);
}

void finish(HcclRequest request)
{
	HcclStatus status;
	int listed = 0, index;

	while (!listed)
		CALL(HcclRawTestSome, 1, &request, &listed, &index, &status);
}

void be_client(HcclConn conn, HcclAddr address, const std::vector<int> &numbers)
{
	HcclRequest request;
	HcclResult result;

	while ((result = FUNCTION(HcclRawConnect)(conn, &address)) == HCCL_E_AGAIN)
		usleep(1000);
	expect(result == HCCL_SUCCESS, "the client connects");
	CALL(HcclRawIsend, numbers.data(), static_cast<int>(numbers.size()), HCCL_DATA_TYPE_INT32,
	     conn, &request);
	/* The transfer must outlive this. */
	dlclose(library);
	load();
	finish(request);
}

void be_server(HcclConn listener, const std::vector<int> &expected)
{
	std::vector<int> numbers(expected.size());
	std::array<void *, 2> halves{ numbers.data(), numbers.data() + numbers.size() / 2 };
	std::array<int, 2> counts{};
	HcclMessage message;
	HcclRequest request;
	HcclStatus status;
	HcclAddr client;
	HcclConn conn = nullptr;
	int flag = 0, count;

	CALL(HcclRegisterGlobalMemory, numbers.data(), numbers.size() * sizeof(int));
	CALL(HcclRawListen, listener, 1);
	while (FUNCTION(HcclRawAccept)(listener, &client, &conn) == HCCL_E_AGAIN)
		usleep(1000);
	while (!flag)
		CALL(HcclRawImprobe, conn, &flag, &message, &status);
	CALL(HcclRawGetCount, &status, HCCL_DATA_TYPE_INT32, &count);
	counts.fill(count / 2);
	CALL(HcclRawImrecvScatter, halves.data(), counts.data(), 2, HCCL_DATA_TYPE_INT32, &message,
	     &request);
	finish(request);
	expect(numbers == expected, "the numbers arrive");
	CALL(HcclRawClose, conn);
	CALL(HcclUnregisterGlobalMemory, numbers.data());
}

} /* namespace */

int main(int argc, char **argv)
{
	std::vector<int> numbers(1 << 18);
	HcclAddr address{};
	HcclConn conn;
	int status = 0;

	expect(argc == 3, "the arguments are a port and the library");
	path = argv[2];
	address.info.tcp = { htonl(INADDR_LOOPBACK),
			     static_cast<uint16_t>(std::strtoul(argv[1], nullptr, 10)) };
	std::iota(numbers.begin(), numbers.end(), 1);
	const pid_t client = fork();

	load();
	resolve_all();
	CALL(HcclRawOpen, &conn);
	CALL(HcclRawBind, conn, &address);
	if (client == 0)
		be_client(conn, address, numbers);
	else
		be_server(conn, numbers);
	CALL(HcclRawForceClose, conn);
	dlclose(library);
	expect(client == 0 || (wait(&status) == client && status == 0), "the client succeeds");
	std::puts(client ? "received" : "sent");
	return 0;
}
