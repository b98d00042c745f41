"""A change file by file: what is new in it since a review, and how it is split into parts."""
