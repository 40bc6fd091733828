"""Export one elite of a map: as JSON (an agent file, for pacman), an image, a video, or a plot of its lineage."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from pacman_env.utils.commands import FIGURE_FORMATS, CommandParser, add_overwrite_flag, run_command
from pacman_env.utils.errors import validate_choice, validate_integer
from pacman_env.utils.files import validate_output_file, write_file

if TYPE_CHECKING:
    from evolution.qd.domain import Domain

_FIGURE_SUFFIXES = [f".{format}" for format in FIGURE_FORMATS]


def run(args: argparse.Namespace) -> None:
    """Write the elite that `args` selects, in the format of the output file's suffix."""
    from evolution.domains.registry import domain_of
    from evolution.qd.elite_map import load_map
    from evolution.qd.genome_space import GenomeSpace
    from pacman_env.utils.video import VIDEO_SUFFIXES

    allowed_suffixes = _FIGURE_SUFFIXES if args.lineage else [".json", *_FIGURE_SUFFIXES, *VIDEO_SUFFIXES]
    suffix = validate_choice(args.out.suffix, allowed_suffixes, "type of file")
    size = validate_integer(args.size, 16, 8_192, "size")
    validate_output_file(args.out, args.overwrite)
    elite_map = load_map(args.map)
    row = elite_map.best() if args.cell is None else elite_map.find_row(args.cell)
    title = f"cell {elite_map.cells[row]}, {elite_map.header.score_name} {elite_map.elites.scores[row]:.5g}"
    if args.lineage:
        from evolution.qd.figures.plots import heat_maps
        from pacman_env.utils.figures import save_figure

        save_figure(heat_maps({title: elite_map}, row), args.out)
    else:
        domain = domain_of(elite_map, args.domain)
        genome = elite_map.decode_genomes(GenomeSpace(domain))[row]
        _write_genome(domain, genome, args.out, suffix, size)
    print(f"Wrote {args.out}: {title}")


def _write_genome(domain: Domain, genome: object, path: Path, suffix: str, size: int) -> None:
    from evolution.qd.figures.pictures import genome_figure, picture_of
    from evolution.qd.guards import wrap_errors
    from pacman_env.utils.video import write_image

    if suffix == ".json":
        write_file(path, wrap_errors(domain.export)(genome))
    elif suffix == ".png":
        write_image(path, picture_of(domain, genome, size))
    elif suffix in _FIGURE_SUFFIXES:
        from pacman_env.utils.figures import save_figure

        save_figure(genome_figure(domain, genome, size), path)
    else:
        wrap_errors(domain.animate)(genome, path, size)


def main() -> None:
    """Run the command."""
    parser = CommandParser("evolution.elite", __doc__)
    parser.add_argument("map", type=Path, help="a run directory or a map file")
    parser.add_argument("out", type=Path, help="OUT.json; OUT.png, OUT.svg or OUT.pdf; OUT.gif or OUT.mp4")
    parser.add_argument("--cell", help="a cell's index or name, as in elites.csv and map.html (default: the best)")
    parser.add_argument("--lineage", action="store_true", help="plot the path of the elite's ancestors across the map")
    parser.add_argument("--size", type=int, default=480, help="width in pixels (default: 480)")
    parser.add_argument("--domain", metavar="MODULE:NAME", help="the map's domain, if its code is not trusted yet")
    add_overwrite_flag(parser)
    run_command(parser, run)


if __name__ == "__main__":
    main()
