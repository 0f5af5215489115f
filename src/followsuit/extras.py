"""Packages that are installed only on request."""

import importlib
from typing import Any

from followsuit.errors import ScenarioError


def require(module: str, package: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise ScenarioError("", f"This needs {module}.", f"Run `pip install {package}`.") from None
