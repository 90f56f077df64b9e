"""Jobs under real mpirun and hydra, under other launchers' variables, and across two networks.

Launchers listen on every interface, so all of it runs in a network namespace of its own.
"""

import os

from harness import BUILD_ROOT, SCRATCH, Process, case, enter_own_network, main, shell

RANK = BUILD_ROOT / "test/apps/job_rank"
HASTY = {"WEFT_ENGINE_START_TIMEOUT": "2s"}
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": 1,
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1,
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_pml": "ob1",
    # In 4.1, its vector loops saturate sums of short integers, where its plain ones wrap around.
    "OMPI_MCA_op": "^avx",
    "TMPDIR": SCRATCH,
    # MPI and PMIx keep memory to the end.
    "LSAN_OPTIONS": "detect_leaks=0",
}
LAUNCHERS = {
    "mpirun": (["mpirun.openmpi", "--oversubscribe", "--bind-to", "none"], "PMIX_RANK"),
    "hydra": (["mpiexec.hydra", "-launcher", "fork"], "PMI_RANK"),
}


def launch(launcher, size, *command, **settings):
    return Process(*LAUNCHERS[launcher][0], "-n", size, *command, **(OPEN_MPI | settings))


def lines_of_one_host(size):
    driver = "shm" if size > 1 else "alone"
    return sorted(f"{rank} of {size}, {size} local, {driver}" for rank in range(size))


def lines(*processes):
    return sorted(line for process in processes for line in process.finish().stdout.splitlines())


def failure(process):
    assert process.popen.wait(60) != 0
    return process.stderr


@case([1, 2, 3, 5, 8])
def results_equal_open_mpis(size):
    job = launch("mpirun", size, BUILD_ROOT / "test/apps/beside_mpi")
    assert lines(job) == ["204 collectives are equal"]


@case(LAUNCHERS, [1, 2, 5, 20])
def a_job_starts_under(launcher, size):
    assert lines(launch(launcher, size, RANK)) == lines_of_one_host(size)


def with_rank_2(launcher, script):
    return ["sh", "-c", f'[ "${LAUNCHERS[launcher][1]}" != 2 ] || {script}; exec "$0"', RANK]


@case(LAUNCHERS)
def a_late_rank_is_awaited(launcher):
    job = launch(launcher, 3, *with_rank_2(launcher, "sleep 1.5"), WEFT_ENGINE_START_TIMEOUT="8s")
    assert lines(job) == lines_of_one_host(3)


@case(LAUNCHERS)
def a_missing_rank_is_named(launcher):
    job = launch(launcher, 4, *with_rank_2(launcher, "exec sleep 50"), **HASTY)
    assert "rank 2 of 4 did not call weft_comm_open() within 2 s" in failure(job)


@case(LAUNCHERS)
def a_rank_that_exits_with_an_error_ends_the_job(launcher):
    job = launch(launcher, 3, RANK, 1)
    failure(job)
    assert "1 of 3, 3 local, shm" in job.stdout


@case(LAUNCHERS)
def a_launcher_comes_before_the_variables_that_it_inherits(launcher):
    outer = {"RANK": 0, "WORLD_SIZE": 1, "MASTER_ADDR": "localhost", "JOB_COMPLETION_INDEX": 0}
    assert lines(launch(launcher, 2, RANK, **outer)) == lines_of_one_host(2)


@case()
def job_launcher_overrides_detection():
    job = launch("hydra", 2, RANK, WEFT_JOB_LAUNCHER="none")
    assert lines(job) == lines_of_one_host(1) * 2


@case(
    [
        ({"PMIX_NAMESPACE": "gone", "PMIX_RANK": 0}, "PMIx could not reach the launcher"),
        ({"OMPI_COMM_WORLD_SIZE": 2}, "PMIX_NAMESPACE is not set"),
        ({"PMI_FD": 99, "PMI_RANK": 0, "PMI_SIZE": 2}, "descriptor 99 (PMI_FD) is no socket"),
        ({"PMI_PORT": "localhost:1"}, "leave out -pmi-port"),
        ({"TORCHELASTIC_RUN_ID": "x", "RANK": 2, "WORLD_SIZE": 2}, 'RANK is "2"'),
        ({"SLURM_STEP_NUM_TASKS": 2, "SLURM_PROCID": 0}, "SLURM_STEP_NODELIST is not set"),
        ({"JOB_COMPLETION_INDEX": 0}, "WEFT_SIZE is not set"),
        ({"WEFT_JOB_LAUNCHER": "pmi"}, "PMI_FD is not set"),
    ]
)
def a_broken_launcher_is_an_error_and_no_job_of_one(variables_and_message):
    variables, message = variables_and_message
    assert message in failure(Process(RANK, **variables))


