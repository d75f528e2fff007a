"""The trace of random call trees equals what the program itself logged."""

import pytest

from harness import build, record


def as_logged(event):
    if event["kind"] == "enter":
        return f"> {event['function']} {event['depth']}"
    return f"{'!' if event.get('unwound') else '<'} {event['function']}"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_trace_equals_the_programs_own_log(compiler):
    program = build("random_tree.c", compiler=compiler)
    for seed in range(4):
        recording = record("--no-libcall", "-P", "^node_", "-P", "tick", program, seed)
        logs = {int(tid): lines for tid, *lines in map(str.splitlines, recording.run.stdout.split("thread ")[1:])}
        assert recording.calls()["tick"] == int(logs.pop(0)[0])

        events = [event for event in recording.events() if event["kind"] in ("enter", "exit") and
                  event["function"] != "tick"]
        for tid, logged in logs.items():
            assert len(logged) > 500
            assert [as_logged(event) for event in events if event["tid"] == tid] == logged, f"seed {seed}"
