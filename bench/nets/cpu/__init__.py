"""Faster float32 layers for CPUs. Numba compiles their loops at first use, and keeps the result on disk."""
