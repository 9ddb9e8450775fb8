"""The one exception that commands show without a traceback."""


class UserError(ValueError):
    """A fault in what the user supplied. The message names the place, the cause and, where known, the fix."""


class Outage(UserError):
    """A model that the job depends on has stopped answering. No work is spoilt, and it can go on later."""
