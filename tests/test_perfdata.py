"""perf.data in each of its dialects, whole and damaged."""

import random
import struct
from collections import Counter
from pathlib import Path

import pytest

from harness import IS_SANITIZED, TRACELACE, Recording, run, tracelace
from perfdata_file import (BRANCHES, CALLCHAIN, CPU, EXEC_FORMAT, ID, IDENTIFIER, IP, KERNEL, PERIOD, RAW, READ, TID,
                           TIME, TWO_PROCESSES, PerfFile, padded, protobuf, sized, stacks, tops, tracing_data,
                           two_processes)

pytestmark = pytest.mark.sanitized


def modules(recording):
    return stacks(recording, key="module")


def test_perf_agrees_with_the_files_that_these_tests_make():
    two_processes().save()
    listed = run("perf", "script", "-G", "-F", "tid,ip,dso").stdout.splitlines()
    assert [line.split("(")[1].rstrip(")").split("/")[-1] for line in listed] == [stack[0] for stack in TWO_PROCESSES]


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("attr_size", [64, 80, 136, 200])
@pytest.mark.parametrize("form", ["file", "32-bit", "pipe", 81, 83])
def test_every_dialect_reads_alike(order, attr_size, form):
    file = two_processes(order=order, attr_size=attr_size)
    if form in (81, 83):
        file.compress(form, piece=37)
    recording = file.save(file.as_pipe() if form == "pipe" else file.as_file(32 if form == "32-bit" else 64))
    assert modules(recording) == TWO_PROCESSES
    info = recording.info()
    assert (info["format"], info["complete"], info["samples"]) == ("perf.data", True, 3)
    assert info["facts"]["hostname"] == "elsewhere"
    assert [(task["tid"], task["name"], task["module"]) for task in info["tasks"]] == [
        (10, "first", "first"), (11, "first", "first"), (11, "second", "second")]


def test_the_oldest_magic_and_standard_input_are_read():
    file = two_processes()
    assert modules(file.save(b"PERFFILE" + file.as_file()[8:])) == TWO_PROCESSES
    assert b'"samples":3' in tracelace("info", "--format=json", "-d", "-", input=file.as_pipe(), text=False).stdout


@pytest.mark.parametrize("options", [{"fields": IP | TID | CALLCHAIN}, {"flags": ()}])
def test_without_times_on_maps_their_place_in_the_file_decides(options):
    assert modules(two_processes(**options).save()) == TWO_PROCESSES


def test_samples_of_many_processors_come_out_in_time_order():
    file = PerfFile(IP | TID | TIME | CPU)
    for turn in range(2):
        for cpu in range(3):
            for time in range(turn * 15000 + cpu, (turn + 1) * 15000, 3):
                file.sample(1 + time, 10, 0x1000, cpu=cpu)
        file.add(68)
    file.map(1, 10, 0x1000, 0x1000, "/early")
    file.map(20001, 10, 0x1000, 0x1000, "/late")
    recording = file.save()
    assert [(event["time_ns"], event["cpu"]) for event in recording.events()] == [(1 + n, n % 3) for n in range(30000)]
    assert {row["module"]: row["self_samples"] for row in recording.rows()} == {"early": 20000, "late": 10000}


def test_events_with_different_layouts_are_told_apart_and_named():
    file = PerfFile(IDENTIFIER | IP | TID | TIME, type=0, config=0, flags=(18, 5))
    file.event(IDENTIFIER | IP | TID | TIME | CPU | PERIOD, config=2)
    file.event(IDENTIFIER | IP | TID | TIME, type=4, config=0x1c2)
    file.add(78, file.pack("QQ", 2, 102) + padded("uops"))
    for time, event in enumerate([0, 1, 1, 2]):
        file.sample(1 + time, 10, 0x1000, event=event, period=7)
    recording = file.save()
    assert [(sample["event"], sample["weight"]) for sample in recording.events()] == [
        ("cycles:u", 1000), ("page-faults", 7), ("page-faults", 7), ("uops", 1000)]
    assert recording.rows("--event=page-faults")[0]["self_samples"] == 2


