"""`sample` of a hardware trace, on a sysfs tree and a driver that are made here. perf decodes what is written."""

import os
import platform
import re
import signal
import socket
import struct
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import IS_SANITIZED, TRACELACE, Recording, build, run, tracelace

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64" or IS_SANITIZED, reason="preloads a mock for x86-64")

CPU = min(os.sched_getaffinity(0))
TRUNCATED, UNFORMATTED = 1, 0x100
ETM_REGISTERS = {"trcidr/trcidr0": "0x28000ea1", "trcidr/trcidr1": "0x4100f422", "trcidr/trcidr2": "0x20001088",
                 "trcidr/trcidr8": "0x0", "mgmt/trcauthstatus": "0x8c"}


def formats(**bits):
    return {f"format/{term}": where if ":" in where else f"config:{where}" for term, where in bits.items()}


PMUS = {
    "intel_pt": {"type": 100, "tsc_art_ratio": "100:2", "max_nonturbo_ratio": 12, "caps/mtc": 1, "caps/psb_cyc": 1,
                 "caps/mtc_periods": "249", "caps/psb_periods": "3f", "caps/cycle_thresholds": "3fff",
                 "caps/ptwrite": 0,
                 **formats(pt="0", cyc="1", mtc="9", tsc="10", noretcomp="11", ptw="12", branch="13",
                           mtc_period="14-17", cyc_thresh="19-22", psb_period="24-27")},
    "cs_etm": {"type": 101, "sinks/tmc_etr0": "0xa6509eae",
               **{f"cpu{CPU}/{name}": value for name, value in ETM_REGISTERS.items()},
               **formats(cycacc="12", contextid="14", contextid1="14", contextid2="15", timestamp="28", retstack="29",
                         sinkid="config2:0-31")},
    "arm_spe_0": {"type": 102, "caps/min_interval": 1024,
                  **formats(ts_enable="0", jitter="16", load_filter="33", min_latency="config2:0-11")},
}


def describe(pmu, files):
    for name, text in files.items():
        path = Path("pmus", pmu, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{text}\n")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("aux")
    return (build("aux/trace_unit_mock.c", "-shared", "-fPIC", "-pthread", output=folder / "mock.so"),
            build("aux/traced.S", "-static", "-nostdlib", "-no-pie", "-Wl,--build-id", output=folder / "traced"))


class Machine:
    def __init__(self, mock, program):
        self.program = program
        self.environment = {**os.environ, "LD_PRELOAD": str(mock), "MOCK_CPU": str(CPU)}
        self.symbols = {name: int(address, 16)
                        for address, _, name in map(str.split, run("nm", program).stdout.splitlines())}
        for pmu, files in PMUS.items():
            describe(pmu, files)

    def sample(self, *options, status=0):
        """With no trace."""
        return tracelace("sample", *options, self.program, env=self.environment, status=status)

    @contextmanager
    def recording(self, *options, attach=None):
        """The program has told its time when the block begins, and ends with it."""
        self.socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.socket.settimeout(60)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE,
                 "preexec_fn": lambda: os.sched_setaffinity(0, {CPU})}
        running = attach and subprocess.Popen([self.program], **pipes)
        target = [attach, str(running.pid)] if attach else [self.program]
        told = running and running.stdout.read(16)
        with self.socket, theirs, subprocess.Popen(
                [TRACELACE, "sample", *options, *target], stderr=subprocess.PIPE, pass_fds=[theirs.fileno()],
                env={**self.environment, "MOCK_SOCKET": str(theirs.fileno())}, **pipes) as self.recorder:
            while attach and b"Ctrl-C" not in (line := self.recorder.stderr.readline()):
                assert line
            seconds, nanoseconds = struct.unpack("qq", told or self.recorder.stdout.read(16))
            self.time = seconds * 10**9 + nanoseconds
            try:
                yield
            finally:
                if running:
                    running.communicate()
                self.messages = self.recorder.communicate(timeout=60)[1].decode()
        assert self.recorder.returncode == 0, self.messages

    def write(self, trace, flags=0):
        self.socket.send(struct.pack("Q", flags) + trace)
        assert self.socket.recv(1) == b"w"

    def snapshot(self):
        self.recorder.send_signal(signal.SIGUSR2)
        assert self.socket.recv(1) == b"s"

    def pt_trace(self, calls):
        """From a sync point, `work` goes round so many times and leaves for the kernel."""
        self.time += 1
        start = b"\x02\x82" * 8 + b"\x19" + self.time.to_bytes(7, "little") + b"\x99\x01" + b"\x02\x23"
        enable = b"\x71" + self.symbols["work"].to_bytes(6, "little")
        return start + enable + b"\x0e" * (calls - 1) + b"\x0c" + b"\x01"


@pytest.fixture
def machine(built):
    return Machine(*built)


