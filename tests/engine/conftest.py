import jax
import pytest

_COMPILED = []


def _note(event, duration, **details):
    if event.endswith("backend_compile_duration"):
        _COMPILED.append(details.get("fun_name"))


jax.monitoring.register_event_duration_secs_listener(_note)


@pytest.fixture
def compiled():
    """The names of the programs compiled since the test began, or since it last cleared this list."""
    _COMPILED.clear()
    jax.jit(lambda: 0)()
    assert _COMPILED, "JAX no longer reports its compilations under this name"
    _COMPILED.clear()
    return _COMPILED
