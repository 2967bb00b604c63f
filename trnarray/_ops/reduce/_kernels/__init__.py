"""What reductions and scans compute on a tile. `reduce.py` moves the tiles.

A partial result is a few *planes*: tiles of 32-bit values with one element for each result. All
planes being zero is the identity of every fold, which is how padding is masked.
"""
