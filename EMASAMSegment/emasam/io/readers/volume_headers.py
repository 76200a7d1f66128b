"""Import RAS_TO_LPS from emasam.core.geometry."""

from emasam.core.geometry import RAS_TO_LPS as RAS_TO_LPS
