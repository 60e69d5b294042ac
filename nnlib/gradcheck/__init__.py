"""Check a backward pass against its forward pass, and name the mistake (lesson 07).

Measuring: `randomness`, `specimen`, `inputs`, `trial`, `jacobians`, `held`.
Diagnosing: `causes` holds the tables of the probes in `conduct`, `repairs`, `paths`, `slopes`,
`steps`, `wiring` and `factors`.
Presenting: `report`, `pictures`.
"""

from nnlib.gradcheck.check import assertGradients, checkGradients
from nnlib.gradcheck.report import Finding, Report

__all__ = ["Finding", "Report", "assertGradients", "checkGradients"]
