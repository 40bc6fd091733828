from .plumbing.errors import InputError as InputError
from .plumbing.plugins import trust as trust
