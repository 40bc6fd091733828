"""Detect and record changes of the users' code that a study's conditions refer to."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from pathlib import Path

from evolution.runs.provenance import find_changed_code, read_segments, record_segment
from evolution.studies.jobs import Condition, list_domain_references
from pacman_env.utils.errors import InputError
from pacman_env.utils.fingerprint import Fingerprint, fingerprint_settings, hash_bytes


class StudyCode:
    """The fingerprint of each condition's code at the time when a study starts or continues."""

    def __init__(self, conditions: Mapping[str, Condition], study_directory: Path) -> None:
        self._settings = {
            name: [condition, list_domain_references(condition)] for name, condition in conditions.items()
        }
        self._study_directory = study_directory
        self.fingerprints = {name: self._compute_fingerprint(name) for name in conditions}

    def validate_recorded(self, started_conditions: Container[str], allow_code_change: bool) -> None:
        """Check the code against the study's provenance.

        Args:
            started_conditions: The conditions that have results. The code of the others may change freely.
            allow_code_change: Whether a change is accepted.

        Raises:
            InputError: If a started condition's code changed and `allow_code_change` is false.
        """
        for condition_name in self.fingerprints:
            if condition_name in started_conditions and (checksums := self._get_checksums(condition_name)):
                find_changed_code(
                    self._study_directory, checksums, allow_code_change=allow_code_change, allow_new_files=True
                )

    def record(self, finished_count: int, packages: Iterable[str]) -> None:
        """Add the fingerprints, and the versions of the main libraries and `packages`, to the study's provenance.

        `finished_count` is the number of runs that are already complete.
        """
        checksums: dict[str, str] = {}
        for condition_name in self.fingerprints:
            checksums |= self._get_checksums(condition_name)
        record_segment(
            self._study_directory,
            checksums,
            start=finished_count,
            allow_code_change=True,
            allow_new_files=True,
            packages=packages,
        )

    def validate_unchanged(self, condition_name: str) -> None:
        """Check that no module was edited since the study started, as a new worker process would import it.

        Raises:
            InputError: If a module that the condition `condition_name` uses has changed.
        """
        modules = {name: value for name, value in self.fingerprints[condition_name].items() if name.endswith(".py")}
        current = self._compute_fingerprint(condition_name) if modules else {}
        if changed_names := [name for name, checksum in modules.items() if current.get(name) != checksum]:
            raise InputError(f"{', '.join(changed_names)} changed while the study was running")

    def _get_checksums(self, condition_name: str) -> dict[str, str]:
        """Qualify the file names, because two conditions may use different files of the same name."""
        fingerprint = dict(self.fingerprints[condition_name])
        if fingerprint:  # a study may gain conditions, but a condition that gains a file has changed
            fingerprint["the file list"] = hash_bytes("\n".join(fingerprint).encode())
        return {f"{name} of condition {condition_name}": checksum for name, checksum in fingerprint.items()}

    def _compute_fingerprint(self, condition_name: str) -> Fingerprint:
        return fingerprint_settings(self._settings[condition_name], excluded=[self._study_directory])


def list_outdated_code(condition: Condition, run_directories: Iterable[Path], output_directory: Path) -> list[str]:
    """List the files that differ among the runs of a condition, or between those runs and the current code.

    Args:
        condition: The condition's settings.
        run_directories: The directories of its runs.
        output_directory: The study's directory, which is excluded from fingerprints.

    Returns:
        The sorted file names.
    """
    fingerprints = [segment.code for run_directory in run_directories for segment in read_segments(run_directory)]
    if any(fingerprints):
        fingerprints.append(compute_fingerprint_if_trusted(condition, output_directory) or {})
    checksums: dict[str, set[str]] = defaultdict(set)
    for fingerprint in fingerprints:
        for name, checksum in fingerprint.items():
            checksums[name].add(checksum)
    return sorted(name for name in checksums if len(checksums[name]) > 1)


def compute_fingerprint_if_trusted(settings: object, output_directory: Path) -> Fingerprint | None:
    """Return the fingerprint of the code that `settings` refer to, or None if it is missing or not trusted.

    The files in `output_directory` are excluded.
    """
    try:
        return fingerprint_settings(settings, excluded=[output_directory])
    except InputError:
        return None
