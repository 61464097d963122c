"""The errors and warnings that pyxmc raises."""

from typing import Any


class PyxmcError(Exception):
    """The base of every error that pyxmc raises on purpose."""


class ModelError(PyxmcError):
    """The model, or a function to be compiled, is not well formed."""


class DataError(PyxmcError):
    """The data do not suit the model."""


class SamplingError(PyxmcError):
    """Inference could not start or could not go on."""


class CheckpointError(SamplingError):
    """A checkpoint cannot be read or written, or is that of another run."""


class WorkerLostError(SamplingError):
    """An executor gave up on a task. From `sample`, `fit` has the draws that had come back, or is None."""

    fit: Any = None


class BackendError(PyxmcError):
    """A backend is missing, or cannot run what it was given."""


class DeviceLostError(BackendError):
    """A GPU stopped working. From `sample`, `fit` has the draws that had reached the host, or is None."""

    fit: Any = None


class PyxmcWarning(UserWarning):
    """The base of every warning that pyxmc gives."""


class ConvergenceWarning(PyxmcWarning):
    """The draws may not represent the posterior."""
