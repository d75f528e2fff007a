"""What the tests of hardware traces compare: what ran, what perf decodes, and what we decode."""

from collections import Counter

import pytest

from hardware_traces import PID, Run, by_thread
from harness import PROGRAMS, build, run

# By reading subject.c: fib(n) makes 2 * F(n + 1) - 1 calls.
CALLS = {"everything": 1, "work": 2, "fib": 177 + 10 * 67, "deep": 142, "tail": 10, "parse": 10, "thrower": 4,
         "catcher": 1, "last": 1}
DEPTHS = {"everything": {1}, "catcher": {2}, "thrower": {3, 4, 5, 6}, "last": {2}}


def run_subject(folders, runner, compiler):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folders.mktemp("subject"))
        return runner(build(PROGRAMS / "hwtrace" / "subject.c", "-pthread", "-Wl,-z,lazy", compiler=compiler))


def grouped(pairs):
    groups = {}
    for key, value in pairs:
        groups.setdefault(key, []).append(value)
    return groups


def executed(steps):
    return grouped((step.tid, step.ip) for step in steps)


def decoded(recording, *options):
    events = recording.events("--itrace=i1i", *options, kind="instruction")
    return grouped((event["tid"], int(event["ip"], 16)) for event in events)


def perf_script(*options):
    return [line.split() for line in run("perf", "script", "-i", "perf.data", *options).stdout.splitlines()]


def decoded_by_perf():
    """Its errors are longer lines."""
    return grouped((int(words[0]), int(words[1], 16)) for words in perf_script("--itrace=i1i", "-F", "tid,ip")
                   if len(words) == 2)


def nested_events(recording):
    """Checks that every exit closes the call that is open."""
    events, stacks = recording.events(), {}
    for event in events:
        stack = stacks.setdefault(event.get("tid"), [])
        if event["kind"] in ("enter", "resume"):
            assert event["depth"] == len(stack)
            stack.append(event["function"])
        elif event["kind"] == "exit":
            assert (stack.pop(), len(stack)) == (event["function"], event["depth"])
    assert not any(stacks.values())
    return events


def depths_of(events, name):
    return {event["depth"] for event in events if event["kind"] == "enter" and event["function"] == name}


def check_calls(recording):
    events, calls = nested_events(recording), recording.calls()
    assert [event for event in events if event["kind"] == "gap"] == []
    assert {name: calls[name] for name in CALLS} == CALLS
    assert {name: depths_of(events, name) for name in DEPTHS} == DEPTHS
    assert sum(count for name, count in calls.items() if "getppid" in name) == 10
    return events


def gaps_of(recording, *options):
    return recording.events(*options, kind="gap")


def main_thread(ran):
    return Run(by_thread(ran.steps)[PID], ran.maps)


def inside_fib(steps):
    """The index of a conditional branch amid the longest run of calls of one function."""
    [(fib, _)] = Counter(step.to for step in steps if step.kind == "call").most_common(1)
    calls = [index for index, step in enumerate(steps) if step.kind == "call" and step.to == fib]
    return next(index for index in range(calls[40], len(steps)) if steps[index - 1].kind == "untaken")


def branches_of(recording, letters):
    events = recording.events(f"--itrace={letters}", kind="branch")
    return grouped((event["tid"], (event["branch"], int(event["ip"], 16), int(event["to"], 16))) for event in events
                   if not event["branch"].startswith("trace_"))


def taken(steps, *kinds):
    return grouped((step.tid, (step.kind.split()[-1], step.ip, step.to)) for step in steps
                   if step.kind and step.kind.split()[-1] in kinds)


def nanoseconds(perf_time):
    return int(perf_time.rstrip(":").replace(".", ""))
