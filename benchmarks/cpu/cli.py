"""NUTS on a CPU, beside CmdStan, stanli, nutpie and NumPyro. It needs Linux, and pyxmc's `benchmark` extra."""

import argparse
import datetime
import importlib.metadata
import importlib.util
import os
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyxmc as px
from benchmarks.cpu import memory, plot, roofline, sampling, table, whole_process
from benchmarks.cpu.cases import CASES, SMALL_CASES, find_case
from benchmarks.cpu.contenders import CONTENDERS
from benchmarks.cpu.results import FIGURES_FILE, Results
from benchmarks.cpu.settings import LONG_SECONDS, Settings
from benchmarks.cpu.worker import WorkerError
from pyxmc.backends.native.machine_code import host_processor

MEASURES = ("process", "memory", "roofline", "compile", "sampling")
TABLE_FILE, PLOT_FILE = "table.md", "speed.svg"


def main(arguments: Sequence[str] | None = None) -> None:
    parser = _parser()
    options = parser.parse_args(arguments)
    ours = [name for name, contender in CONTENDERS.items() if contender.ours]
    options.models = options.models or list(SMALL_CASES if options.quick else CASES)
    options.contenders = [
        name for name in CONTENDERS if name in (options.contenders or (ours if options.quick else CONTENDERS))
    ]
    seeds = 1 if options.quick else options.seeds
    settings = Settings(
        cores=len(os.sched_getaffinity(0)),
        seeds=seeds,
        seeds_if_short=1 if options.quick else 2 * seeds + 1,
        limit=options.limit,
        far_behind=options.far_behind,
        small=options.small or options.quick,
    )
    try:
        results = _earlier_results(options, settings)
        if not options.report:
            _check_requirements(options, settings)
    except (ValueError, OSError, px.PyxmcError) as error:
        parser.error(str(error))

    if not options.report:
        options.out.mkdir(parents=True, exist_ok=True)
        results.invocations.append(_describe(options.contenders, settings))
        start = time.monotonic()
        for line in _measure(results, options, settings):
            results.save(options.out)
            print(f"{time.monotonic() - start:5.0f} s  {line}", file=sys.stderr, flush=True)
    (options.out / TABLE_FILE).write_text(text := table.markdown(results), encoding="utf-8")
    if results.sampling:
        plot.draw(results, options.out / PLOT_FILE)
    print(text, end="")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cpu", description=__doc__)
    add = parser.add_argument
    add(
        "--out", type=Path, required=True, help=f"the folder for {FIGURES_FILE}, {TABLE_FILE} and {PLOT_FILE}"
    )
    add("--models", nargs="+", choices=CASES, metavar="MODEL", help="by default all of: %(choices)s")
    add("--contenders", nargs="+", choices=CONTENDERS, metavar="NAME", help="by default all of: %(choices)s")
    add("--measures", nargs="+", choices=MEASURES, default=MEASURES, help="sampling includes compile")
    add(
        "--seeds", type=int, default=Settings.seeds, help="runs under a second get twice as many and one more"
    )
    add(
        "--far-behind",
        type=float,
        default=Settings.far_behind,
        help=f"a peer this many times slower than the best runs one seed, if that takes over {LONG_SECONDS} s",
    )
    add("--limit", type=float, default=Settings.limit, help="seconds for one run (%(default)s)")
    add(
        "--merge",
        action="store_true",
        help="replace these figures in the folder's results, and keep the rest",
    )
    add("--report", action="store_true", help="only write the table and the plot of the folder's results")
    add("--small", action="store_true", help="cut the simulated data down")
    add("--quick", action="store_true", help="only our side, on small data, once: its times mean nothing")
    return parser


def _earlier_results(options: argparse.Namespace, settings: Settings) -> Results:
    exists = (options.out / FIGURES_FILE).exists()
    if not (options.merge or options.report):
        if exists:
            raise ValueError(f"{options.out} already holds results. Add --merge, or name another folder.")
        return Results()
    if not exists:
        raise ValueError(f"{options.out} holds no {FIGURES_FILE}.")
    results = Results.load(options.out)
    for name in () if options.report else ("cores", "draws", "small"):
        before, now = results.invocations[0]["settings"][name], getattr(settings, name)
        if before != now:
            raise ValueError(f"Cannot merge: {name} was {before} in {options.out}, and is {now} now.")
    return results


def _check_requirements(options: argparse.Namespace, settings: Settings) -> None:
    """Fail now, and not half an hour into the run."""
    if settings.seeds < 1 or not (settings.limit > 0 and settings.far_behind >= 1):
        raise ValueError("--seeds and --far-behind must be at least 1, and --limit positive.")
    if {"sampling", "compile"} & set(options.measures):
        for name in options.models:
            if (case := find_case(name, settings.small)).posterior:
                case.data()
    if missing := [name for name in _packages(options.contenders) if not importlib.util.find_spec(name)]:
        raise ValueError(
            f"{', '.join(missing)} missing. Install the extra `benchmark`, or give --contenders."
        )
    if "cmdstan" in options.contenders:
        importlib.import_module("cmdstanpy").cmdstan_path()


def _packages(contenders: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(package for name in contenders for package in CONTENDERS[name].packages))


def _describe(contenders: Sequence[str], settings: Settings) -> dict[str, Any]:
    versions = {"pyxmc": px.__version__} | {
        name: importlib.metadata.version(name) for name in _packages(contenders)
    }
    if "cmdstan" in contenders:
        versions["CmdStan"] = ".".join(map(str, importlib.import_module("cmdstanpy").cmdstan_version()))
    processor = host_processor()
    return {
        "date": datetime.date.today().isoformat(),
        "processor": f"{processor.name}, {processor.width} f64 lanes",
        "versions": versions,
        "settings": asdict(settings),
    }


def _measure(results: Results, options: argparse.Namespace, settings: Settings) -> Iterator[str]:
    if "process" in options.measures:
        yield from whole_process.measure(results, options.contenders, settings)
    for name, module in (("memory", memory), ("roofline", roofline)):
        if name in options.measures and "pyxmc" in options.contenders:
            try:
                yield from module.measure(results, settings)
            except WorkerError as error:
                yield f"{name}: error ({error})"
    if {"sampling", "compile"} & set(options.measures):
        for case in options.models:
            yield from sampling.measure(
                results, case, options.contenders, settings, "sampling" in options.measures
            )