@case()
def a_batch_script_is_a_job_of_one():
    assert lines(Process(RANK, SLURM_PROCID=0, SLURM_NTASKS=4)) == lines_of_one_host(1)


def under_torchrun(rank, size=3, run="run", restarts=0, **settings):
    store = {"MASTER_ADDR": "localhost", "MASTER_PORT": 29500}
    elastic = {"TORCHELASTIC_RUN_ID": run, "TORCHELASTIC_RESTART_COUNT": restarts}
    return Process(RANK, RANK=rank, WORLD_SIZE=size, **(store | elastic | settings))


@case()
def two_torchrun_jobs_share_a_host():
    ranks = [under_torchrun(rank, MASTER_PORT=port) for rank in (2, 0, 1) for port in (1, 2)]
    assert lines(*ranks) == sorted(lines_of_one_host(3) * 2)


@case([{"run": "other"}, {"restarts": 1}, {"WEFT_TOKEN": "other"}])
def a_rank_of_another_launch_is_kept_out(difference):
    root = under_torchrun(0, 2)
    assert "token" in failure(under_torchrun(1, 2, **difference))
    assert lines(root, under_torchrun(1, 2)) == lines_of_one_host(2)


@case(
    [
        ([(0, 4), (1, 4)], "ranks 2, 3 of 4 did not reach"),
        ([(0, 3), (1, 3), (1, 3)], "two processes are rank 1, by RANK"),
        ([(0, 2), (1, 3)], "WORLD_SIZE is 3 on rank 1, and 2 on rank 0"),
    ]
)
def ranks_that_do_not_add_up_are_named_to_all(ranks_and_message):
    ranks, message = ranks_and_message
    for process in [under_torchrun(*rank, **HASTY) for rank in ranks]:
        assert message in failure(process)


def on_host(host, name=None, **settings):
    """A rank in one of two networks, under a host name of its own."""
    start = ["unshare", "--uts", "sh", "-c", 'hostname "$1" && exec "$0"', RANK, name or host]
    return Process("ip", "netns", "exec", host, *start, WEFT_TCP_INTERFACES="cable", **settings)


SPREAD = ["left", "left", "right", "right", "right"]
SPREAD_LINES = [
    "0 of 5, 2 local, shm",
    "1 of 5, 2 local, tcp",
    "2 of 5, 3 local, shm",
    "3 of 5, 3 local, shm",
    "4 of 5, 3 local, tcp",
]


@case()
def ranks_spread_over_two_networks():
    job = {"WEFT_SIZE": 5, "WEFT_ROOT": "192.0.2.1:7000"}
    assert lines(*(on_host(SPREAD[r], WEFT_RANK=r, **job) for r in (4, 3, 2, 1, 0))) == SPREAD_LINES


@case(["rack1n[07,09-12],login", "rack[1-2]n[07-08]", "rack1n07,right"])
def plain_srun_meets_at_the_first_node(nodes):
    step = {"SLURM_JOB_ID": 12, "SLURM_STEP_NUM_TASKS": 5, "SLURM_STEP_NODELIST": nodes}
    ranks = [on_host(host, SLURM_PROCID=rank, **step) for rank, host in enumerate(SPREAD)]
    assert lines(*ranks) == SPREAD_LINES


@case(["indexed job", "stateful set"])
def pods_meet_at_the_first(kind):
    pods = []
    for rank, host in enumerate(("left", "right")):
        index = {"JOB_COMPLETION_INDEX": rank} if kind == "indexed job" else {}
        cluster = {"KUBERNETES_SERVICE_HOST": "192.0.2.9", "WEFT_SIZE": 2}
        pods.append(on_host(host, f"train-{rank}", **cluster, **index))
    assert lines(*pods) == ["0 of 2, 1 local, tcp", "1 of 2, 1 local, tcp"]


@case()
def a_pod_without_a_subdomain_is_told_what_to_add():
    assert "headless service" in failure(
        on_host("left", "x-1", JOB_COMPLETION_INDEX=1, WEFT_SIZE=2)
    )


def build_network():
    hosts = SCRATCH / "hosts"
    hosts.write_text(
        f"127.0.0.1 localhost {os.uname().nodename}\n"
        "192.0.2.1 train-0.job.svc train-0 rack1n07\n"
        "192.0.2.2 train-1.job.svc train-1\n"
    )
    shell(f"""
        mount --bind {hosts} /etc/hosts
        ip link set lo up
        ip netns add left
        ip netns add right
        ip -n left link add cable type veth peer name cable netns right
    """)
    for number, host in enumerate(("left", "right"), 1):
        shell(f"""
            ip -n {host} address add 192.0.2.{number}/24 dev cable
            ip -n {host} link set cable up
            ip -n {host} link set lo up
        """)


enter_own_network()
build_network()
main()