def test_a_leader_s_samples_stand_for_what_each_member_counted_since_the_last():
    file = PerfFile(IP | TID | TIME | ID | READ, read_format=4 | 8)
    file.event(IP | TID | TIME | ID | READ, config=2, read_format=4 | 8)
    for n in range(1, 9001):
        file.sample(n, 10, 0x1000, counts=file.pack("5Q", 2, 10 * n, 100, 3 * (n // 2), 101))
    recording = file.save()
    assert Counter((sample["event"], sample["weight"]) for sample in recording.events()) == {
        ("cpu-clock", 10): 9000, ("page-faults", 3): 4500}
    assert recording.info()["samples"] == 9000


@pytest.mark.parametrize("order", "<>")
def test_branches_come_before_their_sample_oldest_first(order):
    file = PerfFile(IP | TID | TIME | BRANCHES, order, branches=1 << 17)
    call, ret = (kind << (20 if order == "<" else 40) for kind in (4, 6))
    file.sample(1, 10, 0x50, tail=file.pack("8Q", 2, 99, 0x30, 0x40, ret, 0x10, 0x20, call))
    recording = file.save()
    assert [(event["ip"], event.get("to"), event.get("branch")) for event in recording.events()] == [
        ("0x10", "0x20", "call"), ("0x30", "0x40", "return"), ("0x50", None, None)]
    assert "call: [unknown] (0x10) -> [unknown] (0x20)" in recording.text("replay")


def test_a_branch_stack_of_open_calls_is_the_call_stack():
    file = PerfFile(IP | TID | TIME | BRANCHES, branches=1 << 11)
    file.sample(1, 10, 0x50, tail=file.pack("7Q", 2, 0x30, 0x40, 0, 0x10, 0x20, 0))
    assert stacks(file.save(), key="ip") == [["0x50", "0x30", "0x10"]]


@pytest.mark.parametrize("order", "<>")
def test_a_deferred_call_chain_joins_the_samples_that_have_its_cookie(order):
    file, deferred = PerfFile(order=order), 2**64 - 640
    for time, cookie in enumerate([7, 7, 8], 1):
        file.sample(time, 10, 0xC0000000, deferred, cookie, mode=KERNEL)
    file.side_band(22, file.pack("4Q", 7, 2, 0x10, 0x20), 4, 10)
    assert stacks(file.save(), key="ip") == [["0xc0000000", "0x10", "0x20"]] * 2 + [["0xc0000000"]]


@pytest.mark.parametrize("place", ["feature", "after a record", "inside a record", "split"])
def test_a_tracepoint_has_its_name_and_fields(place):
    file = PerfFile(IP | TID | TIME | RAW, type=2, config=311)
    data = tracing_data(b"sched", EXEC_FORMAT)
    if place == "feature":
        file.features[1] = data
    elif place == "after a record":
        file.records.append(file.record(66, file.pack("II", len(data), 0)) + data)
    elif place == "inside a record":
        file.add(66, sized(data))
    else:
        whole = file.record(32777, sized(data))
        file.records += [file.record(32772, whole[:100]), file.record(32772, whole[100:]), file.record(32773)]
    file.sample(1, 10, 0x50, tail=sized(struct.pack("<8xHHi8s12s", 24, 8, -5, b"sh", b"/bin/ls")))
    recording = file.save()
    assert recording.events(kind="sample")[0]["event"] == "sched:sched_process_exec"
    assert 'sched:sched_process_exec (filename="/bin/ls" pid=-5 comm="sh")' in recording.text("replay")


def test_switches_and_losses_are_events():
    file = PerfFile()
    file.side_band(14, b"", 10, 7, misc=1 << 13 | 1 << 14)
    file.side_band(14, b"", 35, 7)
    file.side_band(2, file.pack("QQ", 100, 12), 40, 7)
    recording = file.save()
    out, back, gap = recording.events()
    assert (out["switch"], back["switch"], back["preempted"], back["duration_ns"]) == ("out", "in", True, 25)
    assert (gap["kind"], gap["lost"], recording.info()["lost"]) == ("gap", 12, 12)
    assert "lacks 12 samples" in tracelace("report").stderr


def test_losses_that_perf_repeats_at_the_end_count_once():
    file = PerfFile(read_format=4 | 16)
    file.side_band(2, file.pack("QQ", 100, 12), 40, 7)
    file.side_band(13, file.pack("Q", 12), 0, 7)
    assert file.save().info()["lost"] == 12


def test_info_gives_the_file_s_own_build_ids_without_their_padding():
    file = two_processes()
    file.build_id("/never/hit", b"\1" * 16, has_size=False)
    file.build_id("/no such/first", b"\2" * 16 + bytes(4))
    assert [(entry["module"], entry["id"]) for entry in file.save().info()["build_ids"]] == [
        ("hit", "01" * 16), ("first", "02" * 16 + "00" * 4)]


def test_unknown_records_and_features_and_hardware_trace_are_stepped_over():
    file = two_processes()
    file.features[77] = b"\xff" * 33
    trace = [file.record(71, file.pack("QQQIiiI", size, 0, 0, 0, -1, 0, 0)) + bytes(size) for size in (8, 300000)]
    file.records[3:3] = [file.record(70, file.pack("II", 1, 0)), *trace, file.record(55, b"new"), file.record(9999)]
    recording = file.save()
    assert stacks(recording, "--no-itrace", key="module") == TWO_PROCESSES
    assert stacks(recording, key="module") == TWO_PROCESSES
    info = recording.info()
    assert info["aux"] == {"type": "intel_pt", "buffers": 2, "bytes": 300008}
    assert info["complete"]
    assert "of intel_pt trace are skipped: its description is cut short" in tracelace("report").stderr
    assert "skipped" not in tracelace("report", "--no-itrace").stderr
    assert "cannot be decoded: its description is cut short" in tracelace("report", "--itrace=i", status=1).stderr


def test_a_folder_of_one_file_a_thread_is_one_recording():
    file = two_processes()
    Path("perf.data").mkdir()
    Path("perf.data/data.0").write_bytes(file.records.pop())
    Path("perf.data/data.1").write_bytes(file.records.pop(4))
    Path("perf.data/data").write_bytes(file.as_file())
    assert modules(Recording("perf.data")) == TWO_PROCESSES


@pytest.mark.parametrize("form", ["plain", "protobuf", "records"])
def test_simpleperf_s_symbols_name_code_in_each_of_their_forms(form):
    file = PerfFile()
    files = [(b"[kernel.kallsyms]", 0, 0, 0xC0000100, b"schedule"), (b"/system/libc.so", 2, 0x3000, 0x3100, b"malloc"),
             (b"/base.odex", 3, 0, 0x2100, b"App.run"), (b"cache:0-99", 2, 0, 0x9100, b"App.hot")]
    for number, (path, kind, lowest, address, name) in enumerate(files):
        if form == "plain":
            entry = path + struct.pack("<xIQIQI", kind, lowest, 1, address, 16) + name + b"\0"
            file.features[128] = file.features.get(128, b"") + sized(entry + struct.pack("<Q", 0x2000) * (kind == 2))
        elif form == "protobuf":
            entry = protobuf((1, path), (2, kind), (3, lowest), (4, protobuf((1, address), (2, 16), (3, name))),
                             (6, protobuf((1, 0x2000))), (99, b"newer"))
            file.features[132] = file.features.get(132, b"") + sized(entry)
        else:
            file.add(32770, file.pack("3Q", kind, number, lowest) + padded(path.decode()))
            file.add(32771, file.pack("3Q", address, 16, number) + padded(name.decode()))
    file.features[129] = b"event_type_info\0cpu-cycles,0,0\0"
    file.map(1, 10, 0x7000, 0x1000, "/system/libc.so", offset=0x2000)
    file.map(1, 10, 0x8000, 0x1000, "/base.odex", offset=0x2000)
    file.map(1, 10, 0x9000, 0x1000, "cache:0-99", protection=0x4000)
    file.sample(2, 10, 0xC0000104, 2**64 - 512, 0x7104, 0x8100, 0x9100, mode=KERNEL)
    recording = file.save()
    assert stacks(recording) == [["schedule", "malloc", "App.run", "App.hot"]]
    assert recording.events()[0]["event"] == "cpu-cycles"


def test_regions_have_their_full_names():
    names = {"//anon": "[anon]", "[heap]": "[heap]", "[stack]": "[stack]", "[anon:v8/a b]": "[anon:v8/a b]",
             "/memfd:jit/a (deleted)": "memfd:jit/a (deleted)", "/tmp/gone.so (deleted)": "gone.so (deleted)"}
    file = PerfFile()
    for n, path in enumerate(names, 1):
        file.map(1, 10, n << 16, 0x1000, path)
        file.sample(2, 10, n << 16)
        file.sample(3, 10, (n << 16) + 0x800)
    assert sorted((row["module"], row["self_samples"]) for row in file.save().rows()) == sorted(
        (name, 2) for name in names.values())


def test_a_region_that_grows_either_way_stays_one_row_and_another_is_another():
    file = PerfFile()
    for time, (start, size) in enumerate([(0x5000, 0x1000), (0x5000, 0x3000), (0x2000, 0x6000), (0x20000, 0x1000)], 1):
        file.map(10 * time, 10, start, size, "//anon", offset=start)
        file.sample(10 * time + 1, 10, start)
        file.sample(10 * time + 2, 10, start + size - 1)
    assert {row["function"]: row["self_samples"] for row in file.save().rows()} == {
        "[anon 0x5000]": 6, "[anon 0x20000]": 2}


@pytest.mark.parametrize("steps", [300, 9000])
def test_every_sample_is_in_what_its_process_had_mapped_then(steps):
    """Against a page table, through maps, forks, execs and reused IDs, with the records shuffled."""
    chance, file, pages, expected = random.Random(steps), PerfFile(), {pid: {} for pid in range(10, 14)}, []
    for time in range(1, steps):
        (pid, other), page, step = chance.sample(sorted(pages), 2), chance.randrange(1, 40), chance.random()
        if step < 0.6:
            size = chance.randrange(1, 12)
            file.map(time, pid, page << 12, size << 12, f"[anon:{time % 50}]")
            pages[pid].update(dict.fromkeys(range(page, page + size), f"[anon:{time % 50}]"))
        elif step < 0.63:
            file.fork(time, other, pid)
            pages[pid] = dict(pages[other])
        elif step < 0.64:
            file.name(time, pid, "program", is_exec=True)
            pages[pid] = {}
        else:
            file.sample(time, pid, page << 12)
            expected.append(pages[pid].get(page, "[unknown]"))
    chance.shuffle(file.records)
    assert tops(file.save(), key="module") == expected


@pytest.mark.skipif(IS_SANITIZED, reason="the sanitizer holds on to freed memory")
def test_a_hundred_thousand_short_lived_maps_take_little_memory():
    file = PerfFile()
    for n in range(100000):
        file.map(2 * n + 1, 10, (1 + n * 7 % 500) << 12, (1 + n % 3) << 12, f"/memfd:{n} (deleted)")
        if n % 1000 == 0:
            file.sample(2 * n + 2, 10, (1 + n * 7 % 500) << 12)
    assert tops(file.save(), key="module") == [f"memfd:{n} (deleted)" for n in range(0, 100000, 1000)]
    assert int(run("/usr/bin/time", "-f", "%M", TRACELACE, "report").stderr.split()[-1]) < 40 << 10


def check_damaged(file, data, samples, message):
    recording = file.save(data)
    assert message in tracelace("report").stderr
    assert (recording.info()["complete"], recording.info()["samples"]) == (False, samples)
    assert modules(recording) == TWO_PROCESSES[:samples]
    return recording


def offset_of(file, index):
    return file.as_file().index(file.records[index])


def test_a_record_of_no_size_ends_the_reading_and_what_came_before_is_kept():
    file = two_processes()
    file.records.insert(-1, struct.pack("<IHH", 9, 77, 0))
    recording = check_damaged(file, None, 2, f"a record has a size of 0 (at offset {offset_of(file, -2):#x})")
    assert recording.events(kind="gap")


def test_a_sample_with_an_absurd_count_is_skipped():
    file = two_processes()
    file.records.insert(5, file.record(9, file.pack("QiiQQQ", 0x1000, 10, 10, 5, 1, 2**61 + 1) + bytes(8)))
    check_damaged(file, None, 3, f"claims more than it holds (at offset {offset_of(file, 5):#x})")


def test_a_feature_beyond_the_end_or_with_an_absurd_count_costs_only_itself():
    file = two_processes()
    check_damaged(file, file.as_file()[:-10], 3, "section lies beyond the end of the file (68 bytes at offset 0x")
    file.features[11] = file.pack("I", 2**32 - 1)
    recording = check_damaged(file, None, 3, "feature section 11 claims more than it holds (at offset 0x")
    assert recording.info()["facts"]["hostname"] == "elsewhere"


def test_a_file_whose_recorder_was_killed_opens():
    file = two_processes()
    data = bytearray(file.as_file()[:offset_of(file, -1) + 12])
    data[48:56] = bytes(8)
    check_damaged(file, data, 2, "its recorder did not finish")


def test_damaged_compressed_data_is_reported():
    file = two_processes()
    file.compress(81)
    file.add(81, b"not zstd")
    check_damaged(file, None, 3, "a compressed record is damaged (at offset 0x")


@pytest.mark.parametrize("offset, message", [
    (8, "a header cannot have"), (16, "an event's description cannot have"),
    (32, "the list of events lies beyond the end"), (40, "its records lie beyond the end"),
    (232, "an event's list of IDs lies beyond the end")])
def test_an_absurd_header_is_an_error_with_its_offset(offset, message):
    data = bytearray(two_processes().as_file())
    data[offset:offset + 8] = struct.pack("<Q", 2**31)
    Path("perf.data").write_bytes(data)
    said = tracelace("report", status=1).stderr
    assert f"perf.data: {message}" in said and "at offset 0x" in said


def test_a_file_cut_anywhere_gives_what_is_whole_or_an_error():
    file = two_processes()
    data, first = file.as_file(), offset_of(file, 0)
    ends = [offset_of(file, n) + len(record) for n, record in enumerate(file.records) if record[0] == 9]
    for size in range(8, len(data), 29):
        recording = file.save(data[:size])
        if size < first:
            tracelace("info", status=1)
        else:
            assert (recording.info()["complete"], recording.info()["samples"]) == (False, sum(e <= size for e in ends))
