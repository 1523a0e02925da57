"""A small network trained with JAX."""

import os

os.environ |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "XLA_FLAGS": "--xla_gpu_autotune_level=0"}

import jax
import jax.numpy as jnp

assert jax.default_backend() == "gpu"


def loss_of(weights, inputs):
    return jnp.mean((jnp.tanh(inputs @ weights[0]) @ weights[1] - inputs) ** 2)


@jax.jit
def step(weights, inputs):
    loss, gradients = jax.value_and_grad(loss_of)(weights, inputs)
    return weights - 0.1 * gradients, loss


weights = jax.random.normal(jax.random.key(0), (2, 512, 512)) / 32
inputs = jax.random.normal(jax.random.key(1), (2048, 512))
for index in range(200):
    weights, loss = step(weights, inputs)
    if index % 20 == 0:
        print(float(loss).hex())
