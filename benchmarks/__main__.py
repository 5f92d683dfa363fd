import argparse
import importlib

from threadpoolctl import threadpool_limits

NAMES = [
    "interfaces",
    "reproduction",
    "crossfit",
    "screening",
    "sampler",
    "planning",
    "overhead",
    "endurance",
    "growth",
    "sparse",
    "peers",
    "real_outcomes",
    "fake_laws",
    "calibration",
    "programmes",
    "families",
    "counterfactuals",
]

parser = argparse.ArgumentParser(description="Print each speed ratio, on one thread.")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {NAMES}; by default all")
names = parser.parse_args().names or NAMES
unknown = set(names) - set(NAMES)
if unknown:
    parser.error(f"no benchmark called {', '.join(unknown)}")

print(f"{'':<62}{'ours':>10} {'baseline':>10} {'ratio':>8}  agreement")
for name in names:
    benchmark = importlib.import_module(f"benchmarks.{name}")
    with threadpool_limits(1):
        for ratio in benchmark.run():
            print(ratio, flush=True)
