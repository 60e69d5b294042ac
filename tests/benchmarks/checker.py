"""The checker's hit rate, false alarms and cost: `python -m tests.benchmarks.checker`."""

import argparse
import resource
import statistics
import time

from tqdm import tqdm

import nnlib as nn
from tests.gradcheck import sound
from tests.gradcheck.clinic import CASES
from tests.gradcheck.students import normal


def timeCheck(*arguments):
    start = time.process_time()
    return nn.checkGradients(*arguments), time.process_time() - start


def measureLargeModel():
    model = nn.SequentialModel([nn.LinearLayer(784, 256), nn.ReLULayer(), nn.LinearLayer(256, 10)])
    report, seconds = timeCheck(model, normal(32, 784))
    count = sum(parameter.size for parameter in model.getParameters())
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{count:,} parameters: passed={report.passed}, {seconds:.2f} s, peak {peak:.0f} MB")


def measureClinic():
    caught = named = misnamed = 0
    times = []
    for ward, mistakes, causes in CASES:
        report, seconds = timeCheck(ward.make(*mistakes.split()), ward.inputData, ward.targets)
        found = {finding.cause for finding in report.findings} - {"unknown"}
        caught += not report.passed
        named += causes <= found
        misnamed += not found <= causes
        if ward.inputData.size <= 200:
            times.append(seconds)
    withCause = sum(causes != {"unknown"} for _, _, causes in CASES)
    print(f"{caught} of {len(CASES)} caught, {named} of {withCause} named, {misnamed} misnamed")
    print(f"exercise-sized: median {statistics.median(times):.3f} s, slowest {max(times):.2f} s")


def countFalseAlarms(seeds):
    alarms = checks = 0
    for seed in tqdm(seeds, leave=False, disable=None):
        for name, make in sound.makeCases(seed).items():
            report = nn.checkGradients(*make(), randomSeed=seed)
            checks += 1
            if not report.passed:
                alarms += 1
                print(f"{name}, seed {seed}: {report}", flush=True)
    print(f"{alarms} false alarms in {checks:,} checks")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000)
    seedCount = parser.parse_args().seeds
    measureLargeModel()
    measureClinic()
    countFalseAlarms(range(seedCount))
