import struct
from pathlib import Path

from hardware_traces import (CYC, MTC, PID, TRUNCATED, TSC, UNFORMATTED, EtmUnit, PtUnit, Run, Step, etm_file, framed,
                             pt_by_cpu, pt_by_thread, pt_file, single_step, spe_file, spe_record)
from harness import build

PROGRAM = """#include <unistd.h>
__attribute__((noipa)) int fib(int n) { return n < 2 ? getppid() : fib(n - 1) * fib(n - 2); }
int main(void) { __asm__ volatile("int3"); fib(4); _exit(0); }
"""


def files(ran):
    snapshots, data = pt_file(ran, snapshots=True), PtUnit(psb_period=30).take_all(ran.steps)
    snapshots.trace(data[:-20], flags=TRUNCATED)
    snapshots.trace(data[20:], offset=4096)
    snapshots.add(72, struct.pack("<IIIiiIQQ8s", 1, 7, 3, PID, PID, 1, 0x1234, 99, b"Overflow"))

    kinds = ["load", "store", "conditional", None]
    steps = [Step(PID, 0x1000 + 4 * n, kind, 0x2000, 0) for n, kind in enumerate(kinds)]
    spe, etm = spe_file(Run(steps, ran.maps)), etm_file(Run(steps, []), timed=True, timestamps=True)
    spe.trace(b"".join(spe_record(step, 0x5000, 9, step.ip) for step in steps), cpu=0)
    etm.traced = -1
    etm.trace(framed(EtmUnit(timed=True).take_all(steps), 16), cpu=0)
    etm.trace(EtmUnit(timed=True).take_all(steps), cpu=1, flags=UNFORMATTED)
    return [pt_by_thread(ran, psb_period=30), pt_by_cpu(ran, TSC | MTC | CYC, 60)[0], snapshots, spe, etm]


def write_seeds(folder):
    Path("root").mkdir()
    program = build(PROGRAM, "-Wl,-z,now", output="root/program")
    ran = single_step(program)
    ran = Run(ran.steps, [(*rest, "/program") for *rest, path in ran.maps if path == str(program)])
    for number, file in enumerate(files(ran)):
        for choice in range(4):
            (folder / f"{number}-{choice}").write_bytes(file.as_pipe() + bytes([choice]))
        (folder / f"{number}-indexed").write_bytes(file.index(file.index_entries()).as_file() + b"\0")
