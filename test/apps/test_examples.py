"""The programs in apps/examples."""

from harness import BUILD_ROOT, DRIVERS, Process, case, main, reserve_port

EXAMPLES = BUILD_ROOT / "apps/examples"


@case(DRIVERS)
def raw(driver):
    process = Process(EXAMPLES / "raw", WEFT_ENGINE_DRIVERS=driver).finish()
    assert process.stdout == "record 42: hello over weft\n"


@case(DRIVERS)
def paged(driver):
    process = Process(EXAMPLES / "paged", WEFT_ENGINE_DRIVERS=driver).finish()
    assert process.stdout.splitlines() == [
        "every page arrived",
        "the late put failed with -EKEYREVOKED",
        "the reused pages are untouched",
    ]


@case(DRIVERS)
def kv_cache(driver):
    holder, address = reserve_port()
    with holder:
        process = Process(EXAMPLES / "kv_cache", address.split(":")[1], WEFT_ENGINE_DRIVERS=driver)
        death, ending = process.finish().stdout.splitlines()
    assert 8192 <= int(death.removeprefix("the client died after ").split()[0]) < 9000
    assert ending == "the next sent the rest, and all 16384 pages are right"


@case()
def comm_alone():
    assert Process(EXAMPLES / "comm").finish().stdout == "sum 1 came back from rank 0\n"


@case(DRIVERS)
def comm_as_a_job(driver):
    holder, root = reserve_port()
    job = {"WEFT_SIZE": 4, "WEFT_ROOT": root, "WEFT_ENGINE_DRIVERS": driver}
    with holder:
        ranks = [Process(EXAMPLES / "comm", WEFT_RANK=rank, **job) for rank in (3, 2, 1, 0)]
        outputs = [rank.finish().stdout for rank in ranks]
    assert outputs == ["", "", "", "sum 10 came back from rank 3\n"]


@case(DRIVERS)
def event_loop(driver):
    process = Process(EXAMPLES / "event_loop", WEFT_ENGINE_DRIVERS=driver).finish()
    received = [f"received: hello from client {number}" for number in range(3)]
    assert sorted(process.stdout.splitlines()) == ["accepted"] * 3 + ["disconnected"] * 3 + received


main()