def pieces():
    """The position and the bytes of each AUXTRACE record, found through the index."""
    data = Path("perf.data").read_bytes()
    offset, size = struct.unpack_from("QQ", data, 40)
    features = int.from_bytes(data[72:104], "little")
    assert features >> 18 & 1
    index, = struct.unpack_from("Q", data, offset + size + 16 * (features % (1 << 18)).bit_count())
    found = []
    for entry in range(*struct.unpack_from("Q", data, index)):
        at, length = struct.unpack_from("QQ", data, index + 8 + 16 * entry)
        kind, _, record_size, padded, position = struct.unpack_from("IHHQQ", data, at)
        assert (kind, record_size, length, padded % 8) == (71, 48, 48, 0)
        found.append((position, data[at + 48:at + 48 + padded]))
    return found


def padded(trace):
    return trace + bytes(-len(trace) % 8)


def perf_calls(*options, **streams):
    lines = run("perf", "script", "--itrace=ce", "-F", "ip,addr,sym", *options, **streams).stdout
    assert "error" not in lines
    return len(re.findall(r"work => +\w+ leaf", lines))


def attrs():
    return run("perf", "evlist", "-v").stdout.splitlines()


def info_words():
    return " ".join(run("perf", "report", "-D").stdout.split())


@pytest.mark.parametrize("options, attach", [((), None), (("--per-thread",), None), ((), "-t")])
def test_a_trace_many_times_its_area_is_decoded_whole(machine, options, attach):
    with machine.recording("-e", "intel_pt//u", "-m", ",2", *options, attach=attach):
        blocks = [machine.pt_trace(1000 + i) for i in range(40)]
        for i in range(0, 40, 10):
            machine.write(b"".join(blocks[i:i + 10]))
    calls = sum(range(1000, 1040))
    assert len(pieces()) > 4 and b"".join(data for _, data in pieces()) == padded(b"".join(blocks))
    assert perf_calls() == calls
    assert Recording("perf.data").calls()["leaf"] == calls
    assert f"Per-cpu maps {int(not options and not attach)}" in info_words()
    assert str(machine.program) in run("perf", "buildid-list").stdout
    assert "of trace" in machine.messages and "warning" not in machine.messages


def test_a_pipe_carries_the_trace(machine):
    os.mkfifo("pipe")
    with open("piped", "wb") as file, subprocess.Popen(["cat", "pipe"], stdout=file):
        with machine.recording("-e", "intel_pt//u", "-d", "pipe"):
            machine.write(machine.pt_trace(77))
    with subprocess.Popen(["cat", "piped"], stdout=subprocess.PIPE) as cat:
        assert perf_calls("-i", "-", stdin=cat.stdout) == 77
    assert Recording("piped").calls()["leaf"] == 77


def test_snapshots_hold_each_byte_once_and_show_what_was_overwritten(machine):
    with machine.recording("-e", "intel_pt//u", "-S", "-m", ",1"):
        traces = [machine.pt_trace(calls) for calls in (3000, 2000)]
        machine.write(traces[0])
        machine.snapshot()
        machine.snapshot()
        machine.write(traces[1])
        machine.snapshot()
        lap = b"".join(machine.pt_trace(400 + i) for i in range(30))
        machine.write(lap)
    first, second, last = pieces()
    assert first == (0, padded(traces[0])) and second == (len(traces[0]), padded(traces[1]))
    assert last[1] == lap[-4096:] and last[0] > second[0] + len(second[1])
    calls = 5000 + sum(range(422, 430))  # the last eight of the lap fit, with their sync points
    assert perf_calls() == calls
    assert Recording("perf.data").calls()["leaf"] == calls


@pytest.mark.parametrize("option, size", [("-S1000", 1000), ("-Se0x400", 1024), ("--snapshot=2K", 2048)])
def test_a_snapshot_has_the_size_that_was_asked_for(machine, option, size):
    with machine.recording("-e", "intel_pt//u", option):
        trace = machine.pt_trace(3000) + machine.pt_trace(50)
        machine.write(trace)
    assert pieces() == [(len(trace) - size, trace[-size:])]
    assert perf_calls() == 50


def test_lost_trace_is_counted(machine):
    with machine.recording("-e", "intel_pt//u"):
        machine.write(machine.pt_trace(5), TRUNCATED)
    assert "the trace has 1 gap," in machine.messages


def test_the_area_shrinks_to_what_may_be_locked_unless_its_size_was_given(machine):
    machine.environment["MOCK_LOCK_LIMIT"] = "65536"
    with machine.recording("-e", "intel_pt//u"):
        machine.write(machine.pt_trace(5))
    assert perf_calls() == 5
    refused = machine.sample("-e", "intel_pt//u", "-m", ",1M", status=125)
    assert "ulimit -l" in refused.stderr and not refused.stdout
    assert perf_calls() == 5


def test_spe_records_reach_perf(machine):
    addresses = [0x7000 + 8 * i for i in range(500)]
    with machine.recording("-e", "arm_spe/load_filter=1,min_latency=10/u"):
        pc = machine.symbols["a64_loop"] | 1 << 63
        machine.write(b"".join(struct.pack("<BQ2BBHBQBQ", 0xb0, pc, 0x49, 0, 0x52, 6, 0xb2, address, 0x71, machine.time)
                               for address in addresses))
    assert re.search(r"config: 0x200000001, .*: 1024, .*config2 }: 0xa", attrs()[0])
    assert [int(word, 16) for word in run("perf", "script", "--itrace=i1i", "-F", "addr").stdout.split()] == addresses
    assert Recording("perf.data").info()["aux"]["type"] == "arm_spe"


