"""Intel PT of real runs, three ways: what ran, what perf decodes, and what we decode. Also what all traces share."""

import json
import os
import random
import re
import shutil
import struct
from collections import Counter
from pathlib import Path

import pytest

from hardware_checks import (CALLS, branches_of, check_calls, decoded, decoded_by_perf, depths_of, executed, gaps_of,
                             grouped, inside_fib, main_thread, nanoseconds, nested_events, perf_script, run_subject,
                             taken)
from hardware_traces import (CYC, MTC, NO_RETURN_COMPRESSION, PID, TRUNCATED, TSC, AuxFile, PtUnit, by_thread,
                             followed_by_libipt, pt_by_cpu, pt_by_thread, pt_file, single_step)
from harness import IS_SANITIZED, TRACELACE, build, run, tracelace
from perfdata_file import IDENTIFIER, IP, TID

pytestmark = pytest.mark.sanitized


@pytest.fixture(scope="module")
def x86(tmp_path_factory):
    return run_subject(tmp_path_factory, single_step, "gcc")


def save_pt(ran, *pieces, **options):
    file = pt_file(ran, **options)
    for piece in pieces:
        file.trace(**piece) if isinstance(piece, dict) else file.trace(piece)
    return file.finish().save()


@pytest.mark.parametrize("options", [{}, {"config": NO_RETURN_COMPRESSION, "psb_period": 60},
                                     {"long_tnt": True, "defers": True}], ids=str)
def test_pt_by_thread_gives_what_ran(x86, options):
    recording = pt_by_thread(x86, **options).save()
    assert len(executed(x86.steps)) == 3
    assert decoded(recording) == executed(x86.steps) == {
        tid: followed_by_libipt(PtUnit(**options).take_all(steps), x86.maps)
        for tid, steps in by_thread(x86.steps).items()}
    check_calls(recording)
    if not options.get("defers"):
        pt_by_thread(x86, buffer_size=1 << 20, **options).save()
        assert decoded_by_perf() == executed(x86.steps)


@pytest.mark.parametrize("config, error", [(TSC, 900), (TSC | MTC, 32), (TSC | MTC | CYC, 0)])
def test_pt_by_cpu_follows_threads_across_switches_and_tells_the_time(x86, config, error):
    file, times = pt_by_cpu(x86, config)
    recording = file.save()
    assert decoded(recording) == executed(x86.steps) == decoded_by_perf()
    check_calls(recording)

    returns = [event for event in recording.events("--itrace=r", kind="branch") if event["branch"] == "return"]
    found = grouped((event["tid"], event["time_ns"]) for event in returns)
    assert {event["cpu"] for event in returns} == {0, 1}
    for tid, steps in by_thread(x86.steps).items():
        true = [time for step, time in zip(steps, times[tid]) if step.kind == "return"]
        assert len(true) == len(found[tid]) and all(0 <= a - b <= error for a, b in zip(true, found[tid]))

    theirs = grouped((int(tid), nanoseconds(time)) for tid, time, kind, *_ in
                     perf_script("--itrace=r", "--ns", "-F", "tid,time,flags") if kind == "return")
    for tid, own in found.items():
        assert len(own) == len(theirs[tid]) and all(abs(a - b) <= max(error, 32) for a, b in zip(own, theirs[tid]))


