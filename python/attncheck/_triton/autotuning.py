"""Has each autotuner take the configuration that the case names: the emulator has no clock."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import OutOfResources

from attncheck import _launches
from attncheck._triton import compiling


def _fits(tuner: Autotuner, config: Any, arguments: tuple[Any, ...], given: dict[str, Any]) -> bool:
    """Compiles and loads it, and runs nothing. Triton's own tuner skips the same errors."""
    keywords = given | config.all_kwargs()
    if config.pre_hook:  # it may set the block shape of a descriptor
        config.pre_hook(dict(zip(tuner.arg_names, arguments, strict=False)) | keywords)
    try:
        tuner.fn.run(*arguments, **keywords | {"warmup": True})._init_handles()
    except (OutOfResources, CompileTimeAssertionFailure):
        return False
    return True


def _offered(tuner: Autotuner, arguments: tuple[Any, ...], given: dict[str, Any]) -> dict[int, Any]:
    """The configurations that the tuner would consider for this call, by their numbers."""
    configs = tuner.configs
    if tuner.early_config_prune:
        named = dict(zip(tuner.arg_names, arguments, strict=False))
        configs = list(tuner.early_config_prune(list(configs), named, **given))
    # Pruning may also make up configurations of its own.
    is_selection = all(config in tuner.configs for config in configs)
    return {(tuner.configs if is_selection else configs).index(c) + 1: c for c in configs}


def _choose(tuner: Autotuner, arguments: tuple[Any, ...], given: dict[str, Any]) -> Any:
    """The one that the case names or, if that cannot run this call, the next one that can."""
    offered = _offered(tuner, arguments, given)
    if not offered:
        raise ValueError(f"the autotuner of {tuner.base_fn.__name__} pruned every configuration")
    count = max(len(tuner.configs), *offered)
    order = sorted(offered, key=lambda n: (n - max(_launches.configuration(), 1)) % count)
    if compiling.is_ahead():
        return offered[order[0]]
    number = next((n for n in order if _fits(tuner, offered[n], arguments, given)), order[0])
    settings = offered[number].all_kwargs().items()
    text = ", ".join(f"{name}={value}" for name, value in settings if name != "num_ctas")
    _launches.add_configuration(tuner.base_fn.__name__, text, number, count)
    return offered[number]


@contextmanager
def installed() -> Iterator[None]:
    real_run = Autotuner.run

    def run(tuner: Autotuner, *arguments: Any, **keywords: Any) -> Any:
        if len(tuner.configs) == 1:
            return real_run(tuner, *arguments, **keywords)
        # A tuner with one configuration times nothing, and keeps nothing for a real run.
        with patch.object(tuner, "configs", [_choose(tuner, arguments, keywords)]):
            return real_run(tuner, *arguments, **keywords)

    with patch.object(Autotuner, "run", run):
        yield
