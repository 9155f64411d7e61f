"""Which bandit policy to ship, how much more it would earn, and how sure that is."""

import lazy_loader

__version__ = "0.1.0"
# __init__.pyi lists the names. Each is imported on first use, so that `replay --help` is quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
