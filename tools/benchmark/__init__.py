"""The benchmarks behind every speed figure in the docs.

A section is a function of an empty temporary directory that prints its results. `__main__` lists the sections.
"""
