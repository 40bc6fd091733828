"""Map a domain with MAP-Elites, or with one of its baselines."""

import argparse
import os
from contextlib import suppress

from evolution.domains.command import add_domain_flags, build_domain_from_args
from evolution.runs.command import add_resume_hint, quote_path
from evolution.runs.directory import create_run_directory
from pacman_env.utils.commands import CommandParser, print_json, run_command
from pacman_env.utils.plugins import get_short_name
from pacman_env.utils.workers import resolve_worker_count


def run(args: argparse.Namespace) -> None:
    """Run the search that `args` specifies, write its report, and print a summary."""
    from evolution.qd.figures.run_report import write_report
    from evolution.qd.run import illuminate

    domain_name, domain, search_settings = build_domain_from_args(args)
    worker_count = resolve_worker_count(args.workers)
    run_directory = args.out or create_run_directory(get_short_name(domain_name))
    with add_resume_hint(f"evolution.illuminate {domain_name}", run_directory):
        try:
            result = illuminate(
                domain,
                run_directory,
                name=domain_name,
                workers=worker_count,
                scheduler=args.scheduler,
                resume=args.resume,
                allow_code_change=args.allow_code_change,
                progress=not args.json,
                **search_settings,
            )
        finally:
            if not args.out:
                with suppress(OSError):
                    os.removedirs(run_directory)  # succeeds only if it is empty, as after invalid settings
        write_report(result, run_directory, args.format)
    last_row = result.log[-1]
    if args.json:
        print_json({"out": str(run_directory), **last_row, "floor": result.map.header.floor})
        return
    print(result.map)
    print("{evaluations:,} evaluations in {seconds:.1f} s, {evaluating_seconds:.1f} s in the domain".format(**last_row))
    if last_row["out_of_range"]:
        print(f"{last_row['out_of_range']:,} evaluations had a feature out of range and were assigned to an edge cell")
    print(f"Open {quote_path(run_directory / 'map.html')} in a browser, and click on a cell.")


def main() -> None:
    """Run the command."""
    run_command(CommandParser("evolution.illuminate", __doc__, add_domain_flags), run)


if __name__ == "__main__":
    main()
