"""Correct uses of libraries that run a whole loop of GPU work, and wait for it, inside one call."""

import sys

import numpy as np


def openmm():
    import openmm as mm

    side = 60
    system, force = mm.System(), mm.NonbondedForce()
    force.setNonbondedMethod(mm.NonbondedForce.CutoffPeriodic)
    system.setDefaultPeriodicBoxVectors(*(np.eye(3) * side * 0.4))
    for _ in range(side**3):
        system.addParticle(40)
        force.addParticle(0, 0.34, 1)
    system.addForce(force)
    integrator = mm.VerletIntegrator(0.002)
    context = mm.Context(system, integrator, mm.Platform.getPlatformByName("CUDA"))
    context.setPositions(np.indices((side,) * 3).reshape(3, -1).T * 0.4)
    integrator.step(200)  # waits


def xgboost():
    import xgboost as xgb

    rows = np.random.default_rng(0).random((200_000, 50), dtype="f4")
    xgb.train({"device": "cuda"}, xgb.DMatrix(rows, rows[:, 0] * rows[:, 1]), 5)  # waits


globals()[sys.argv[1]]()
