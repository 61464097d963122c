"""Reading a file's content as the arguments of a function."""

import inspect

import numpy as np

from pyxmc.cli.data import Settings, read_arguments


def read(path, content, function=lambda x=None, y=None, g=None: None, **settings):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    columns = read_arguments([path], inspect.signature(function), Settings(**settings))
    return {name: column.values for name, column in columns.items()}


def assert_read_as(actual, expected):
    assert actual.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_array_equal(actual[name], values)
        assert np.shape(actual[name]) == np.shape(values)
        assert np.asarray(actual[name]).dtype.kind == np.asarray(values).dtype.kind
