"""Timing, and printing what was timed."""

import importlib
import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import joblib
import llvmlite.binding

from bovw._native.jit import byte_path, cpu_has

Row = dict[str, str]
Tables = Iterator[tuple[str, list[Row]]]


class Run(NamedTuple):
    seconds: float
    gigabytes: float
    output: Any


class Timed(NamedTuple):
    """The result of work that was timed elsewhere."""

    seconds: float
    result: Any


def machine() -> str:
    return f"{joblib.cpu_count()} cores of {llvmlite.binding.get_host_cpu_name()}; {byte_path()}"


def best_time(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The shortest of several timings, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        timed = result if isinstance(result, Timed) else Timed(time.perf_counter() - start, result)
        seconds.append(timed.seconds)
    return min(seconds), timed.result


def isolated(function: Callable[..., Any], *arguments: Any, old_blas: bool = False) -> Any:
    """Call a function in a new process, so that no library's threads slow another's."""
    with (
        mock.patch.dict(os.environ, _best_environment(old_blas), clear=True),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        return pool.submit(function, *arguments).result()


def command(module: str, *arguments: object) -> Run:
    """Run ``python -m module``, which prints JSON, from start to exit. Needs Linux."""
    with tempfile.TemporaryFile() as output:
        start = time.perf_counter()
        words = [sys.executable, "-m", module, *map(str, arguments)]
        process = subprocess.Popen(words, stdout=output, env=_best_environment(False))
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            raise subprocess.CalledProcessError(status, words)
        output.seek(0)
        return Run(seconds, usage.ru_maxrss * 1024 / 1e9, json.load(output))


def run_suite(name: str, data: Path) -> None:
    for title, rows in importlib.import_module(f"benchmarks.{name}").run(data):
        print_table(title, rows)


def print_table(title: str, rows: list[Row]) -> None:
    header = list(rows[0])
    lines = [header, ["---"] * len(header), *([row[key] for key in header] for row in rows)]
    print(f"\n{title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)


def _best_environment(old_blas: bool) -> dict[str, str]:
    """Let OpenBLAS pick its kernel; an old one, as faiss bundles, must be told."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    if old_blas and cpu_has("avx2"):
        environment["OPENBLAS_CORETYPE"] = "SkylakeX" if cpu_has("avx512f") else "Haswell"
    return environment
