"""Model-labelled mistakes that the checker was tuned on, in the format of `unseen`."""

from tests.gradcheck.seen import (
    dense,
    elementwise,
    features,
    images,
    recurrent,
    sequences,
    spatial,
    timeAndSpace,
)

MODULES = (elementwise, dense, features, spatial, images, sequences, recurrent, timeAndSpace)
CASES = [case for module in MODULES for case in module.CASES]
