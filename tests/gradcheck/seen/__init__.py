"""Model-labelled mistakes that the checker was tuned on, in the format of `unseen`."""

from tests.gradcheck.seen import dense, elementwise, images, recurrent, sequences, spatial

MODULES = (elementwise, dense, spatial, images, sequences, recurrent)
CASES = [case for module in MODULES for case in module.CASES]
