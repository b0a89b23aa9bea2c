"""Steers generate() toward the subject of the user's message."""

try:
    from hf_relatedness import steered_generate
except ImportError as error:
    raise ImportError('It needs `hf-relatedness`, which is not on PyPI: install it from its repository, with `pip install .` in a clone.') from error

STEERING = {'format_version': 1,
 'index': None,
 'alpha': 6.0,
 'form': 'default',
 'topics': ('music',),
 'never': (),
 'allow_offensive': False,
 'system': None,
 'strategy': None}


def generate(model, **arguments):
    return steered_generate(model, STEERING, **arguments)