def test_an_etm_trace_reaches_perf(machine):
    with machine.recording("-e", "cs_etm/@tmc_etr0/u"):
        loop = machine.symbols["a64_loop"]
        pid = int(Path(f"/proc/{machine.recorder.pid}/task/{machine.recorder.pid}/children").read_text())
        address = bytes([loop >> 2 & 127, loop >> 9 & 127]) + (loop >> 16).to_bytes(6, "little")
        time = b"\x02" + bytes(machine.time >> 7 * i & 127 | 128 for i in range(8)) + b"\0"
        start = bytes(11) + b"\x80\x01\x01\x00\x04\x85" + address + b"\xb0" + struct.pack("I", pid)
        machine.write(start + time + b"\xf7" * 100 + time + b"\x04", UNFORMATTED)
    assert re.search(r"config: 0x10004000, .*config2 }: 0xa6509eae", attrs()[0])
    assert run("perf", "script", "--itrace=i1i", "-F", "ip,sym").stdout.count("a64_loop") == 200


def test_each_cpu_is_described_by_its_registers(machine):
    machine.sample("-e", "cs_etm/retstack,cycacc/u")
    assert (f"Magic number 4040404040404040 CPU {CPU} NR_TRC_PARAMS 7 TRCCONFIGR 1850 TRCTRACEIDR {16 + 2 * CPU:x} "
            "TRCIDR0 28000ea1 TRCIDR1 4100f422 TRCIDR2 20001088 TRCIDR8 0 TRCAUTHSTATUS 8c") in info_words()
    describe("cs_etm", {f"cpu{CPU}/mgmt/trcdevarch": "0x47715a13", "format/contextid": "config:15"})
    machine.sample("-e", "cs_etm/timestamp=0/u")
    assert re.search(r"5050505050505050 CPU \d+ NR_TRC_PARAMS 8 TRCCONFIGR 8080 .* TRCDEVARCH 47715a13", info_words())


@pytest.mark.parametrize("terms, changes, config", [
    ("", {}, 0x300e601),
    ("mtc=0,mtc_period=0,cyc,cyc_thresh=2,noretcomp", {}, 0x3102c03),
    ("config=0x400", {}, 0x400),
    ("", {"caps/mtc": 0}, 0x2401),
    ("", {"caps/mtc_periods": "45", "caps/psb_periods": "3"}, 0x100a601),
])
def test_pt_defaults_follow_the_processor(machine, terms, changes, config):
    describe("intel_pt", changes)
    assert "wrote no trace" in machine.sample("-e", f"page-faults:u,intel_pt/{terms}/u").stderr
    trace, faults, side_band = attrs()
    assert f"config: {config:#x}," in trace and "CALLCHAIN" not in trace and "CALLCHAIN" in faults
    assert "mmap2: 1" in side_band and "context_switch: 1" in side_band
    assert ("TSC bit 0x400 NoRETComp bit 0x800 Have sched_switch 2 Snapshot mode 0 Per-cpu maps 1 MTC bit 0x200 "
            "MTC freq bits 0x3c000 TSC:CTC numerator 100 TSC:CTC denominator 2 CYC bit 0x2 "
            "Max non-turbo ratio 12") in info_words()


@pytest.mark.parametrize("options, message", [
    ("-e intel_pt/mtc_period=4/u", "takes 0, 3, 6, 9"),
    ("-e intel_pt/ptw/u", "lacks 'ptw'"),
    ("-e intel_pt/fast/u", "no term 'fast'"),
    ("-e cs_etm/@nowhere/u", "no sink 'nowhere'"),
    ("-e intel_pt//u,cs_etm//u", "one hardware trace"),
    ("-e {page-faults,intel_pt//u}", "first of its group"),
    ("-e intel_pt//u -c 5", "takes no period"),
    ("-e arm_spe// -F 99", "interval with -c"),
    ("-e intel_pt//u --off-cpu", "does not go with"),
    ("-e intel_pt//u -S1M -m ,4", "does not fit"),
    ("-e intel_pt//u -Sx", "not a size"),
    ("-S", "-S is for a hardware trace"),
    ("-m 8,8", "is for a hardware trace"),
    ("--per-thread", "is for a hardware trace"),
])
def test_what_cannot_work_is_refused_before_the_program_runs(machine, options, message):
    done = machine.sample(*options.split(), status=125)
    assert message in done.stderr and not done.stdout and not Path("perf.data").exists()


@pytest.mark.parametrize("event", ["intel_pt//u", "cs_etm//u", "arm_spe//"])
def test_without_the_pmu_the_alternatives_are_named(machine, event):
    Path("pmus").rename("gone")
    message = machine.sample("-e", event, status=125).stderr
    assert "`tracelace record`" in message and "plain `tracelace sample`" in message
