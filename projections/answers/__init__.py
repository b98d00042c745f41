"""The documents of plain answers."""
