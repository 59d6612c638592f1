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
@click.option("--judge", is_flag=True, help="Only show how often each judge agrees with the ratings so far.")
@click.option(
    "--good", type=click.IntRange(2, 5), default=4, show_default=True, help="The lowest rating of a good answer."
)
@selection_flags
@call_flags
def command(
    answers: int, base: str | None, rater: str | None, averages: bool, judge: bool, good: int, **flags: Any
) -> int:
    """Rate answers from 1 to 5, in a file to commit that `min_rating` checks.

    \b
    Examples:
      promptci review evals/support.promptci.yaml -k refund -n 5
      promptci review --base main
      promptci review --averages
      promptci review --judge
    """
    from promptci.app.agreement import check_judges
    from promptci.app.output import EXIT_CODES
    from promptci.app.planning import plan_against, plan_head
    from promptci.app.repository import open_local_repo
    from promptci.app.run import Run
    from promptci.cli.rating import RatingSession
    from promptci.reports.text import for_log
    from promptci.support.git import try_git

    options, _ = split_flags(flags)
    with open_local_repo(options) as repo:
        if judge:
            report, whole = check_judges(repo, good)
            click.echo(for_log(report))
            return EXIT_CODES["pass" if whole else "incomplete"]
        plan = plan_against(repo, base) if base else plan_head(repo)
        session = RatingSession(Run(repo, plan), rater or try_git(repo.root, "config", "user.name") or "")
        code = 0 if averages else session.ask(answers)
        session.print_averages()
        return code
