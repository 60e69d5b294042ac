"""Realistic mistakes in hand-written backward passes.

The mistakes and their labels are model-labelled and were written without sight of the checker.
A row of CASES is (wrong class, right class, arguments, cause or None, description).
"""

from tests.gradcheck.unseen import features, sequences

CASES = features.CASES + sequences.CASES
