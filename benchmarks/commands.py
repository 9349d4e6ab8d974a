"""Every command and its Python call, on a small input, a usual one and one ten times larger.

    python benchmarks/commands.py [--skip WORD]

A command's time is the whole process. A call is timed in a new process, after its imports.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.io
from harness import print_table, time_command
from PIL import Image

import cortexmap


@dataclass(frozen=True)
class Case:
    name: str
    unit: str
    sizes: tuple[int, ...]
    command: str
    call: str
    """Both have `{n}` for the size."""


MAPS, IMAGES = (64, 256, 810), (40, 200, 2000)
NETWORK = "c.load_network(None)"
CASES = [
    Case("--help", "", (0,), "cortexmap --help", ""),
    Case(
        "simulate ring | analyze v1",
        "px a side",
        (256,),
        "cortexmap simulate ring | cortexmap analyze v1",
        "c.analyze_v1(c.simulate('ring'))",
    ),
    Case(
        "simulate swindale",
        "px a side",
        (48, 128, 405),
        "cortexmap simulate swindale --size {n}",
        "c.simulate('swindale', size={n})",
    ),
    Case(
        "import", "px a side", MAPS, "cortexmap import map{n}.mat", "c.read_foreign('map{n}.mat')"
    ),
    Case("info", "px a side", MAPS, "cortexmap info map{n}.mat", "c.describe_file('map{n}.mat')"),
    Case(
        "analyze v1",
        "px a side",
        MAPS,
        "cortexmap analyze v1 map{n}.h5",
        "c.analyze_file('map{n}.h5', c.analyze_v1)",
    ),
    Case(
        "compare",
        "px a side",
        MAPS,
        "cortexmap compare map{n}.h5",
        "c.compare(c.read('map{n}.h5').sheets['cortex'])",
    ),
    Case(
        "report",
        "records",
        (1, 20, 200),
        "cortexmap report records{n}.jsonl",
        "c.write_report(c.read_records('records{n}.jsonl'), 'r.html', force=True)",
    ),
    Case(
        "extract",
        "images",
        IMAGES,
        "cortexmap extract --stimuli images{n} -o net{n}.h5 --force",
        f"c.extract({NETWORK}, 'images{{n}}', 'net{{n}}.h5', force=True)",
    ),
    Case(
        "analyze it",
        "images",
        IMAGES,
        "cortexmap analyze it net{n}.h5",
        "c.analyze_file('net{n}.h5', c.analyze_it)",
    ),
    Case(
        "arrange",
        "images",
        IMAGES,
        "cortexmap arrange net{n}.h5 -o arranged{n}.h5 --force",
        "c.arrange_file('net{n}.h5', 'arranged{n}.h5', force=True)",
    ),
    Case(
        "analyze wiring",
        "images",
        (5, 50, 500),
        "cortexmap analyze wiring --count {n}",
        f"c.analyze_wiring({NETWORK}, count={{n}})",
    ),
    Case(
        "train, one epoch",
        "images",
        IMAGES,
        "cortexmap train images{n} --epochs 1 -o w{n}.safetensors --force",
        "c.train('images{n}', 'call.safetensors', recipe=Recipe(epochs=1), force=True)",
    ),
    Case(
        "analyze robustness --quick",
        "images",
        (2, 8, 80),
        "cortexmap analyze robustness w2000.safetensors --stimuli images200 --count {n} --quick",
        "c.analyze_robustness(c.load_network('w2000.safetensors'), 'images200', count={n}, "
        "quick=True)",
    ),
    Case(
        "analyze lesions",
        "images",
        (10, 100, 1000),
        "cortexmap analyze lesions --images images2000 --classes classes.txt --count {n}",
        f"c.analyze_lesions({NETWORK}, 'images2000', classes='classes.txt', count={{n}})",
    ),
    Case("reproduce erwin", "seeds", (8,), "cortexmap reproduce erwin", ""),
]

TIMED_CALL = """
import re, sys, time
import cortexmap as c
call = {call!r}
if "Recipe" in call:
    from cortexmap.networks.training.recipe import Recipe
for name in re.findall(r"\\bc\\.(\\w+)", call):
    getattr(c, name)
start = time.perf_counter()
eval(call)
open("seconds.txt", "w").write(str(time.perf_counter() - start))
"""


def make_inputs(folder: Path) -> None:
    for size in MAPS:
        features = cortexmap.simulate("ring", size=size, spacing=14, seed=size)
        cortexmap.write(folder / f"map{size}.h5", features)
        scipy.io.savemat(folder / f"map{size}.mat", {"angles": features.fields["orientation"]})
    rng = np.random.default_rng(0)
    for count in IMAGES:
        for number in range(count):
            category = number % 10
            path = folder / f"images{count}" / f"class{category}" / f"{number}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            pixels = rng.integers(0, 256, (2 + 3 * category, 30 - 3 * category, 3), np.uint8)
            Image.fromarray(pixels).resize((128, 128)).save(path)
    (folder / "classes.txt").write_text("".join(f"class{n} {n}\n" for n in range(10)))
    sweep = "cortexmap simulate ring --size 64 --spacing 8,12 --seeds 0-99 -o runs"
    time_command(f"{sweep} | cortexmap analyze v1 -j -1 > all.jsonl", folder)
    lines = (folder / "all.jsonl").read_text().splitlines(keepends=True)
    for count in (1, 20, 200):
        (folder / f"records{count}.jsonl").write_text("".join(lines[-count:]))


def measure(case: Case, folder: Path) -> Iterator[list[object]]:
    for size in case.sizes:
        cost = time_command(case.command.format(n=size), folder)
        call: object = ""
        if case.call:
            (folder / "call.py").write_text(TIMED_CALL.format(call=case.call.format(n=size)))
            time_command(f"'{sys.executable}' call.py", folder)
            call = float((folder / "seconds.txt").read_text())
        shown = f"{size:,} {case.unit}" if case.unit else ""
        yield [f"`{case.name}`", shown, cost.seconds, call, round(cost.peak_mib)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skip", metavar="WORD", help="leave out the commands that hold this word")
    skip = parser.parse_args().skip
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        make_inputs(folder)
        cases = [case for case in CASES if not (skip and skip in case.name)]
        rows = (row for case in cases for row in measure(case, folder))
        print_table(["command", "input", "command, s", "Python call, s", "peak, MiB"], rows)


if __name__ == "__main__":
    main()
