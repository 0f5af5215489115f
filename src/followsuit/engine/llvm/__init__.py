"""Compiles a program to SIMD machine code."""
