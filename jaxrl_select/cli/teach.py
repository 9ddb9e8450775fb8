"""`teach`."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

from jaxrl_select.cli import flags
from jaxrl_select.errors import UserError


def teach(args: Namespace) -> None:
    """Sample a teacher's reply to each node example, and mark those fit for SFT. Run it again to resume."""
    from jaxrl_select.data.manifest import read_manifest, verify_files
    from jaxrl_select.data.records import expand
    from jaxrl_select.data_prep.cseg import cases
    from jaxrl_select.experiment import teaching, wording

    if args.temperature is not None and not 0 <= args.temperature < float("inf"):
        raise UserError(f"--temperature must be 0 or more, not {args.temperature}")
    if (folder := Path(args.data).expanduser()).is_dir():
        verify_files(folder, read_manifest(folder)["files"])
        examples = cases.constructed(folder, "train")
    elif args.prompts:
        raise UserError("layer examples hold their own prompts, so --prompts would do nothing")
    else:
        examples = cases.released(expand(args.data))
    teacher, prompts = flags.respondent(args), wording.prompts_for(flags.respondent_settings(args), args.prompts)
    sampling = flags.given(args, "max_tokens", "temperature", "seed")
    rows = teaching.teach(teacher, prompts, examples[: args.limit], args.out, **sampling)
    outcomes = Counter(row["dropped"] for row in rows)
    print(f"{args.out}: kept {outcomes.pop(None, 0)} of {len(rows)} distinct node examples")
    for reason, count in outcomes.most_common():
        print(f"dropped {count}: {reason}")


def _teach_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--data", required=True, help="a folder from `prepare cseg`, or files of layer examples")
    parser.add_argument("--out", required=True, type=Path, help="the JSON Lines file to write, for task.traces")
    parser.add_argument("--limit", type=flags.at_least(1), help="only the first N examples")
    parser.add_argument("--prompts", metavar="WORDING", help="full (default), terse, or a prompt_config.json")
    parser.add_argument("--temperature", type=float, help="(default: 0.7)")
    parser.add_argument(
        "--max-reply-tokens", dest="max_tokens", type=flags.at_least(1), help="with reasoning (default: 4096)"
    )
    parser.add_argument("--seed", type=flags.at_least(0), help="(default: 0)")
    flags.model_flags(parser)


COMMANDS = (flags.Command("teach", teach, _teach_flags),)
