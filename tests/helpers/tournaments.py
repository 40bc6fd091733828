"""Tournament entries, and readers for a tournament's results."""

import csv

EAT_PILLS = """
obs_type = "state"
def eat(view):
    return view.toward(view.node, view.nearest(view.pills + view.power_pills))
"""
GREEDY = EAT_PILLS + "def act(view): return eat(view)\n"
# Each game fails in a different way. A file counts the games, since some end the process.
FAULTY_AGENT = """
import faulthandler, os, sys, time
from helper import eat
obs_type = "state"
def reset():
    global game
    with open(os.environ["GAMES"], "a") as file:
        game = file.tell() + file.write(".")
def act(view):
    if view.time == 30:
        if game == 1: print("<b>hello</b>"); os.write(2, b"from C\\n"); time.sleep(0.3)
        if game == 2: 1 / 0
        if game == 3: sys.exit()
        if game == 4: return "left"
        if game == 5:
            while True: print("x" * 100)
        if game == 7: os._exit(3)
        if game == 8: faulthandler._sigsegv()
        if game == 9: allocation = b"x" * 500_000_000; time.sleep(20)
        if game == 10: input()
    return eat(view)
"""


def write_modules(directory, **sources):
    directory.mkdir(exist_ok=True, parents=True)
    for name, source in sources.items():
        (directory / f"{name}.py").write_text(source, encoding="utf-8")
    return directory


def read_csv(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def read_log(output_directory, standing):
    return (output_directory / standing.log).read_text(encoding="utf-8")


def index_by_name(standings):
    return {standing.name: standing for standing in standings}
