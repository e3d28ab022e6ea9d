"""The one error that the command line shows without a traceback."""


class FoglineError(ValueError):
    """Something the user can put right. The message names the file or setting, the cause and the remedy."""
