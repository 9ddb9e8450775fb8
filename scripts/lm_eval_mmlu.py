"""`jaxrl-select eval mmlu` beside lm-evaluation-harness, on a CPU in float32. The last line printed is JSON.

It needs `lm_eval[hf]` 0.4.13. The harness runs its own MMLU tasks, changed only to read a local copy of the questions,
at the fastest of a few batch sizes. Each side is timed as a whole command, start-up included, and ours twice: with an
empty compilation cache and with a full one. The exit status is 1 if a prediction differs where there is no near-tie.
"""

import argparse
import csv
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow
import pyarrow.parquet

LETTERS = "ABCD"
NEAR_TIE = 1e-3  # between the harness's two likeliest letters, in nats
PROBE_QUESTIONS = 16


def flags():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--data", required=True, type=Path, help="a folder with dev/ and test/ of CSV files")
    parser.add_argument("--subjects", nargs="+", default=["anatomy", "computer_security", "management"])
    parser.add_argument("--shots", type=int, default=5)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[1, 2, 4, 16], help="of the harness")
    return parser.parse_args()


def write_task(data, subject, folder):
    """The harness's task for a subject, on Parquet files in the hub's schema. No code of ours reads the questions."""
    files = {split: str(folder / f"{subject}_{split}.parquet") for split in ("dev", "test")}
    for split, path in files.items():
        with (data / split / f"{subject}_{split}.csv").open(encoding="utf-8", newline="") as stream:
            rows = [{"question": r[0], "choices": r[1:5], "answer": LETTERS.index(r[5])} for r in csv.reader(stream)]
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    harness = Path(importlib.util.find_spec("lm_eval").origin).parent
    task = {
        "include": str(harness / "tasks/mmlu/default" / f"mmlu_{subject}.yaml"),
        "task": f"local_{subject}",
        "tag": "local_mmlu",
        "dataset_path": "parquet",
        "dataset_name": None,
        "dataset_kwargs": {"data_files": files},
    }
    (folder / f"{subject}.yaml").write_text(json.dumps(task))


def timed(module, *words, **environment):
    command = [sys.executable, "-m", module, *map(str, words)]
    start = time.perf_counter()
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return round(time.perf_counter() - start, 2)


def run_harness(args, folder, subjects, batch_size, *more):
    return timed(
        "lm_eval",
        *("--model", "hf", "--model_args", f"pretrained={args.model},dtype=float32", "--device", "cpu"),
        *("--include_path", folder, "--tasks", ",".join(f"local_{subject}" for subject in subjects)),
        *("--num_fewshot", args.shots, "--batch_size", batch_size, *more),
        HF_DATASETS_CACHE=str(folder / "datasets"),
        HF_DATASETS_OFFLINE="1",
    )


def run_ours(args, folder, name):
    return timed(
        "jaxrl_select",
        *("eval", "mmlu", "--model", args.model, "--data", args.data, "--out", folder / name),
        *("--shots", args.shots, "--subjects", *args.subjects),
        JAX_PLATFORMS="cpu",
        JAX_COMPILATION_CACHE_DIR=str(folder / "compiled"),
        JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0",
    )


def read_lines(path):
    with path.open(encoding="utf-8") as stream:
        return [json.loads(line) for line in stream]


def agreement(folder, subjects):
    ours = {row["id"]: row for row in read_lines(folder / "warm/records.jsonl")}
    theirs = {
        f"{subject}/{sample['doc_id']}": sample
        for subject in subjects
        for sample in read_lines(next(folder.glob(f"harness/*/samples_local_{subject}_[0-9]*.jsonl")))
    }
    if ours.keys() != theirs.keys():
        sys.exit(f"only one side has {sorted(ours.keys() ^ theirs.keys())}")
    near_ties, disagreements, largest = [], [], 0.0
    for key, sample in theirs.items():
        logprobs = [float(logprob) for logprob, _ in sample["filtered_resps"]]
        largest = max(largest, *(abs(a - b) for a, b in zip(logprobs, ours[key]["logprobs"], strict=True)))
        second, best = sorted(logprobs)[-2:]
        if LETTERS[logprobs.index(best)] != ours[key]["prediction"]:
            (near_ties if best - second < NEAR_TIE else disagreements).append(key)
    return {
        "questions": len(ours),
        "disagreements": disagreements,
        "near_ties_that_differ": near_ties,
        "largest_logprob_difference": largest,
        "correct": sum(row["correct"] for row in ours.values()),
        "harness_correct": round(sum(sample["acc"] for sample in theirs.values())),
    }


def main():
    args = flags()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for subject in args.subjects:
            write_task(args.data, subject, folder)
        # Untimed, so that neither side pays for a download or a cold disk, nor the harness for converting its data.
        run_harness(args, folder, args.subjects, 1, "--limit", 1)
        sizes = args.batch_sizes if len(args.batch_sizes) > 1 else []
        probes = {n: run_harness(args, folder, args.subjects[:1], n, "--limit", PROBE_QUESTIONS) for n in sizes}
        best = min(probes or args.batch_sizes, key=lambda size: probes.get(size, 0))
        harness = run_harness(args, folder, args.subjects, best, "--log_samples", "--output_path", folder / "harness")
        cold, warm = run_ours(args, folder, "cold"), run_ours(args, folder, "warm")
        figures = agreement(folder, args.subjects)
    figures |= {"probe_s": probes, "batch_size": best, "harness_s": harness, "cold_s": cold, "warm_s": warm}
    print(json.dumps(figures | {"cold_speedup": round(harness / cold, 2), "warm_speedup": round(harness / warm, 2)}))
    return bool(figures["disagreements"])


if __name__ == "__main__":
    sys.exit(main())
