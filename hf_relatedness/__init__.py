"""On-topic replies from any Hugging Face model, with no retraining."""

from importlib import import_module

import lazy_loader
from wrapt import register_post_import_hook

# The public names are those in __init__.pyi. Each is imported on first use, so that `--help` does not wait for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# The Auto classes learn of the seq2seq as soon as both packages are imported, in either order.
register_post_import_hook(lambda _: import_module(f"{__name__}.seq2seq"), "transformers")
