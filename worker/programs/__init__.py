"""The programs that we run, and their installation."""
