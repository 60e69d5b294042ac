class TeachingError(Exception):
    """Something that the teacher can mend. The command prints the message, with no traceback."""
