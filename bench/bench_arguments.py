"""The cost of recording arguments and return values with -a, beside uftrace's -a."""

from bench_tracing import our_calls, their_calls
from measure import TRACELACE, build_workload, median_seconds, show, show_beside


def compare(name: str) -> None:
    program = build_workload(name, "-g")
    hooks = ["-P", ".", "--no-event", program]
    alone, plain, ours, theirs = median_seconds([program], [TRACELACE, "record", "-d", "plain", *hooks],
                                                [TRACELACE, "record", "-d", "ours", "-a", *hooks],
                                                ["uftrace", "record", "-d", "theirs", "-a", *hooks])
    calls, other_calls = our_calls("ours"), their_calls()

    print(f"{name} with -a: per call, of {calls:,} (uftrace sees {other_calls:,})")
    show_beside("time that recording adds", (ours - alone) * 1e9 / calls, (theirs - alone) * 1e9 / other_calls, "ns",
                "uftrace")
    show("  without -a", f"{(plain - alone) * 1e9 / calls:8.2f} ns")


def run() -> None:
    for name in ("fib", "sqlite", "strings"):
        compare(name)
