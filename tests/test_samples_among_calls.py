"""record --sample."""

from collections import Counter

import pytest

from harness import build, record, tracelace
from made_up_calls import Script

# Each part runs for a fixed CPU time, so a busy machine does not change the number of samples.
PROGRAM = r"""
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#define APART __attribute__((noipa))
static volatile long sink;
static long milliseconds(void) { struct timespec t; clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t); return t.tv_sec * 1000 + t.tv_nsec / 1000000; }
#define FOR(time) for (long end = milliseconds() + time; milliseconds() < end;)
APART void hidden_leaf(void) { for (int i = 0; i < 200000; i++) sink++; }
APART void hidden_middle(void) { hidden_leaf(); sink++; }
APART void in_thread(void) { FOR(100) hidden_middle(); }
APART void in_child(void) { FOR(100) hidden_leaf(); }
APART void in_library(void) { char text[400]; FOR(100) for (int i = 0; i < 100; i++) snprintf(text, 400, "%.300f", 1e300 / (i + 1)); }
APART void tiny(void) { sink++; }
APART void in_hooks(void) { FOR(60) for (int i = 0; i < 10000; i++) tiny(); }
static void *start(void *unused) { in_thread(); return unused; }
int main(void)
{
	pthread_t thread;
	if (!fork()) { in_child(); _exit(0); }
	pthread_create(&thread, NULL, start, NULL);
	in_library();
	in_hooks();
	pthread_join(thread, NULL);
	wait(NULL);
	puts("done");
}
"""


def stacks_of(nodes):
    """Samples by stack, outermost first, without the kernel."""
    stacks, path = Counter(), []
    for node in nodes[1:]:
        path[node["depth"] - 1:] = [node]
        stacks[tuple(step["function"] for step in path if "kernel" not in step["module"])] += node["self_samples"]
    return stacks


@pytest.mark.parametrize("options", [[], ["-e"], ["-t", "1us"], ["-R", "in_.*@retval"]])
def test_code_that_is_not_traced_shows_under_the_traced_call(options):
    recording = record("--sample", "-U", "hidden_.*", *options, build(PROGRAM, "-pthread"))
    assert recording.run.stdout == "done\n"
    nodes = recording.json("graph", "--event=cpu-clock")["graphs"][0]["nodes"]
    stacks = stacks_of(nodes)
    assert recording.info()["samples"] == sum(stacks.values())
    assert stacks["start", "in_thread", "hidden_middle", "hidden_leaf"] > 20
    assert stacks["main", "in_child", "hidden_leaf"] > 20
    assert sum(count for stack, count in stacks.items() if stack[:3] == ("main", "in_library", "snprintf") and stack[3:]) > 20

    modules = {node["module"] for node in nodes[1:]}
    assert modules <= {"program", "libc.so.6", "ld-linux-x86-64.so.2", "[vdso]", "[kernel.kallsyms]"}
    assert ("main", "in_hooks", "tiny", "in_hooks") not in {stack[:4] for stack in stacks}


def test_the_vdso_is_named_and_unwound_through():
    program = build("""
#include <time.h>
__attribute__((noipa)) void hidden(void) { struct timespec t; for (int i = 0; i < 9999; i++) clock_getres(CLOCK_MONOTONIC, &t); }
int main(void) { while (clock() < CLOCKS_PER_SEC / 10) hidden(); }
""")
    rows = record("--sample=2000", "--no-libcall", "-U", "hidden", program).rows("--event=cpu-clock")
    samples = {row["function"]: row["samples"] for row in rows}
    assert sum(row["self_samples"] for row in rows if row["module"] == "[vdso]") > 5
    assert samples["hidden"] > 0.7 * samples["main"]


def made_up():
    script = Script()
    thread = script.thread()
    thread.enter("main")
    thread.enter("work")
    for frames in (["copy", "sort"], ["copy", "sort"], ["sort"], []):
        script.wait(1000)
        thread.sample(1000, *frames)
        thread.cut()
    thread.leave()
    thread.leave()
    return script.save()


@pytest.mark.sanitized
def test_views_show_samples_below_the_call_and_leave_its_times_alone():
    recording = made_up()
    report = recording.json("report")
    assert {row["function"]: (row["total_ns"], row["self_ns"]) for row in report["rows"]} == {
        "main": (4000, 0), "work": (4000, 4000)}
    assert [(row["under"], row["function"], row["samples"], row["weight"]) for row in report["sampled"]] == [
        ("work", "copy", 2, 2000), ("work", "sort", 1, 1000)]
    assert [line.split() for line in recording.text("report").splitlines()[-3:]] == [
        "3.000 us 3 work".split(), "2.000 us 2 copy@program".split(), "1.000 us 1 sort@program".split()]
    assert [line.strip() for line in recording.text("graph", "work").splitlines() if " : " in line] == [
        "4.000 us : (1) work", "3.000 us : (3) sort [sampled]", "2.000 us : (2) copy [sampled]"]
    assert recording.text("replay").count("|     /* sample cpu-clock (1000): sort > copy */") == 2
    assert "sample" not in recording.text("replay", "-N", "work")


@pytest.mark.sanitized
def test_the_samples_alone_have_whole_stacks():
    assert sorted(made_up().text("dump", "--flame-graph", "--event=cpu-clock").splitlines()) == [
        "program;main;work 1", "program;main;work;sort 1", "program;main;work;sort;copy 2"]


@pytest.mark.parametrize("options, message", [(["--sample=0"], "'0'"), (["--sample", "--no-event"], "--no-event")])
def test_bad_requests_are_refused(options, message):
    assert message in tracelace("record", *options, "true", status=125).stderr