def test_time_off_the_cpu_is_not_the_open_call_s_own(x86):
    file, times = pt_by_cpu(x86, TSC | MTC | CYC)
    recording = file.save()
    turns = sum(-(-len(own) // 300) for own in times.values())
    assert len(recording.events(kind="switch")) == 2 * turns - len(times)
    report = recording.json("report")
    assert [row["calls"] for row in report["schedule"]] == [turns - len(times)]

    running = sum(row["self_ns"] for row in report["rows"])
    assert 0.99 < running / (3 * len(x86.steps) + 100 * (turns - len(times))) <= 1


@pytest.mark.parametrize("letters", [[], ["--itrace=i100igbxd"]], ids=" ".join)
def test_every_view_shows_a_hardware_trace(x86, letters):
    recording = pt_by_cpu(main_thread(x86), TSC | MTC)[0].save()
    for view in (["replay"], ["report"], ["graph"], ["dump"], ["dump", "--chrome"], ["dump", "--graphviz"]):
        assert "fib" in recording.text(*view, *letters), view


@pytest.mark.parametrize("letters, kinds", [("b", "call return jump conditional"), ("c", "call"), ("r", "return")])
def test_branches_are_those_taken(x86, letters, kinds):
    assert branches_of(pt_by_thread(x86).save(), letters) == taken(x86.steps, *kinds.split())


def test_tail_calls_stubs_longjmp_and_signals_nest_as_in_the_source(x86):
    events = nested_events(pt_by_thread(x86).save())
    enters = [event for event in events if event["kind"] == "enter"]
    thread = [event for event in enters if event["tid"] == PID + 1]
    after = {(a["function"], b["function"], b["depth"] - a["depth"], b.get("tail")) for a, b in zip(thread, thread[1:])}
    assert ("tail", "leaf", 1, True) in after
    assert any(a == "parse" and "strtol" in b and (depth, tail) == (1, True) for a, b, depth, tail in after)
    assert [event["function"] for event in enters].count("handler") == 1
    assert [event.get("unwound") for event in events if event["kind"] == "exit" and event["function"] == "thrower"] == [
        True] * 4


def test_a_call_that_a_signal_interrupts_at_its_start_counts_once(x86):
    steps, unit = main_thread(x86).steps, PtUnit()
    kills = [index for index, step in enumerate(steps) if step.kind == "syscall" and step.to != step.ip + 2]
    handler = steps[kills[0] + 1:kills[1] + 1]
    at = next(index for index in range(inside_fib(steps), len(steps)) if steps[index - 1].kind == "call")
    unit.take_all(steps[:at])
    unit.interrupt(steps[at].ip)
    recording = save_pt(x86, unit.take_all(handler + steps[at:]))
    assert (recording.calls()["fib"], recording.calls()["handler"]) == (177, 2)
    assert depths_of(nested_events(recording), "last") == {2}


def test_callers_from_before_the_trace_are_found_by_their_returns(x86):
    steps = main_thread(x86).steps
    events = nested_events(save_pt(x86, PtUnit().take_all(steps[inside_fib(steps):])))
    assert [event["function"] for event in events[:3]] == ["main", "everything", "fib"]
    assert depths_of(events, "last") == {2}


def test_periods_and_stacks(x86):
    file, _ = pt_by_cpu(x86, TSC | MTC | CYC)
    recording = file.save()
    samples = recording.events("--itrace=i100ig3", kind="instruction")
    assert grouped((s["tid"], int(s["ip"], 16)) for s in samples) == {
        tid: ips[99::100] for tid, ips in executed(x86.steps).items()}
    stacks = {tuple(frame["function"] for frame in sample["stack"]) for sample in samples}
    assert ("fib", "fib", "fib") in stacks and max(map(len, stacks)) == 3
    assert sum(row["self_samples"] for row in recording.rows("--itrace=i100i")) == len(samples)

    by_time = recording.events("--itrace=i2us", kind="instruction")
    assert by_time == recording.events("--itrace=i2000t", kind="instruction")
    assert len({(s["tid"], s["time_ns"] // 2000) for s in by_time}) == len(by_time) > len(x86.steps) * 3 // 2000


@pytest.mark.parametrize("letters, named", [("iZ", "'Z'"), ("b?", "'?'"), ("i5m", "'m'"), ("g0", "'g'"), ("e-", "'-'"),
                                            ("e+x", "'+x'"), ("e-o-é", "'-é'"),
                                            ("g1025", "1024"), ("i99999999999999999999", "too large"), ("é", "'é'")])
def test_a_bad_itrace_is_refused_with_its_letter(letters, named):
    assert named in tracelace("dump", f"--itrace={letters}", status=2).stderr


@pytest.mark.parametrize("letters, is_idle", [("g", True), ("bg4", True), ("ig", False), ("gx", False)])
def test_a_stack_with_no_samples_to_carry_it_is_pointed_out(x86, letters, is_idle):
    pt_by_thread(main_thread(x86)).save()
    assert ("'g' has no effect" in tracelace("report", "-d", "perf.data", f"--itrace={letters}").stderr) == is_idle


@pytest.mark.parametrize("letters, message", [
    *((letters, "`dump` and `replay` list") for letters in ("b", "c", "r", "d", "e")),
    ("x", "the trace has no transactions"), ("i1000ms", "shorter than the period"), ("cr", None), ("i100ib", None)])
def test_a_report_that_letters_leave_empty_says_why(x86, letters, message):
    recording = pt_by_thread(main_thread(x86)).save()
    said = tracelace("report", f"--itrace={letters}").stderr
    assert bool(recording.rows(f"--itrace={letters}")) == (message is None)
    assert message in said if message else "--itrace" not in said


def test_itrace_alone_and_no_itrace(x86):
    recording = pt_by_thread(main_thread(x86)).save()
    assert recording.events("--itrace") == recording.events("--itrace=ibxe") != []
    assert recording.events("--no-itrace") == []
    assert "contradict" in tracelace("dump", "--itrace=b", "--no-itrace", status=2).stderr


def test_transactions(x86):
    steps, unit = main_thread(x86).steps, PtUnit(psb_period=10**6)
    at = inside_fib(steps)
    for index, step in enumerate(steps):
        if index in (at, at + 50):
            unit.transaction(step.ip, index == at)
        unit.take(step)
    recording = save_pt(x86, unit.data)
    assert [(e["branch"], int(e["ip"], 16)) for e in recording.events("--itrace=x", kind="branch")] == [
        ("transaction_begin", steps[at].ip), ("transaction_commit", steps[at + 50].ip)]
    assert decoded(recording) == executed(steps) == {PID: followed_by_libipt(unit.data, x86.maps)}


def test_packets_are_those_that_perf_shows(x86):
    recording = pt_by_cpu(main_thread(x86), TSC | MTC | CYC)[0].save()
    shown = run("perf", "report", "-D", "-i", "perf.data").stdout.splitlines()
    theirs = Counter(line[61:].split()[0] for line in shown if line[:3] == ".  " and line[11:12] == ":")
    ours = Counter(event["packet"] for event in recording.events("--itrace=d", kind="packet"))
    del ours["PAD"], theirs["PAD"]
    assert ours == theirs and len(ours) == 13


def test_an_overflow_is_a_counted_gap_and_the_stack_recovers(x86):
    steps, unit = main_thread(x86).steps, PtUnit()
    at = inside_fib(steps)
    unit.take_all(steps[:at])
    unit.overflow(steps[at + 333].ip)
    recording = save_pt(x86, unit.take_all(steps[at + 333:]))
    assert decoded(recording) == executed(steps[:at] + steps[at + 333:]) == decoded_by_perf()
    assert decoded(recording) == {PID: followed_by_libipt(unit.data, x86.maps)}
    assert [(gap["code"], gap["tid"], int(gap["ip"], 16)) for gap in gaps_of(recording)] == [(7, PID, steps[at].ip)]
    assert depths_of(nested_events(recording), "last") == {2}
    assert "1 gap (overflow: 1)" in tracelace("report").stderr
    assert gaps_of(recording, "--itrace=e-o") == []
    assert any("Overflow" in line for line in perf_script("--itrace=e"))


def test_decoding_resumes_at_the_sync_point_after_a_bad_packet(x86):
    steps, unit = main_thread(x86).steps, PtUnit(psb_period=10**6)
    at = inside_fib(steps)
    unit.take_all(steps[:at])
    unit.data += b"\x02\xff"
    unit.take_all(steps[at:at + 500])
    unit.psb(steps[at + 500].ip)
    recording = save_pt(x86, unit.take_all(steps[at + 500:]))
    assert decoded(recording) == executed(steps[:at] + steps[at + 500:])
    # Beside the damage, perf guesses at more than we show, and libipt, which reads ahead, shows less.
    ours, before, after = decoded(recording)[PID], at - 100, len(steps) - at - 500
    for theirs in decoded_by_perf()[PID], followed_by_libipt(unit.data, x86.maps):
        assert theirs[:before] == ours[:before] and theirs[-after:] == ours[-after:]
    assert [gap["code"] for gap in gaps_of(recording)] == [3]
    assert depths_of(nested_events(recording), "last") == {2}


@pytest.mark.parametrize("seed", range(4))
def test_calls_balance_whatever_the_damage(x86, seed):
    chance, data = random.Random(seed), PtUnit(psb_period=100).take_all(main_thread(x86).steps)
    for _ in range(30):
        data[chance.randrange(len(data))] = chance.randrange(256)
    assert any(event["kind"] == "gap" for event in nested_events(save_pt(x86, data)))


def test_a_missing_library_is_named_and_the_program_is_still_followed(x86):
    program = x86.maps[0][3]
    Path("root" + program).parent.mkdir(parents=True)
    shutil.copy(program, "root" + program)
    recording = pt_by_thread(x86, NO_RETURN_COMPRESSION).save()
    calls = recording.calls("--symfs=root")
    assert (calls["fib"], calls["deep"], calls["last"]) == (CALLS["fib"], CALLS["deep"], 1)
    assert {gap["code"] for gap in gaps_of(recording, "--symfs=root")} == {5}
    assert "libc.so.6" in tracelace("report", "--symfs=root").stderr


def test_another_build_is_not_decoded(x86):
    file = pt_by_thread(main_thread(x86))
    file.build_id(x86.maps[0][3], b"\1" * 20)
    assert file.save().calls()["fib"] == 0


def test_truncated_data_is_a_gap(x86):
    steps = main_thread(x86).steps
    at = inside_fib(steps)
    recording = save_pt(x86, {"data": PtUnit().take_all(steps[:at]), "flags": TRUNCATED},
                        PtUnit().take_all(steps[at + 200:]))
    assert decoded(recording) == executed(steps[:at] + steps[at + 200:])
    assert [gap["code"] for gap in gaps_of(recording)] == [8]


def test_overlapping_snapshots_are_joined(x86):
    steps = main_thread(x86).steps
    data = PtUnit().take_all(steps)
    third = len(data) // 3
    recording = save_pt(x86, data[:2 * third], {"data": data[third:], "offset": 1 << 20}, snapshots=True)
    assert decoded(recording) == executed(steps) and not gaps_of(recording)


def test_a_long_trace_is_cut_and_joined_again(x86):
    """It has many chunks, and more calls than one segment holds."""
    steps = by_thread(x86.steps)[PID + 1]
    once = save_pt(x86, PtUnit().take_all(steps)).calls()["fib"]
    recording = save_pt(x86, PtUnit(psb_period=300).take_all(steps) * 150)
    assert recording.calls()["fib"] == 150 * once == 150 * 5 * 67
    assert not gaps_of(recording, "--itrace=e")

    unit = PtUnit(psb_period=10**9)
    first = len(unit.take_all(steps))
    recording = save_pt(x86, unit.take_all(steps)[:first] + unit.data[first:] * 299)
    assert recording.calls()["fib"] == 300 * once


def test_a_pipe_reads_as_the_file_does(x86):
    file = pt_by_cpu(x86, TSC)[0]
    piped = tracelace("replay", "-d", "-", input=file.as_pipe(), text=False).stdout.decode()
    assert piped == file.save().text("replay") and "fib" in piped


@pytest.mark.parametrize("has_count", [True, False])
def test_the_index_leads_to_the_trace_beyond_a_damaged_record(x86, has_count):
    ran = main_thread(x86)
    file = pt_by_thread(ran, buffer_size=100)
    entries = file.index_entries()
    recording = file.index(entries, len(entries) if has_count else None).save()
    assert decoded(recording) == executed(ran.steps) and "index" not in tracelace("report").stderr

    data = bytearray(file.as_file())
    struct.pack_into("<H", data, entries[2][0] - 48 + 6, 0)  # the size of the AUX record before the third buffer
    assert decoded(file.save(data)) == executed(ran.steps)
    assert "a record has a size of 0" in tracelace("report").stderr


@pytest.mark.parametrize("damage, message", [
    (lambda entries: (entries, len(entries) + 1), "has the wrong size"),
    (lambda entries: (entries, 2**63), "has the wrong size"),
    (lambda entries: (entries[::-1], None), "has a wrong entry"),
    (lambda entries: ([(entries[0][0] + 8, 48)], None), "has a wrong entry"),
    (lambda entries: (entries + [(2**64 - 8, 48)], None), "has a wrong entry"),
    (lambda entries: (entries[:1] + entries[2:], None), "differs from the records"),
    (lambda entries: (entries[:-1], None), "differs from the records"),
])
def test_a_damaged_index_gives_way_to_the_scan(x86, damage, message):
    file = pt_by_thread(main_thread(x86), buffer_size=100)
    whole = file.save().text("replay")
    file.index(*damage(file.index_entries())).save()
    done = tracelace("replay")
    assert done.stdout == whole and f"the index of its hardware trace {message}" in done.stderr


def test_memory_does_not_grow_with_the_trace(x86):
    steps = by_thread(x86.steps)[PID + 1]
    data = PtUnit().take_all(steps).ljust(1 << 20, b"\0")
    peaks = []
    for megabytes in (1, 33):
        save_pt(x86, data * megabytes)
        done = run("/usr/bin/time", "-f", "%M", "taskset", "-c", min(os.sched_getaffinity(0)), TRACELACE, "report",
                   "--format=json")
        assert [row["calls"] for row in json.loads(done.stdout)["rows"] if row["function"] == "fib"] == [
            5 * 67 * megabytes]
        peaks.append(int(done.stderr.split()[-1]))
    assert IS_SANITIZED or peaks[1] - peaks[0] < 8 << 10


@pytest.mark.parametrize("kind, words, cause", [(1, [8], "cut short"), (3, [9, 1, 0], "later version"),
                                                (3, [1, 1, 0, 0x3030303030303030, 0, 0], "only ETMv4 and ETE"),
                                                (4, [], "cut short"), (2, [8], "only Intel PT, CoreSight and Arm SPE")])
def test_a_trace_that_cannot_be_decoded_leaves_the_samples(x86, kind, words, cause):
    file = AuxFile(x86, kind, words)
    file.event(IP | TID | IDENTIFIER)
    file.trace(bytes(64))
    file.sample(0, PID, x86.steps[inside_fib(x86.steps)].ip, event=1)
    recording = file.save()
    assert (recording.info()["aux"]["bytes"], recording.info()["samples"]) == (64, 1)
    assert [row["self_samples"] for row in recording.rows()] == [1]
    for view in ("replay", "report", "graph", "dump"):
        assert re.search(f"trace are skipped: .*{cause}", tracelace(view).stderr)
    assert cause in tracelace("report", "--itrace=i", status=1).stderr


def test_filters_work_on_decoded_calls(x86):
    recording = pt_by_thread(x86).save()
    assert +recording.calls("-F", "tail") == {"tail": 10, "leaf": 10}
    assert set(recording.calls("--no-libcall")) == {*CALLS, "main", "leaf", "handler"}


THROWER = """#include <unistd.h>
#define KEEP extern "C" __attribute__((noipa))
volatile int sink;
struct guard { ~guard(); };
KEEP void clean() { sink++; }
guard::~guard() { clean(); }
KEEP void inner() { throw 1; }
KEEP void middle() { guard held; inner(); sink++; }
KEEP void caught() { sink++; }
KEEP __attribute__((cold)) void rarely() { sink++; }
KEEP void outer() { try { if (sink >= 0) { rarely(); middle(); } } catch (int) { caught(); } sink++; }
int main() { outer(); __asm__ volatile("int3"); outer(); _exit(0); }
"""


@pytest.mark.parametrize("flags", [["-fno-plt"], ["-fcf-protection", "-Wl,-z,ibtplt"]], ids=" ".join)
def test_an_exception_unwinds_the_calls_that_it_leaves(flags):
    events = nested_events(pt_by_thread(single_step(build(THROWER, *flags, compiler="g++"))).save())
    assert {name: depths_of(events, name) for name in ("outer", "middle", "inner", "clean", "caught")} == {
        "outer": {1}, "middle": {2}, "inner": {3}, "clean": {3}, "caught": {2}}
    assert {"inner", "middle"} < {event["function"] for event in events if event.get("unwound")}


def test_a_buffer_that_contradicts_its_queue_is_an_error(x86):
    save_pt(x86, b"\0" * 8, {"data": b"\0" * 8, "tid": PID + 1, "queue": 0})
    assert f"thread {PID + 1}, but its queue, 0," in tracelace("report", status=1).stderr
    tracelace("report", "--no-itrace")


def test_stored_errors_are_gaps(x86):
    file = pt_file(x86)
    file.add(72, struct.pack("<IIIiiIQQ64s", 1, 7, 3, PID, PID + 1, 1, 0x1234, 99, b"Overflow packet"))
    [gap] = gaps_of(file.save())
    assert (gap["code"], gap["cpu"], gap["tid"], gap["ip"], gap["time_ns"]) == (7, 3, PID + 1, "0x1234", 99)
    assert "1 gap (overflow: 1)" in tracelace("replay").stderr
