"""How soon `view` answers on 100 million calls, beside one pass of `graph` over them. Painting is not counted."""

import json
import random
import re
import statistics
import subprocess
import time
import urllib.request
from pathlib import Path

from measure import TRACELACE, build_workload, output, seconds, show

WIDTH = 1600
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def answer_seconds(address: str) -> float:
    start = time.perf_counter()
    with OPENER.open(address) as response:
        response.read()
    return time.perf_counter() - start


def run() -> None:
    seconds([TRACELACE, "record", "-d", "calls", build_workload("fib"), 38])
    print(f"fib: {json.loads(output(TRACELACE, 'info', '-d', 'calls', '--format=json'))['calls']:,} calls")
    show("graph", f"{seconds([TRACELACE, 'graph', '-d', 'calls']):8.2f} s")

    start = time.perf_counter()
    with subprocess.Popen([TRACELACE, "view", "--no-browser", "-d", "calls"], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout
            address = server.stdout.readline().decode().strip()
            answer_seconds(f"{address}timeline?width={WIDTH}")
            show("view: first picture", f"{time.perf_counter() - start:8.2f} s")

            with OPENER.open(f"{address}recording") as response:
                duration = json.load(response)["duration"]
            dice, times = random.Random(1), []
            for length in [duration >> level for level in range(20)] * 3:
                begin = dice.randrange(duration - length + 1)
                times.append(1000 * answer_seconds(f"{address}timeline?from={begin}&to={begin + length}&width={WIDTH}"))
            show("view: zoom or pan", f"{statistics.median(times):8.2f} ms median, {max(times):.2f} ms at worst")
            for name in ("flame", "table"):
                show(f"view: {name} of everything", f"{answer_seconds(address + name):8.2f} s")
            [peak] = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())
            show("view: peak memory", f"{int(peak) / 1024:8.2f} MB")
        finally:
            server.terminate()
