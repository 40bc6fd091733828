"""Support for code compiled with numba: decorators, record types, SIMD vectors, bit sets and random numbers."""
