"""Tools for authors and teachers. Students need none of this."""
