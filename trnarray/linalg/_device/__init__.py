"""The device routes. Each algorithm takes stacks (count, rows, columns) of one floating dtype."""
