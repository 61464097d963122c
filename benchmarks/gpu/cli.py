"""NUTS on a GPU: pyxmc on Vulkan beside NumPyro with vectorised chains, both in f64."""

import argparse
import json
import math
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.gpu.measuring import CONTENDERS, measure
from benchmarks.gpu.rows import ROWS, Row
from benchmarks.gpu.table import render


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    add = parser.add_argument
    add("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    add(
        "--contenders",
        nargs="+",
        choices=CONTENDERS,
        help="by default, those that a row has a target against",
    )
    add("--json", type=Path, help="written after each measurement")
    add("--show", nargs="+", type=Path, default=[], metavar="JSON", help="run nothing; later files win")
    add("--seeds", type=int, default=1, help="runs of each; the one of median length is shown")
    add("--limit", type=float, default=120, help="seconds for one contender on one row, compiling included")
    add("--budget", type=float, default=math.inf, help="seconds for everything")
    for name in ("chains", "draws", "warmup"):
        add(f"--{name}", type=int, help="in place of each row's own")
    add("--layout", help="force our Vulkan layout")
    add("--peak-tflops", type=float, help="the card's f64 peak")
    add("--peak-bandwidth", type=float, help="the card's memory bandwidth in GB/s")
    add("--quick", action="store_true", help="our side alone at tiny sizes; its times mean nothing")
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parser().parse_args(arguments)
    results: dict[str, dict[str, Any]] = {}
    for path in options.show:
        for name, contenders in json.loads(path.read_text("utf-8")).items():
            results.setdefault(name, {}).update(contenders)
    deadline = time.monotonic() + options.budget
    lengths = {name: value for name in ("chains", "draws", "warmup") if (value := getattr(options, name))}
    for name in [] if options.show else options.rows:
        row = replace(ROWS[name].quick() if options.quick else ROWS[name], **lengths)
        for contender in options.contenders or _contenders(row, options.quick):
            started = time.monotonic()
            if (limit := min(options.limit, deadline - started)) < 1:
                print(f"{name}, {contender}: no time is left")
                continue
            settings = {"layout": options.layout} if contender == "vulkan" else {}
            found = results.setdefault(name, {})[contender] = measure(
                row, contender, options.seeds, limit, settings
            )
            outcome = found.get("failure") or f"a call takes {found['runs'][0]['seconds']:.3g} s"
            print(f"{name}, {contender}: {outcome} ({time.monotonic() - started:.0f} s in all)", flush=True)
            if options.json:
                options.json.write_text(json.dumps(results), "utf-8")
    print(f"\n{render(results, options.peak_tflops, options.peak_bandwidth)}")


def _contenders(row: Row, quick: bool) -> list[str]:
    return ["vulkan", *["numpyro"] * (not quick), *["native"] * bool(row.native_target)]
