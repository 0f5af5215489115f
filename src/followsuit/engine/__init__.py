"""Turns CasADi expressions and simple control flow into SIMD machine code. It knows no plant or law."""
