"""The first release's home of `council.inputs.material`, which programs still import."""

from council.inputs.material import *  # noqa: F403
