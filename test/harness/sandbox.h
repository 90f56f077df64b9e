/*
 * Namespaces and system call filters for a case's own processes. Call these before opening an
 * engine. Without the privilege for a namespace they go through a user namespace, and they skip the
 * case if the kernel refuses that too.
 */
#ifndef TEST_HARNESS_SANDBOX_H
#define TEST_HARNESS_SANDBOX_H

/* Called by every rank. They share a new network with nothing but a loopback interface. */
void enter_private_network(void);

/* Called by both of two ranks. Each gets a new network; VETH_NAME joins them. */
#define VETH_NAME "cable"
void enter_joined_networks(void);

/* Called by both after that. `subnet` is an address's first three numbers. */
void add_cable(const char *name, const char *subnet);
void unplug_cable(const char *name);

/* Called by every rank. `rank` carries on as a child process, in a new PID namespace. */
void enter_pid_namespace(int rank);

/* Runs `ip` in the private network. Spaces separate the arguments. */
void run_ip(const char *arguments);

/* Makes /sys describe this rank's private network. */
void mount_private_sysfs(void);

/* Runs an nftables script in the private network. */
void run_nft(const char *script);

/* Makes a system call fail with `error`, on every thread. It may be called at any time. */
void deny_syscall(int number, int error);

#endif
