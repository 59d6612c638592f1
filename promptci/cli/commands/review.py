from typing import Any

import click

from promptci.cli.flags import call_flags, selection_flags, split_flags


@click.command("review", short_help="Rate answers from 1 to 5.")
@click.option(
    "-n",
    "--answers",
    type=click.IntRange(1, 100),
    default=3,
    show_default=True,
    metavar="N",
    help="Answers to rate for each case, on each side.",
)
@click.option("--base", metavar="REF", help="Mix in that branch's answers, unlabelled, where the prompt changed.")
@click.option("--rater", metavar="NAME", help="Who is rating.  [default: git's user.name]")
@click.option("--averages", is_flag=True, help="Only print the averages. Needs no key and calls no model.")
@selection_flags
@call_flags
def command(answers: int, base: str | None, rater: str | None, averages: bool, **flags: Any) -> int:
    """Rate answers from 1 to 5, in a file to commit that `min_rating` checks.

    \b
    Examples:
      promptci review evals/support.promptci.yaml -k refund -n 5
      promptci review --base main
      promptci review --averages
    """
    from promptci.app.foreground import open_job
    from promptci.app.repository import WORKING_TREE, merge_base
    from promptci.cli.local.review import Review
    from promptci.support.git import try_git

    options, _ = split_flags(flags)
    with open_job(options) as job:
        plan = job.plan_compare(merge_base(job.root, base), WORKING_TREE) if base else job.plan_head()
        review = Review(job, plan, rater or try_git(job.root, "config", "user.name") or "")
        code = 0 if averages else review.ask(answers)
        review.print_averages()
        return code
