"""A name for what an expression computes, which lasts from one process to the next."""

import hashlib

import casadi as ca
from casadi import SX

from followsuit.engine.listing import NAMES
from followsuit.engine.tape import Tape, column, keys

_COMMUTING = (ca.OP_ADD, ca.OP_MUL)
_DOUBLED = {ca.OP_SQ: ca.OP_MUL, ca.OP_TWICE: ca.OP_ADD}


def fingerprint(expression: SX, symbols: SX) -> str:
    """Equal for the same operations on the `symbols`, and constants that agree to 12 digits.

    The order of the two terms of a sum or a product does not count.
    """
    places, names, rows = {key: k for k, key in enumerate(keys(symbols))}, list[bytes](), list[bytes]()
    for code, arguments, value in Tape.of(ca.cse(column(expression))).operations:
        parts = [names[k] for k in arguments] * (1 + (code in _DOUBLED))
        code = _DOUBLED.get(code, code)
        leaf = places[int(value)] if code == ca.OP_INPUT else f"{value + 0.0:.11e}"
        names.append(
            _hash(repr((NAMES[code], leaf)).encode(), *(sorted(parts) if code in _COMMUTING else parts))
        )
        rows += names[-1:] if code == ca.OP_OUTPUT else []
    return _hash(*sorted(rows)).hex()


def _hash(*parts: bytes) -> bytes:
    return hashlib.blake2b(b"".join(parts), digest_size=16).digest()
