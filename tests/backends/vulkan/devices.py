"""Backends with other limits or tuning, and a kernel that only evaluates the density, which compiles quickly."""

from contextlib import closing
from dataclasses import replace

import numpy as np

import pyxmc as px
from pyxmc.backends import ChainPlan
from pyxmc.backends.vulkan.backend import VulkanBackend
from pyxmc.backends.vulkan.tuning import Tuning
from pyxmc.loops.language import Kernel, Vector
from pyxmc.modelling import joint_density
from tests.backends import models

# The least that the Vulkan specification allows.
MINIMUM = {
    "subgroup_arithmetic": False,
    "max_workgroup_size": 128,
    "max_workgroups": 65535,
    "max_shared_bytes": 16384,
    "max_binding_bytes": 2**27,
    "max_storage_buffers": 4,
    "max_push_bytes": 128,
}


def backend(layout=None, limits=None, **tuning):
    made = VulkanBackend(layout=layout, tuning=Tuning(**tuning))
    made.info = replace(made.info, **limits or {})
    return made


class Settings:
    rounds: int


class Chain:
    done: int
    logp: float
    point: Vector
    gradient: Vector


def evaluate(chain, settings, trace, density, ticks):
    while ticks > 0 and chain.done < settings.rounds:
        chain.logp = density(chain.point, chain.gradient)
        chain.done += 1
        ticks -= 1
    return chain.done >= settings.rounds


def density_of(model):
    return joint_density(model, False).function


def start(model, on, chains, layout="staged", run=evaluate):
    function = density_of(model)
    kernel = Kernel(run, Chain, Settings, 0, "point", "gradient")
    plan = ChainPlan(kernel, function, chains, {"dim": function.inputs[0].size}, 1, layout=layout)
    return closing(on.start(plan))


def assert_chains_agree_with_numpy(model, running, chains):
    reference = px.compile(model, backend="numpy", rewrites=False)
    points = np.random.default_rng(chains).normal(size=(chains, reference.dim)) / 2
    running.configure(rounds=1)
    running.write(point=points, done=0)
    while not running.run():
        pass
    for point, *found in zip(points, running.read("logp"), running.read("gradient"), strict=True):
        models.assert_same_density(found, reference.logp_and_grad(point))
