"""`jax.jit`, with XLA's CPU back end set for models this small.

The options travel with each function, so they hold in a notebook as they do in a worker, and
leave the user's own JAX code alone. A function compiled here cannot be called inside another jit.
"""

import functools

import jax

# By default XLA also hands reductions to a library, which makes the lattice five times slower.
_SMALL = {
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT",
    "xla_backend_optimization_level": 1,
    "xla_cpu_prefer_vector_width": 512,
}
# The older emitters compile in half the time, and their code runs a third slower.
_BRIEF = _SMALL | {"xla_cpu_use_fusion_emitters": False}

jit_hot = functools.partial(jax.jit, compiler_options=_SMALL)
"""For code that runs for seconds."""

jit_brief = functools.partial(jax.jit, compiler_options=_BRIEF)
"""For code that runs for milliseconds."""

jit_once = functools.partial(
    jax.jit, compiler_options=_BRIEF | {"xla_backend_optimization_level": 0}
)
"""For code that takes far longer to compile than to run."""
