"""The one exception that a user's mistake raises."""


class InputError(ValueError):
    """A problem that the user can mend. Its message names the file, the cause and the remedy."""
