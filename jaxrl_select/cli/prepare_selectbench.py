"""`prepare selectbench`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from jaxrl_select.cli import flags
from jaxrl_select.errors import UserError


def prepare(args: Namespace) -> None:
    """Build a benchmark from source files, or with none from the built-in fictional world."""
    from jaxrl_select.chat.settings import RespondentSettings
    from jaxrl_select.data.prepared import describe
    from jaxrl_select.data_prep.audits import describe_audits
    from jaxrl_select.data_prep.selectbench import prepare_selectbench

    idle = flags.given(args, *RespondentSettings.model_fields)
    if idle and not args.model:
        raise UserError(f"--{min(idle).replace('_', '-')} is for a model that writes; name one with --model")
    writer = flags.respondent(args, remember=True) if args.model else None
    options = flags.given(args, "train", "test", "train_size", "test_size", "seed", "pool_sources")
    manifest = prepare_selectbench(args.out, writer=writer, **options)
    print(*describe(args.out, manifest), *describe_audits(manifest), sep="\n")
    if writer:
        print("reviews:", ", ".join(f"{count} {outcome}" for outcome, count in manifest["reviews"].items()) or "none")
        print("writer:", ", ".join(f"{count} {name.replace('_', ' ')}" for name, count in vars(writer.usage).items()))


def _prepare_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--out", required=True, type=Path)
    for split in ("train", "test"):
        parser.add_argument(
            f"--{split}",
            nargs="+",
            action="extend",
            metavar="FILE",
            help="HotpotQA, 2WikiMultiHopQA, MuSiQue or RAMDocs: files, globs, or hf://datasets/OWNER/NAME@COMMIT/GLOB",
        )
    parser.add_argument("--train-size", type=int, help="examples, of which a tenth are validation (default: 1300)")
    parser.add_argument("--test-size", type=int, help="examples (default: 325, or all of RAMDocs)")
    parser.add_argument("--seed", type=int, help="(default: 42)")
    parser.add_argument(
        "--pool-sources", action="store_true", help="draw from all sources alike, not in the paper's mix"
    )
    flags.model_flags(parser, "the model that writes the contamination (default: a seeded program)", required=False)
    flags.form_flags(parser)


COMMANDS = (flags.Command("prepare selectbench", prepare, _prepare_flags),)
